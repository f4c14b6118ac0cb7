"""Cuts a graph into sub-topologies at its repartition topics, and names its internal topics."""

import copy
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from headrace._api.user_code.functions import Function
from headrace._compile.graph.graph import Graph
from headrace._compile.graph.key_groups import KeyGroup, is_keyed, key_groups
from headrace._compile.graph.nodes import (
    Call,
    Export,
    GlobalSource,
    Node,
    Reader,
    Repartition,
    Sink,
    Source,
    Stateful,
    Writer,
    stand_in,
)
from headrace._compile.graph.optimizer import optimize
from headrace._compile.graph.parts import End, cut
from headrace._compile.plan.kept_steps import KeptStep, Outline
from headrace._compile.plan.placement import Placement, free_name, place
from headrace._compile.plan.settings import Settings
from headrace._compile.plan.skips import Skips
from headrace._compile.plan.step_map import StepMap
from headrace._compile.plan.topic_checks import check_topics
from headrace._compile.plan.topic_serdes import TopicSerdes
from headrace._errors import InvalidTopologyError, TopicMismatchError
from headrace._meters.meters import Meters
from headrace._serdes.identity.partitioners import OURS
from headrace._serdes.serde_choices import as_choice

if TYPE_CHECKING:
    from headrace._api.dsl.topology import Topology


@dataclass(frozen=True)
class SubTopology:
    """The nodes that one task runs. A repartition is a node where it is written, an input where read."""

    index: int
    inputs: dict[str, Source | Repartition]
    nodes: tuple[Node, ...]

    @property
    def stores(self) -> list[str]:
        return list(dict.fromkeys(name for node in self.nodes for name in node.store_names))

    @property
    def calls(self) -> list[Call]:
        return [node for node in self.nodes if isinstance(node, Call)]

    @property
    def export(self) -> Export | None:
        return next((node for node in self.nodes if isinstance(node, Export)), None)


class Plan:
    def __init__(self, topology: "Topology", settings: Settings) -> None:
        self.settings = settings
        self.serdes = TopicSerdes()
        self.skips = Skips()
        self.chosen: dict[tuple[str, int], Sink] = {}
        """By topic and node, the outputs that records have named since the process began."""
        self.namespace: dict[str, Any] = topology._draft.namespace
        self._verdicts: dict[int, tuple[Function, bool]] = {}
        self.warnings = topology._draft.warnings
        self.steps = StepMap(topology._draft)
        self.meters = Meters(self.steps.packages)
        self.placement = Placement()
        self._draft([_with_serdes(node, settings) for node in topology._draft.nodes])

    def placed(self, placement: Placement) -> "Plan":
        """The same topology, for an app with this past and these topics."""
        if placement == self.placement:
            return self
        plan = copy.copy(self)
        plan.placement = placement
        plan._place()
        return plan

    def keeping(self, steps: Sequence[KeptStep]) -> "Plan":
        """The same topology, with these `repartition` steps as well. Its patterns are yet to be matched."""
        if not steps:
            return self
        plan = copy.copy(self)
        plan._draft(self.outline.with_steps(steps))
        return plan

    def matching(self, topics: Iterable[str]) -> "Plan":
        """The same topology, with each pattern reading those of these topics that it matches."""
        if not self.patterns:
            return self
        found: dict[int, list[str]] = defaultdict(list)
        for topic in sorted(set(topics)):
            if source := self.matcher_of(topic):
                found[source.id].append(topic)
        plan = copy.copy(self)
        plan._write(
            Graph(
                replace(node, topics=tuple(found[node.id] or [stand_in(node.pattern)]))
                if isinstance(node, Source) and node.pattern
                else node
                for node in self.written.graph
            )
        )
        return plan

    @property
    def patterns(self) -> list[Source]:
        return [source for source in self.graph.of_type(Source) if source.pattern]

    def reader_of(self, topic: str) -> Reader | None:
        """The step that reads a topic of the user's, or that would if the topic were known."""
        return self.readers.get(topic) or self.matcher_of(topic)

    def matcher_of(self, topic: str) -> Source | None:
        """No pattern reads what the app itself writes, or Kafka's own topics."""
        sources = [source for source in self.patterns if source.matches(topic)]
        if not sources or topic.startswith("__") or self.is_internal(topic) or topic in self.output_topics:
            return None
        if len(sources) > 1:
            raise TopicMismatchError(
                f"{sources[0].step} and {sources[1].step} both match {topic}: one step reads a topic"
            )
        return sources[0]

    def is_internal(self, topic: str) -> bool:
        """Whether it has the name of one of the app's own topics, in this or any other topology."""
        own = (self.slots_topic, self.control_topic, self.positions_topic, self.requests_topic)
        of_a_step = rf"{re.escape(self.settings.application_id)}-.+-(changelog|repartition)(-\d+)?"
        return topic in own or re.fullmatch(of_a_step, topic) is not None

    @property
    def slots_topic(self) -> str:
        return f"{self.settings.application_id}-slots"

    @property
    def control_topic(self) -> str:
        return f"{self.settings.application_id}-control"

    @property
    def positions_topic(self) -> str:
        return f"{self.settings.application_id}-positions"

    @property
    def requests_topic(self) -> str:
        return f"{self.settings.application_id}-requests"

    def only_computes(self, function: Function) -> bool:
        """Whether a user's function leaves plain data as it is. It is decided once, for all steps."""
        if id(function) not in self._verdicts:
            is_pure = self.settings.optimize and function.only_computes(self.namespace)
            self._verdicts[id(function)] = function, is_pure or not function.may_mutate
        return self._verdicts[id(function)][1]

    @cached_property
    def has_only_plain_data(self) -> bool:
        """Whether no function and no serde can make or change an object in a way of its own."""
        coded = (node for node in self.graph if isinstance(node, Reader | Writer))
        serdes = (serde for node in coded for serde in (node.key_serde, node.value_serde))
        functions = (function for node in self.graph for function in node.functions())
        return all(isinstance(serde, str) for serde in serdes) and all(map(self.only_computes, functions))

    def changelog_topic(self, store: str) -> str:
        return self.internal_topic(("store", store))

    def repartition_topic(self, node: Repartition) -> str:
        return self.internal_topic(("repartition", node.name or ""))

    def internal_topic(self, key: tuple[str, str], generation: int | None = None) -> str:
        """Of the store or the repartition whose signature has this key."""
        kind, name = key
        topic = f"{self.settings.application_id}-{name}-{'changelog' if kind == 'store' else kind}"
        generation = self.placement.generations.get(key, 0) if generation is None else generation
        return f"{topic}-{generation}" if generation else topic

    def generation(self, node: Repartition) -> int:
        """0 unless its topic has been moved to another number of partitions."""
        return self.placement.generations.get(("repartition", node.name or ""), 0)

    def kept_as(self, store: str) -> str:
        """A store's name on disk and in the ledger. Each generation has its own, as it has other rows."""
        generation = self.placement.generations.get(("store", store))
        return f"{store}@{generation}" if generation else store

    @property
    def readers(self) -> dict[str, Reader]:
        """Every topic of the user's that the app reads."""
        return {**{source.topics[0]: source for source in self.global_sources}, **self.sources}

    @property
    def sinks(self) -> list[Sink]:
        late = (self.late_sink(node) for node in self.graph.of_type(Stateful))
        return [*self.graph.of_type(Sink), *filter(None, late), *self.chosen.values()]

    def late_sink(self, node: Stateful) -> Sink | None:
        if node.late_topic is None:
            return None
        key, value = as_choice(self.settings.key_serde), as_choice(self.settings.value_serde)
        return Sink(
            step=node.step, topic=node.late_topic, key_serde=key, value_serde=value, windowed=node.windowed
        )

    @property
    def output_topics(self) -> list[str]:
        topics = [sink.topic for sink in self.sinks] + [self.settings.dead_letter_topic]
        return [topic for topic in dict.fromkeys(topics) if topic is not None]

    def topics_of(self, node: Source | Repartition) -> tuple[str, ...]:
        return node.topics if isinstance(node, Source) else (self.repartition_topic(node),)

    def feeds(self, node: Node) -> list[Source | Repartition]:
        """The inputs of a node's own sub-topology from which records reach it."""
        return self.graph.feeds(node)

    def key_group(self, feed: Source | Repartition) -> KeyGroup | None:
        """None if no step needs its keys in any one place."""
        if feed.automatic:
            below = self.graph.descendants(feed, through=lambda node: not isinstance(node, Repartition))
            if not (keyed := next((node for node in below if is_keyed(node) and not node.automatic), None)):
                return None
            feed = self.written.feeds(self.written.graph[keyed.id])[0]
        return next(
            (group for group in self.key_groups if feed.id in (each.id for each in group.feeds)), None
        )

    def has_old_keys(self, group: KeyGroup) -> bool:
        return not group.stores.isdisjoint(self.placement.old_stores)

    def partitioner(self, group: KeyGroup | None) -> str | None:
        """None while the producers of the group's sources may yet choose it."""
        return OURS if group is None else self.placement.partitioner(group.stores)

    def following(self, partitioner: str, group: KeyGroup) -> "Plan":
        return self.placed(self.placement.following(partitioner, group.stores))

    def _draft(self, nodes: Sequence[Node]) -> None:
        self.outline, graph = Outline(nodes), Graph(nodes)
        self._write(_name_repartitions(optimize(graph) if self.settings.optimize else graph))

    def _write(self, graph: Graph) -> None:
        self._take(graph)
        self.key_groups = key_groups(self.graph)
        """As the steps are written, so that a key keeps its partition when a source is moved."""
        self.written: Plan = copy.copy(self)
        """The plan with no automatic nodes. The others have the same ids in both."""
        self.written.written = self.written
        self._place()

    def _place(self) -> None:
        self._take(place(self.written.graph, self.placement))
        routed = [self.key_group(node) for node in self.graph.of_type(Repartition)]
        for group in self.key_groups:
            is_routed = any(group is each for each in routed)
            if partitioner := self.partitioner(group) or (OURS if is_routed else None):
                self.placement = self.placement.following(partitioner, group.stores)

    def _take(self, graph: Graph) -> None:
        self.graph = graph
        self.sources = {topic: source for source in graph.of_type(Source) for topic in source.topics}
        self.global_sources = graph.of_type(GlobalSource)
        self.stores = {name: node for node in graph for name in node.store_names}
        """Every store but the global ones, with a node that uses it."""
        check_topics(self)
        self.sub_topologies = [self._sub_topology(index, ends) for index, ends in enumerate(cut(graph))]

    def _sub_topology(self, index: int, ends: set[End]) -> SubTopology:
        inputs = {
            topic: node
            for node in self.graph
            if isinstance(node, Source | Repartition) and (node.id, isinstance(node, Repartition)) in ends
            for topic in self.topics_of(node)
        }
        nodes = (node for node in self.graph if (node.id, False) in ends and not isinstance(node, Source))
        return SubTopology(index, inputs, tuple(nodes))


def _with_serdes(node: Node, settings: Settings) -> Node:
    if not isinstance(node, Reader | Writer):
        return node
    key = node.key_serde or as_choice(settings.key_serde)
    value = node.value_serde or as_choice(settings.value_serde)
    return replace(node, key_serde=key, value_serde=value)


def _name_repartitions(graph: Graph) -> Graph:
    """Name each after what it feeds, so that an edit elsewhere leaves its topic alone."""
    repartitions = graph.of_type(Repartition)
    wanted = {node.id: node.name or _default_name(graph, node) for node in repartitions}
    names = {node.id: node.name for node in repartitions if node.name is not None and not node.shareable}
    for node_id, name in wanted.items():
        if node_id not in names:
            is_free = name not in names.values()
            names[node_id] = name if is_free else free_name(name, [*names.values(), *wanted.values()])
    return Graph(
        replace(node, name=names[node.id]) if isinstance(node, Repartition) else node for node in graph
    )


def _default_name(graph: Graph, node: Repartition) -> str:
    below = graph.descendants(node)
    names = [store for other in below for store in other.store_names]
    names += [other.topic for other in below if isinstance(other, Sink)]
    names += [other.name for other in below if isinstance(other, Export)]
    if not names:
        raise InvalidTopologyError(f"{node.step}: give it a name, since it leads to no store or topic")
    return f"to-{names[0]}"
