"""Stops fetching the sources above a sink that is behind, so that the sink's topic does not take them all."""

from collections.abc import Mapping

from headrace._compile.graph.nodes import Source
from headrace._compile.plan.plan import Plan
from headrace._engine.commit import TopicPartition
from headrace._kafka.tasks.owned_task import OwnedTask


class Backpressure:
    """Repartitions are never held. They run dry soon after their sources are, and hold up no sink."""

    def __init__(self, plan: Plan) -> None:
        self.held: set[TopicPartition] = set()
        self._sources: dict[str, set[str]] = {}
        """By a sink's topic, the topics from which records reach it."""
        for part in plan.sub_topologies:
            if part.export is not None:
                above = {node.id for node in plan.graph.ancestors(part.export) if isinstance(node, Source)}
                topics = {topic for topic, source in plan.sources.items() if source.id in above}
                self._sources |= dict.fromkeys(part.inputs, topics)

    def update(self, readers: Mapping[TopicPartition, OwnedTask]) -> list[OwnedTask]:
        """Returns the tasks that must now pause or resume an input."""
        if not self._sources:
            return []
        topics: set[str] = set()
        for (topic, _), owned in readers.items():
            if owned.running is not None and (outlet := owned.running.outlet) is not None and outlet.is_full:
                topics |= self._sources[topic]
        held = {place for place in readers if place[0] in topics}
        changed, self.held = held ^ self.held, held
        return [readers[place] for place in changed if place in readers]
