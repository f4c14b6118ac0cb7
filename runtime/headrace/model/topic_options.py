"""The options of the verbs that read and write topics."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, WithJsonSchema, model_validator

from headrace.model.base import Duration, Expr, Model, Name, SerdeName, TopicName

Schema = Annotated[str | dict[str, Any], WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})]


class Serdes(Model):
    key: SerdeName | None = None
    """How keys are stored in the topic. The default is spec.defaultSerdes.key."""
    value: SerdeName | None = None
    """How values are stored in the topic. The default is spec.defaultSerdes.value."""
    key_schema: Schema | None = None
    """The same as valueSchema, for keys."""
    value_schema: Schema | None = None
    """For avro, protobuf and jsonSchema: the schema, as text or a mapping. By default, records are read
    with their writers' schemas, and written with the latest of the subject <topic>-value."""


class SourceOptions(Serdes):
    timestamp: Expr | None = None
    """Expression for a record's event time: a number of timestampUnit, ISO 8601 text or a datetime. Write
    processing_time for the time of reading. The default is the record's own timestamp."""
    timestamp_unit: Literal["s", "ms", "us", "ns"] | None = None
    """What an event time that is a number counts since 1970. The default is ms, with a warning if times
    look like another unit."""
    envelope: Literal["debezium", "connect"] | None = None
    """With debezium, the value is the row after a change, and a delete is a tombstone. With connect, it is
    the payload. With both, a key of one column is that column's value."""


class WatermarkOptions(Model):
    delay: Duration
    """How far a record may be behind the largest timestamp of its partition, and still be on time."""
    idle_after: Duration | None = None
    """After this long without records, a partition holds nothing back, and time follows the clock."""
    max_ahead: Duration | None = None
    """A record stamped further than this into the future follows onError, and does not move time."""


class StreamOptions(SourceOptions):
    topic: TopicName | None = None
    """The topic to read."""
    topics: list[TopicName] | None = Field(None, min_length=1, max_length=100)
    """Several topics to read as one stream, in place of topic."""
    watermark: WatermarkOptions | None = None
    """Closes windows by the slowest partition, across repartitions too."""

    @model_validator(mode="after")
    def _one_way_to_name_topics(self) -> Self:
        if (self.topic is None) == (self.topics is None):
            raise ValueError("give either topic or topics")
        return self


class TableOptions(SourceOptions):
    topic: TopicName
    """The topic to read."""
    store: Name
    """The name of the store that holds the rows."""


class RepartitionOptions(Model):
    partitions: int | None = Field(None, ge=1, le=10_000)
    """How many partitions to spread the records over. The default is that of the widest input."""


class SinkOptions(Serdes):
    topic: TopicName
    """The topic to write."""
