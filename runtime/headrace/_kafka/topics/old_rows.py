"""Finds out how the rows of an earlier release's store lie, before a repartition is first put in front of it.

They are wherever their source's producer put their keys, and the repartition has to do the same.
"""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping

from headrace._compile.graph.key_groups import KeyGroup
from headrace._compile.graph.nodes import Source
from headrace._compile.plan.layout import repartitions_of
from headrace._compile.plan.plan import Plan
from headrace._engine.homes import PARTITIONERS
from headrace._engine.old_homes import Sampler
from headrace._errors import TopicMismatchError
from headrace._verbs.kit.routing import home_of_keys
from headrace._verbs.moving import obstacle, row_homes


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
        count, places = plan.placement.counts.get(store), [*_places(plan, group, store, partitions, sample)]
        fit = [
            name for name in fitting if count and all(PARTITIONERS[name](h, count) == n for h, n in places)
        ]
        # A processor may keep rows under other keys than those of its records.
        if places and count and not fit and not plan.stores[store].runs_a_processor:
            raise TopicMismatchError(
                f"the store {store!r} is from an earlier release, and its rows are not in the partitions to "
                "which a repartition would send their keys. Undo the change, or run `headrace reset`, or "
                f"give the store a new name and add {store!r} to spec.discardStores to start it afresh"
            )
        fitting = fit or fitting
    return fitting[0]


def _places(
    plan: Plan, group: KeyGroup, store: str, partitions: Mapping[str, int], sample: Sampler
) -> Iterator[tuple[bytes, int]]:
    """For some rows, the bytes that are hashed, and the partition."""
    home_of: Callable[[bytes], bytes | None]
    source = next((n for n in plan.graph.ancestors(plan.stores[store]) if isinstance(n, Source)), None)
    if (topic := plan.changelog_topic(store)) in partitions and not obstacle(plan, store):
        home_of = row_homes(plan, store)
    elif (
        topic not in partitions
        and source
        and partitions[source.topics[0]] == plan.placement.counts.get(store)
    ):
        # The source is the table's changelog.
        topic, home, decode = source.topics[0], home_of_keys(plan, group), plan.serdes.key(source).decode
        home_of = lambda key: home(decode(key))  # noqa: E731
    else:
        return
    for record in (record for records in sample(topic) for record in records if record.value() is not None):
        # A key that cannot be read has reached no store, or stops the resize that would copy it.
        with contextlib.suppress(Exception):
            if (key := record.key()) and (found := home_of(key)) is not None:
                yield found, record.partition()
