"""Which stores and repartition topics a spec wants in another number of partitions than they have."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from headrace._compile.graph.key_groups import key_groups
from headrace._compile.graph.nodes import Repartition
from headrace._compile.plan.layout import Layout, repartitions_of, wanted_count
from headrace._compile.plan.plan import Plan
from headrace._errors import TopicMismatchError
from headrace._verbs.moving import obstacle
from headrace.model.report import PartitionChange


@dataclass(frozen=True)
class Wish:
    changes: tuple[PartitionChange, ...] = ()
    shape: str = ""
    """Threads with the same one have the same tasks now, and want the same afterwards."""


def wish_of(plan: Plan, layout: Layout) -> Wish:
    """Raises TopicMismatchError if something cannot be moved."""
    if not (changes := tuple(sorted(_changes(plan, layout), key=lambda change: change.key))):
        return Wish()
    parts = sorted((sorted(part.inputs), sorted(part.stores)) for part in plan.sub_topologies)
    described = msgspec.json.encode([changes, sorted(layout.partitions.items()), parts])
    return Wish(changes, hashlib.blake2s(described, digest_size=8).hexdigest())


def _changes(plan: Plan, layout: Layout) -> Iterator[PartitionChange]:
    seen: set[int] = set()
    for node in plan.graph.of_type(Repartition):
        before = layout.partitions[plan.repartition_topic(node)]
        group = plan.key_group(node)
        after = node.partitions if group is None else wanted_count(group)
        if node.id in seen or after is None or after == before:
            continue
        together = [node] if group is None else repartitions_of(plan, group)
        seen.update(each.id for each in together)
        yield from (PartitionChange("repartition", each.name or "", before, after) for each in together)
        for store in _stores_behind(plan, together):
            yield PartitionChange("store", store, before, after)


def _stores_behind(plan: Plan, repartitions: list[Repartition]) -> Iterator[str]:
    ids = {node.id for node in repartitions}
    for group in key_groups(plan.graph):
        if ids.isdisjoint(feed.id for feed in group.feeds):
            continue
        for store in sorted(group.stores):
            if cause := obstacle(plan, store):
                raise TopicMismatchError(cause)
            if group.sources:
                raise TopicMismatchError(
                    f"the store {store!r} cannot move to another partition count: {group.sources[0].step} "
                    "feeds it with no repartition between them. Put one there too, or undo the change"
                )
            yield store
