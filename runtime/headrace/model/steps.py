"""The steps of a YAML topology."""

from typing import Any, Self

from pydantic import Field, model_validator

from headrace.model.base import Expr, FieldExprs, Model, Name
from headrace.model.outside_options import ExternalSinkOptions, MapAsyncOptions, MapBatchOptions
from headrace.model.stateful_options import (
    AggregateOptions,
    CountOptions,
    DropDuplicatesOptions,
    GroupStateOptions,
    JoinOptions,
    ProcessOptions,
    ReduceOptions,
    StoreOptions,
    WindowOptions,
)
from headrace.model.topic_options import (
    RepartitionOptions,
    SinkOptions,
    StreamOptions,
    TableOptions,
)


class NoOptions(Model):
    """Takes no options: write {}."""


class MapOptions(Model):
    key: Expr = "key"
    """Expression for the new key."""
    value: Expr = "value"
    """Expression for the new value."""


class Step(Model):
    """One verb, with an optional name and from. An expression is Python over key, value, timestamp
    and headers."""

    name: Name | None = None
    """A name by which later steps can read this one."""
    from_: Name | None = Field(None, alias="from")
    """The name of the step to read. The default is the step before this one."""

    stream: StreamOptions | None = None
    """Reads topics as a stream of independent records."""
    table: TableOptions | None = None
    """Reads a topic as a table, in which each record replaces the row of its key."""
    global_table: TableOptions | None = None
    """Reads a whole topic into every thread before processing starts, for joins by any key."""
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
    map_async: MapAsyncOptions | None = None
    """Replaces each value with the result of a call. Many are in flight, and results keep their order."""
    map_batch: MapBatchOptions | None = None
    """Replaces the values, a list at a time, as a model or numpy wants them."""
    peek: Expr | None = None
    """Evaluates the expression for its side effect, and passes the record on."""
    foreach: Expr | None = None
    """Evaluates the expression for its side effect, and ends the branch."""
    merge: list[Name] | None = Field(None, min_length=1, max_length=100)
    """Interleaves the named streams. A single name is merged with the step before."""
    repartition: RepartitionOptions | None = None
    """Spreads the records by key through an internal topic."""
    group_by: Expr | None = None
    """Groups records by the expression, for the aggregation that follows. `key` does not repartition."""
    window: WindowOptions | None = None
    """After groupBy: aggregates each window of each key on its own."""
    count: CountOptions | None = None
    """Counts the records of each group into a table."""
    reduce: ReduceOptions | None = None
    """Folds the values of each group into a table."""
    aggregate: AggregateOptions | None = None
    """Computes fields such as sum and avg for each group, or folds its values from an initial one."""
    join: JoinOptions | None = None
    """Joins with another stream, a table or a global table."""
    drop_duplicates: DropDuplicatesOptions | None = None
    """Keeps the first of the records that are the same, across partitions."""
    map_groups_with_state: GroupStateOptions | None = None
    """After groupBy: calls a function with each record and its key's state, for at most one result."""
    flat_map_groups_with_state: GroupStateOptions | None = None
    """After groupBy: calls a function with each record and its key's state, for any number of results."""
    process: ProcessOptions | None = None
    """Runs a processor, which has stores, timers and named children."""
    to_table: StoreOptions | None = None
    """Turns a stream into a table, in which each record replaces the row of its key."""
    to_stream: NoOptions | None = None
    """Turns a table into the stream of its updates."""
    to: SinkOptions | None = None
    """Writes a stream, or a table's updates, to a topic."""
    sink: ExternalSinkOptions | None = None
    """Writes a stream, or a table's updates, to PostgreSQL, to files or to your own class, exactly once."""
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
