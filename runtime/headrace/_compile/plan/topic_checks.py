"""Refuses a plan whose topics would clash, loop, or not be valid in Kafka."""

from collections.abc import Iterable
from itertools import product
from typing import TYPE_CHECKING

from headrace._compile.graph.nodes import Node, Repartition, Source, Stateful
from headrace._errors import Fault, InvalidTopologyError
from headrace.model.base import MAX_TOPIC_LENGTH

if TYPE_CHECKING:
    from headrace._compile.plan.plan import Plan


def check_topics(plan: "Plan") -> None:
    sources = plan.graph.of_type(Source)
    if not sources:
        raise InvalidTopologyError("the topology reads no topic")
    _refuse_repeats(
        ((topic, source) for source in sources for topic in source.topics),
        "{step}: {other} already reads {name!r}; to use it twice, name that step and use `from`",
    )
    for named in (source for source in sources if not source.pattern):
        for topic, source in product(named.topics, plan.patterns):
            if source.matches(topic):
                raise InvalidTopologyError(
                    f"{source.step}: its pattern matches {topic!r}, which {named.step} reads"
                )
    global_topics = ((source.topics[0], source) for source in plan.global_sources)
    _refuse_repeats(global_topics, "{step}: {other} already holds all of {name!r}; join with that one")
    repartitions = [(plan.repartition_topic(node), node) for node in plan.graph.of_type(Repartition)]
    _refuse_repeats(
        repartitions, "{step}: {other} already has the topic {name!r}; give one a name or a store"
    )
    changelogs = [(plan.changelog_topic(store), node) for store, node in plan.stores.items()]
    for topic, node in (*repartitions, *changelogs):
        if len(topic) > MAX_TOPIC_LENGTH:
            raise InvalidTopologyError(f"{node.step}: the name {topic!r} is too long for a Kafka topic")
    if (topic := plan.settings.dead_letter_topic or "") in plan.sources:
        loop = f"the dead-letter topic {topic!r} is an input, so failures would loop"
        raise InvalidTopologyError(Fault(loop, ("spec", "onError")))
    for node in plan.graph.of_type(Stateful):
        above = plan.graph.ancestors(node) if node.late_topic else []
        if any(isinstance(other, Source) and node.late_topic in other.topics for other in above):
            raise InvalidTopologyError(f"{node.step}: its lateTopic is its input, so late records would loop")


def _refuse_repeats(owners: Iterable[tuple[str, Node]], message: str) -> None:
    first: dict[str, Node] = {}
    for name, node in owners:
        if (other := first.setdefault(name, node)) is not node:
            raise InvalidTopologyError(message.format(step=node.step, other=other.step, name=name))
