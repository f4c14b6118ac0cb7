"""to: writes records to a topic, or each to the topic that a function names."""

from dataclasses import dataclass, fields
from typing import Any, Self

from pydantic import Field, model_validator

from headrace._api.user_code.functions import KEY_AND_VALUE, Function, as_function
from headrace._compile.graph.draft import Tip, check_topic
from headrace._compile.graph.nodes import Sink, Writer
from headrace._serdes.records import Headers
from headrace._serdes.serde_choices import SerdeChoice
from headrace._verbs.kit.codegen import compile_function
from headrace._verbs.kit.context import Context, Forward
from headrace._verbs.kit.failures import StepError
from headrace._verbs.kit.scope import Scope
from headrace._verbs.kit.serde_options import Serdes
from headrace._verbs.kit.topic_writer import topic_sink
from headrace._verbs.kit.verb import Verb, build
from headrace.model.base import Expr, TopicName

_USUAL_TOPICS, _MOST_TOPICS = 100, 1000


class SinkOptions(Serdes):
    topic: TopicName | None = None
    """The topic to write."""
    topic_from: Expr | None = None
    """In place of topic: expression for the name of each record's topic. A missing topic is created."""
    max_topics: int | None = Field(None, ge=1, le=_MOST_TOPICS)
    """With topicFrom: how many topics the app may choose in all. A record for one more follows onError. The
    default is 100."""

    @model_validator(mode="after")
    def _one_way_to_name_the_topic(self) -> Self:
        if (self.topic is None) == (self.topic_from is None):
            raise ValueError("give either topic or topicFrom")
        return self


@dataclass(frozen=True, kw_only=True)
class ChoosingSink(Writer):
    topic_from: Function
    max_topics: int

    shown_as = "writes the topic that each record names"

    def to(self, topic: str) -> Sink:
        return Sink(topic=topic, **{field.name: getattr(self, field.name) for field in fields(Writer)})


def _to(scope: Scope, options: SinkOptions) -> Any:
    topic_from = scope.expression(options.topic_from)
    scope.records().to(options.topic, **options.chosen, topic_from=topic_from, max_topics=options.max_topics)
    # A step after `to` reads what was written, so two sinks in a row need no names.
    return scope.upstream


def add_writer(
    tip: Tip,
    topic: str | None,
    key: SerdeChoice | None,
    value: SerdeChoice | None,
    topic_from: object,
    max_topics: int | None,
) -> None:
    if callable(topic) or (topic is None) == (topic_from is None):
        raise ValueError("give either a topic's name or topic_from")
    if topic is not None:
        if max_topics is not None:
            raise ValueError("maxTopics goes only with topicFrom")
        tip.then(Sink(topic=check_topic(topic), key_serde=key, value_serde=value))
        return
    most = _USUAL_TOPICS if max_topics is None else max_topics
    if type(most) is not int or not 1 <= most <= _MOST_TOPICS:
        raise ValueError(f"max_topics must be a whole number from 1 to {_MOST_TOPICS:,}, not {most!r}")
    function = as_function(topic_from, KEY_AND_VALUE)
    tip.then(ChoosingSink(topic_from=function, max_topics=most, key_serde=key, value_serde=value))


@build.register
def _choosing(node: ChoosingSink, context: Context, _forward: Forward) -> Forward:
    topic_of = compile_function(context, node.step, node.topic_from, node.windowed)
    writers: dict[str, Forward] = {}

    def write(key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if not isinstance(topic := topic_of(key, value, timestamp, headers), str):
            raise StepError(node.step, f"topicFrom must give a topic's name, and gave {topic!r:.60}")
        if topic not in writers:
            writers[topic] = _writer_to(topic, node, context)
        writers[topic](key, value, timestamp, headers)

    return write


def _writer_to(topic: str, node: ChoosingSink, context: Context) -> Forward:
    plan = context.plan
    try:
        sink = node.to(check_topic(topic))
        if topic.startswith("__") or plan.is_internal(topic):
            raise ValueError(f"{topic!r} is the name of an internal topic")
        if topic not in plan.output_topics:
            if plan.reader_of(topic) is not None:
                raise ValueError(f"the app reads {topic!r}, so its records would loop")
            if not context.open_output(sink, node.max_topics):
                raise ValueError(
                    f"{topic!r} would be one more than the {node.max_topics} topics that maxTopics allows"
                )
    except ValueError as error:
        raise StepError(node.step, f"topicFrom: {error}") from None
    plan.chosen[topic, node.id] = sink
    return topic_sink(sink, context)


VERBS = [Verb("to", SinkOptions, _to, "Writes a stream, or a table's updates, to a topic.")]
build.register(Sink, lambda node, context, _: topic_sink(node, context))
