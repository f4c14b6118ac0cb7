"""Finds out how the rows of an earlier release's store lie, before a repartition is first put in front of it.

They are wherever their source's producer put their keys, and the repartition has to do the same.
"""

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from headrace._compile.graph.key_groups import KeyGroup
from headrace._compile.graph.nodes import Source
from headrace._compile.plan.layout import repartitions_of
from headrace._compile.plan.plan import Plan
from headrace._engine.homes import PARTITIONERS
from headrace._engine.old_homes import Sampler
from headrace._errors import TopicMismatchError
from headrace._serdes.records import RawRecord
from headrace._verbs.kit.routing import home_of_keys
from headrace._verbs.moving import obstacle, row_homes

_HomeOf = Callable[[bytes], bytes | None]
"""Takes a record's key, and gives the bytes whose hash should be its partition."""


def newly_routed(plan: Plan, known: Collection[tuple[str, str]]) -> Iterator[KeyGroup]:
    """The groups with old stores and with a repartition whose signature's key is not among those known."""
    for group in filter(plan.has_old_keys, plan.key_groups):
        # The answers of a foreign-key join go to the partition that asked.
        routes = (n for n in repartitions_of(plan, group) if plan.graph[n.parents[0]].round_trip != "answers")
        if any(("repartition", node.name) not in known for node in routes):
            yield group


def partitioner_of_rows(
    plan: Plan, group: KeyGroup, chosen: str | None, partitions: Mapping[str, int], sample: Sampler
) -> str:
    """Raises TopicMismatchError unless one, the chosen if any, puts a sample of the rows where they are."""
    fitting = [chosen] if chosen else [*PARTITIONERS]
    for store in sorted(group.stores & plan.placement.old_stores):
        if (found := _rows_topic(plan, group, store, partitions)) is None:
            continue
        topic, home_of = found
        places = [*_places(sample(topic), home_of)]
        # A table's own topic may have been widened since its first records.
        counts = {partitions[topic], plan.placement.counts.get(store, partitions[topic])}
        fit = [
            name
            for name in fitting
            if all(any(PARTITIONERS[name](home, count) == at for count in counts) for home, at in places)
        ]
        # A processor may keep rows under other keys than those of its records.
        if not fit and not plan.stores[store].runs_a_processor:
            raise TopicMismatchError(
                f"the store {store!r} is from an earlier release, and its rows are not in the partitions to "
                "which a repartition would send their keys. Undo the change, or run `headrace reset`, or "
                f"give the store a new name and add {store!r} to spec.discardStores to start it afresh"
            )
        fitting = fit or fitting
    return fitting[0]


def _rows_topic(
    plan: Plan, group: KeyGroup, store: str, partitions: Mapping[str, int]
) -> tuple[str, _HomeOf] | None:
    """The topic that holds the store's rows."""
    if (changelog := plan.changelog_topic(store)) in partitions:
        return None if obstacle(plan, store) else (changelog, row_homes(plan, store))
    if (
        source := next((n for n in plan.graph.ancestors(plan.stores[store]) if isinstance(n, Source)), None)
    ) is None:
        return None
    home, decode = home_of_keys(plan, group), plan.serdes.key(source).decode
    return source.topics[0], lambda key: home(decode(key))


def _places(batches: Iterable[Sequence[RawRecord]], home_of: _HomeOf) -> Iterator[tuple[bytes, int]]:
    for record in (record for records in batches for record in records if record.value() is not None):
        # A key that cannot be read has reached no store, or stops the resize that would copy it.
        with contextlib.suppress(Exception):
            if (key := record.key()) and (home := home_of(key)) is not None:
                yield home, record.partition()
