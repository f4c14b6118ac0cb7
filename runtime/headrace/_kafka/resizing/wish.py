"""Which stores and repartition topics a spec wants in another number of partitions than they have."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from headrace._compile.graph.key_groups import KeyGroup, key_groups
from headrace._compile.graph.nodes import Repartition
from headrace._compile.plan.analysis import export_below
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
    drained: frozenset[str] = frozenset()
    """The inputs that stand still for the switch."""


class _Width(NamedTuple):
    partitions: int
    is_asked_for: bool
    """Whether it comes from the `partitions` of a step."""


def wish_of(plan: Plan, layout: Layout) -> Wish:
    """Raises TopicMismatchError if something cannot be moved."""
    if not (changes := tuple(sorted(_changes(plan, layout), key=lambda change: change.key))):
        return Wish()
    parts = sorted((sorted(part.inputs), sorted(part.stores)) for part in plan.sub_topologies)
    described = msgspec.json.encode([changes, sorted(layout.partitions.items()), parts])
    return Wish(
        changes, hashlib.blake2s(described, digest_size=8).hexdigest(), _inputs_to_drain(plan, changes)
    )


def _changes(plan: Plan, layout: Layout) -> Iterator[PartitionChange]:
    widths: dict[int, _Width] = {}
    for node in plan.graph.of_type(Repartition):
        if node.id in widths:
            continue
        group, before = plan.key_group(node), layout.partitions[plan.repartition_topic(node)]
        together = [node] if group is None else repartitions_of(plan, group)
        asked = node.partitions if group is None else wanted_count(group)
        width = _Width(asked or before, bool(asked))
        # A sink's topic is not drained, and a source keeps its group at its own count.
        if not (asked or export_below(plan, node) or (group and group.sources)):
            above = max(_widths_above(plan, layout, node, widths))
            width = above if above.is_asked_for else width
        stores = _stores_behind(plan, together) if width.partitions != before else {}
        if cause := next(filter(None, stores.values()), None):
            if asked:
                raise TopicMismatchError(cause)
            width = _Width(before, False)
        widths |= {each.id: width for each in together}
        if (after := width.partitions) != before:
            yield from (PartitionChange("repartition", each.name or "", before, after) for each in together)
            yield from (PartitionChange("store", store, before, after) for store in stores)


def _widths_above(
    plan: Plan, layout: Layout, node: Repartition, widths: dict[int, _Width]
) -> Iterator[_Width]:
    """A topic with no count of its own follows the widest input above it, as it does in a new app."""
    for feed in plan.feeds(node):
        for topic in plan.topics_of(feed):
            yield widths.get(feed.id, _Width(layout.partitions[topic], False))


def _stores_behind(plan: Plan, repartitions: list[Repartition]) -> dict[str, str | None]:
    """Each with why it cannot move."""
    ids = {node.id for node in repartitions}
    groups = [group for group in key_groups(plan.graph) if any(feed.id in ids for feed in group.feeds)]
    return {store: _obstacle(plan, group, store) for group in groups for store in sorted(group.stores)}


def _obstacle(plan: Plan, group: KeyGroup, store: str) -> str | None:
    if (cause := obstacle(plan, store)) or not group.sources:
        return cause
    return (
        f"the store {store!r} cannot move to another partition count: {group.sources[0].step} feeds it with "
        "no repartition between them. Put one there too, or undo the change"
    )


def _inputs_to_drain(plan: Plan, changes: Iterable[PartitionChange]) -> frozenset[str]:
    """Those of the sub-topologies that repartition topics link with a changed one. The others run on.

    A sink's topic keeps its size and its order, and the sink may gather records for a long time.
    """
    linked = {plan.internal_topic(change.key) for change in changes}
    parts = [part for part in plan.sub_topologies if part.export is None]
    topics = [
        {*part.inputs, *(plan.repartition_topic(n) for n in part.nodes if isinstance(n, Repartition))}
        for part in parts
    ]
    while reached := [each for each in topics if each & linked and each - linked]:
        linked = linked.union(*reached)
    return frozenset(topic for part in parts for topic in part.inputs if topic in linked)
