"""How many partitions each topic has, and so how many tasks each sub-topology."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from headrace._errors import TopicMismatchError
from headrace._topology.analysis import feeds_only_tables, reusable_sources
from headrace._topology.nodes import Node, Repartition, Source, StreamTableJoin
from headrace._topology.plan import Plan, SubTopology


@dataclass(frozen=True)
class Layout:
    partitions: dict[str, int]
    """Of every input, repartition and changelog topic."""
    widths: list[int]
    """The number of tasks of each sub-topology."""
    reused: dict[str, str]
    """By store, the source topic that serves as its changelog."""

    @property
    def slots(self) -> int:
        return max(self.widths)


def lay_out(plan: Plan, existing: Mapping[str, int], compacted: Collection[str] = ()) -> Layout:
    """Size the internal topics, given the partition counts of the inputs and of those that exist."""
    partitions = {topic: existing[topic] for topic in plan.sources}
    repartitions = {plan.repartition_topic(node): node for node in plan.graph.of_type(Repartition)}
    for topic, node in repartitions.items():
        # An existing topic keeps its size, so widening an input does not disturb the stores behind it.
        if count := node.partitions or existing.get(topic):
            partitions[topic] = count
    groups = _copartitioned_topics(plan)
    for topic, node in repartitions.items():
        if topic not in partitions:
            group = next((group for group in groups if topic in group), [topic])
            fixed = [partitions[other] for other in group if other in partitions]
            upstream = [partitions[name] for feed in plan.feeds(node) for name in plan.topics_of(feed)]
            partitions[topic] = max(fixed or upstream)
    # A changelog that exists stays in use, whatever has changed since.
    reused = {
        store: topic
        for store, topic in reusable_sources(plan).items()
        if topic in compacted and plan.changelog_topic(store) not in existing
    }
    for keyed, feeds in _keyed_feeds(plan):
        count = _common_count(plan, keyed, feeds, partitions)
        partitions |= {
            plan.changelog_topic(store): count for store in keyed.store_names if store not in reused
        }
    _check_existing(plan, partitions, existing)
    return Layout(partitions, [_width(part, partitions) for part in plan.sub_topologies], reused)


def copartitioned_inputs(plan: Plan) -> list[list[Source | Repartition]]:
    """Groups of inputs whose equal keys must meet in one task."""
    groups: list[dict[int, Source | Repartition]] = []
    for _, feeds in _keyed_feeds(plan):
        group = {feed.id: feed for feed in feeds}
        for other in [other for other in groups if other.keys() & group.keys()]:
            groups.remove(other)
            group |= other
        groups.append(group)
    return [[group[node_id] for node_id in sorted(group)] for group in groups]


def _keyed_feeds(plan: Plan) -> list[tuple[Node, list[Source | Repartition]]]:
    """Each node that looks things up by key, with the inputs of all who share its stores."""
    keyed = [node for node in plan.graph if node.store_names or isinstance(node, StreamTableJoin)]
    feeds = {node.id: plan.feeds(node) for node in keyed}
    return [
        (node, [feed for other in keyed if _share(node, other) for feed in feeds[other.id]]) for node in keyed
    ]


def _share(one: Node, other: Node) -> bool:
    return one is other or not set(one.store_names).isdisjoint(other.store_names)


def _copartitioned_topics(plan: Plan) -> list[list[str]]:
    return [
        [topic for feed in group for topic in plan.topics_of(feed)] for group in copartitioned_inputs(plan)
    ]


def _common_count(
    plan: Plan, node: Node, feeds: list[Source | Repartition], partitions: Mapping[str, int]
) -> int:
    # Tables first, so that the advice falls on a stream, which one step repartitions.
    feeds = sorted(feeds, key=lambda feed: not feeds_only_tables(plan, feed))
    first, *others = (topic for feed in feeds for topic in plan.topics_of(feed))
    for other in others:
        if partitions[other] != partitions[first]:
            raise TopicMismatchError(
                f"{node.step} needs equal keys in equal partitions, but {first} has {partitions[first]} "
                f"partitions and {other} has {partitions[other]}: put `repartition: {{partitions: "
                f"{partitions[first]}}}` after the step that reads {other} (for a table, read it as a "
                "stream, repartition it and use toTable)"
            )
    return partitions[first]


def _check_existing(plan: Plan, partitions: Mapping[str, int], existing: Mapping[str, int]) -> None:
    changed = [topic for topic, count in partitions.items() if existing.get(topic, count) != count]
    for store in plan.stores:
        if (topic := plan.changelog_topic(store)) in changed:
            raise TopicMismatchError(
                f"the store {store!r} is kept in {existing[topic]} partitions ({topic}), and its input now "
                f"has {partitions[topic]}: keys would be looked for in the wrong ones. Put `repartition: "
                f"{{partitions: {existing[topic]}}}` before its step to keep the state, or give the store a "
                f"new name and add {store!r} to spec.discardStores to start it afresh"
            )
    if changed:
        topic = changed[0]
        raise TopicMismatchError(
            f"{topic} has {existing[topic]} partitions, and the topology now asks for {partitions[topic]}. "
            "Go back to the old count, or give the repartition step a new name"
        )


def _width(sub_topology: SubTopology, partitions: Mapping[str, int]) -> int:
    return max(partitions[topic] for topic in sub_topology.inputs)
