"""How many partitions each topic has, and so how many tasks each sub-topology."""

from collections.abc import Mapping
from dataclasses import dataclass

from headrace._errors import TopicMismatchError
from headrace._topology.nodes import Repartition, Source, Stateful
from headrace._topology.plan import Plan, SubTopology


@dataclass(frozen=True)
class Layout:
    partitions: dict[str, int]
    """Of every input, repartition and changelog topic."""
    widths: list[int]
    """The number of tasks of each sub-topology."""

    @property
    def slots(self) -> int:
        return max(self.widths)


def lay_out(plan: Plan, existing: Mapping[str, int]) -> Layout:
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
    for stateful in plan.graph.of_type(Stateful):
        partitions[plan.changelog_topic(stateful.store)] = _common_count(plan, stateful, partitions)
    _check_existing(partitions, existing)
    return Layout(partitions, [_width(sub_topology, partitions) for sub_topology in plan.sub_topologies])


def copartitioned_inputs(plan: Plan) -> list[list[Source | Repartition]]:
    """Groups of inputs whose equal keys must meet in one task."""
    groups: list[dict[int, Source | Repartition]] = []
    for node in plan.graph.of_type(Stateful):
        group = {feed.id: feed for feed in plan.feeds(node)}
        for other in [other for other in groups if other.keys() & group.keys()]:
            groups.remove(other)
            group |= other
        groups.append(group)
    return [[group[node_id] for node_id in sorted(group)] for group in groups]


def _copartitioned_topics(plan: Plan) -> list[list[str]]:
    return [
        [topic for feed in group for topic in plan.topics_of(feed)] for group in copartitioned_inputs(plan)
    ]


def _common_count(plan: Plan, node: Stateful, partitions: Mapping[str, int]) -> int:
    first, *others = (topic for feed in plan.feeds(node) for topic in plan.topics_of(feed))
    for other in others:
        if partitions[other] != partitions[first]:
            raise TopicMismatchError(
                f"{node.step} needs equal keys in equal partitions, but {first} has {partitions[first]} "
                f"partitions and {other} has {partitions[other]}: put `repartition: {{partitions: "
                f"{partitions[first]}}}` after the step that reads {other}"
            )
    return partitions[first]


def _check_existing(partitions: Mapping[str, int], existing: Mapping[str, int]) -> None:
    for topic, count in partitions.items():
        if existing.get(topic, count) != count:
            raise TopicMismatchError(
                f"{topic} has {existing[topic]} partitions, and the topology now needs {count}: its "
                "records would be looked for in the wrong ones. Go back to the old count with a "
                "`repartition` step, or choose a new store name or applicationId to start afresh"
            )


def _width(sub_topology: SubTopology, partitions: Mapping[str, int]) -> int:
    return max(partitions[topic] for topic in sub_topology.inputs)
