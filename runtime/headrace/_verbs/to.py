"""to: writes records to a topic."""

from typing import Any

from headrace._compile.graph.nodes import Sink
from headrace._verbs.kit.scope import Scope
from headrace._verbs.kit.serde_options import Serdes
from headrace._verbs.kit.topic_writer import topic_sink
from headrace._verbs.kit.verb import Verb, build
from headrace.model.base import TopicName


class SinkOptions(Serdes):
    topic: TopicName
    """The topic to write."""


def _to(scope: Scope, options: SinkOptions) -> Any:
    scope.records().to(options.topic, **options.chosen)
    # A step after `to` reads what was written, so two sinks in a row need no names.
    return scope.upstream


VERBS = [Verb("to", SinkOptions, _to, "Writes a stream, or a table's updates, to a topic.")]
build.register(Sink, lambda node, context, _: topic_sink(node, context))
