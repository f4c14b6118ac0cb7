"""stream. A task's inputs decode its records and keep its time, so it has no processor."""

from typing import Any, Self

from pydantic import Field, model_validator

from headrace._api.windows import Watermark
from headrace._verbs.kit.scope import Scope
from headrace._verbs.kit.sources import SourceOptions, source_arguments
from headrace._verbs.kit.verb import Verb
from headrace.model.base import Duration, Model, TopicName

_LONGEST_PATTERN = 500


class WatermarkOptions(Model):
    delay: Duration
    """How far a record may be behind the largest timestamp of its partition, and still be on time."""
    idle_after: Duration | None = None
    """After this long without records, a partition is idle: steps no longer wait for it, and its watermark
    advances with the wall clock."""
    max_ahead: Duration | None = None
    """A record stamped further than this into the future follows onError, and does not move time."""


class StreamOptions(SourceOptions):
    topic: TopicName | None = None
    """The topic to read."""
    topics: list[TopicName] | None = Field(None, min_length=1, max_length=100)
    """Several topics to read as one stream, in place of topic."""
    watermark: WatermarkOptions | None = None
    """Makes event time follow the slowest partition, across repartitions too, so that windows close only once
    every partition has passed them."""
    pattern: str | None = Field(None, min_length=1, max_length=_LONGEST_PATTERN)
    """In place of topic: a regular expression for the whole names of the topics to read, later ones too."""

    @model_validator(mode="after")
    def _one_way_to_name_topics(self) -> Self:
        if [self.topic, self.topics, self.pattern].count(None) != 2:
            raise ValueError("give either topic or topics, or a pattern")
        return self


def _stream(scope: Scope, options: StreamOptions) -> Any:
    watermark = Watermark(**dict(options.watermark)) if options.watermark else None
    topics = options.topic or options.topics or ()
    return scope.topology.stream(
        topics, **source_arguments(scope, options), watermark=watermark, pattern=options.pattern
    )


VERBS = [
    Verb("stream", StreamOptions, _stream, "Reads topics as a stream of independent records.", is_source=True)
]
