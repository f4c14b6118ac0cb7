"""The steps of a YAML topology."""

from typing import Any, Self

from pydantic import Field, model_validator

from headrace._spec.base import Expr, FieldExprs, Model, Name, SerdeName, TopicName


class NoOptions(Model):
    """Takes no options: write {}."""


class Serdes(Model):
    key: SerdeName | None = None
    """How keys are stored in the topic. The default is spec.defaultSerdes.key."""
    value: SerdeName | None = None
    """How values are stored in the topic. The default is spec.defaultSerdes.value."""


class StreamOptions(Serdes):
    topic: TopicName | None = None
    """The topic to read."""
    topics: list[TopicName] | None = Field(None, min_length=1, max_length=100)
    """Several topics to read as one stream, in place of topic."""

    @model_validator(mode="after")
    def _one_way_to_name_topics(self) -> Self:
        if (self.topic is None) == (self.topics is None):
            raise ValueError("give either topic or topics")
        return self


class MapOptions(Model):
    key: Expr = "key"
    """Expression for the new key."""
    value: Expr = "value"
    """Expression for the new value."""


class RepartitionOptions(Model):
    partitions: int | None = Field(None, ge=1, le=10_000)
    """How many partitions to spread the records over. The default is that of the widest input."""


class StoreOptions(Model):
    store: Name
    """The name of the step's state. Internal topics are named after it, so keep it when you edit."""


class CountOptions(StoreOptions):
    pass


class ReduceOptions(CountOptions):
    add: Expr
    """Expression that folds value into acc. A key's first value becomes acc as it is."""


class SinkOptions(Serdes):
    topic: TopicName
    """The topic to write."""


class Step(Model):
    """One verb, with an optional name and from. An expression is Python over key, value, timestamp
    and headers."""

    name: Name | None = None
    """A name by which later steps can read this one."""
    from_: Name | None = Field(None, alias="from")
    """The name of the step to read. The default is the step before this one."""

    stream: StreamOptions | None = None
    """Reads topics as a stream of independent records."""
    filter: Expr | None = None
    """Keeps the records for which the expression is true."""
    map_values: Expr | None = None
    """Replaces each value with the expression's result."""
    flat_map_values: Expr | None = None
    """Makes one record, with the same key, of each item that the expression gives."""
    select_key: Expr | None = None
    """Replaces each key with the expression's result."""
    map: MapOptions | None = None
    """Replaces each key and value."""
    flat_map: Expr | None = None
    """Makes one record of each (key, value) pair that the expression gives."""
    select: FieldExprs | None = None
    """Builds each value from the given fields, with one expression for each."""
    peek: Expr | None = None
    """Evaluates the expression for its side effect, and passes the record on."""
    foreach: Expr | None = None
    """Evaluates the expression for its side effect, and ends the branch."""
    merge: list[Name] | None = Field(None, min_length=1, max_length=100)
    """Interleaves the named streams."""
    repartition: RepartitionOptions | None = None
    """Spreads the records by key through an internal topic."""
    group_by: Expr | None = None
    """Groups records by the expression, for the aggregation that follows. `key` does not repartition."""
    count: CountOptions | None = None
    """Counts the records of each group into a table."""
    reduce: ReduceOptions | None = None
    """Folds the values of each group into a table."""
    to_stream: NoOptions | None = None
    """Turns a table into the stream of its updates."""
    to: SinkOptions | None = None
    """Writes a stream, or a table's updates, to a topic."""
    print: NoOptions | None = None
    """Writes each record to the log, and passes it on."""

    @model_validator(mode="after")
    def _one_verb(self) -> Self:
        verbs = [_ALIASES[field] for field in self._verb_fields()]
        if len(verbs) > 1:
            raise ValueError(f"a step has one verb, and this has {' and '.join(verbs)}: start each with '- '")
        if not verbs:
            raise ValueError("a step needs a verb with a value; for a verb with no options, write {}")
        return self

    def _verb_fields(self) -> list[str]:
        return [field for field in _ALIASES if field in self.model_fields_set]

    @property
    def verb(self) -> str:
        """The verb as the manifest spells it."""
        return _ALIASES[self._verb_fields()[0]]

    @property
    def argument(self) -> Any:
        """What the manifest gives the verb."""
        return getattr(self, self._verb_fields()[0])


_ALIASES = {
    field: info.alias or field for field, info in Step.model_fields.items() if field not in ("name", "from_")
}
VERBS = tuple(_ALIASES.values())
