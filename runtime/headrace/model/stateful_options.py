"""The options of the verbs that keep state."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from headrace.model.base import Duration, Expr, FieldExprs, Model, Name, TopicName

WindowType = Literal["tumbling", "hopping", "sliding", "session", "count"]
OutputMode = Literal["update", "append", "complete"]
JoinType = Literal["inner", "left", "outer"]
TimeoutType = Literal["none", "processingTime", "eventTime"]
StoreType = Literal["keyValue", "window", "session"]

# The window's type decides which is meant, so the builder checks it.
DurationOrCount = Annotated[
    Any, WithJsonSchema({"$comment": "duration or integer", "x-kubernetes-int-or-string": True})
]


class WindowOptions(Model):
    type: WindowType
    """The kind of window."""
    size: DurationOrCount = None
    """A duration, or a number of records for a count window. A session has none."""
    advance: DurationOrCount = None
    """How far apart hopping windows, or overlapping count windows, start."""
    gap: Duration | None = None
    """The inactivity that ends a session."""
    grace: Duration | None = None
    """How long a window stays open after its end. With no grace and no watermark it never closes."""
    late_topic: TopicName | None = None
    """The topic that takes records whose windows have all closed."""


class StoreOptions(Model):
    store: Name
    """The name of the step's state. Internal topics are named after it, so keep it when you edit."""


class CountOptions(StoreOptions):
    output_mode: OutputMode = "update"
    """update writes each changed row; append writes a window once, when it closes; complete writes
    every row at each commit that changed one."""


class ReduceOptions(CountOptions):
    add: Expr
    """Expression that folds value into acc. A key's first value becomes acc as it is."""
    subtract: Expr | None = None
    """For a regrouped table: expression that takes a row's old value out of acc."""


class AggregateOptions(CountOptions):
    fields: FieldExprs | None = None
    """The result's fields, each one of count(), count(EXPR), sum, min, max, avg, first or last(EXPR)."""
    init: Expr | None = None
    """In place of fields: expression for a new group's acc."""
    add: Expr | None = None
    """Expression that folds value into acc."""
    subtract: Expr | None = None
    """For a regrouped table: expression that takes a row's old value out of acc."""
    merge: Expr | None = None
    """For session windows: expression that combines acc with other, the result of a later session."""


class JoinOptions(Model):
    with_: Name = Field(alias="with")
    """The name of the stream, table or global table on the right."""
    type: JoinType = "inner"
    """Which sides give a result even when the other has no match."""
    value: Expr = "{'left': left, 'right': right}"
    """Expression over left and right for the result. A side with no match is None."""
    store: Name | None = None
    """The name of the join's state. A join of a stream with a table needs none."""
    before: Duration | None = None
    """For two streams: how much earlier than the left record the right one may be."""
    after: Duration | None = None
    """For two streams: how much later than the left record the right one may be."""
    grace: Duration | None = None
    """For two streams: how long to wait for records that are out of order."""
    late_topic: TopicName | None = None
    """For two streams: the topic that takes records whose window has closed."""
    foreign_key: Expr | None = None
    """For two tables, or a global table: expression over the left value for the right row's key."""


class DropDuplicatesOptions(StoreOptions):
    by: Expr = "key"
    """Expression for what makes two records the same."""
    within: Duration | None = None
    """How close in event time a duplicate is to the record that was kept. The default is the
    watermark's delay, and with no watermark, for ever."""
    late_topic: TopicName | None = None
    """The topic that takes records that are behind the watermark."""


class GroupStateOptions(StoreOptions):
    function: Expr
    """A function of (key, values, state), usually a name in spec.code."""
    timeout: TimeoutType = "none"
    """The clock of the timeouts that the function sets. eventTime needs a watermark."""
    output_mode: Literal["update", "append"] = "update"
    """Whether results replace earlier ones of their key. Every result is written in both modes."""
    late_topic: TopicName | None = None
    """With eventTime: the topic that takes records that are behind the watermark."""


class UserStoreOptions(Model):
    name: Name
    """The store's name. Processors that name the same store share it."""
    type: StoreType = "keyValue"
    """The kind of store."""
    retention: Duration | None = None
    """For a window or session store: how long rows are kept, in event time. The default is for ever."""


def _expand_store_name(store: Any) -> Any:
    return {"name": store} if isinstance(store, str) else store


class ProcessOptions(Model):
    processor: Expr
    """A subclass of headrace.Processor, or a function that makes one, usually a name in spec.code."""
    stores: list[
        Annotated[
            UserStoreOptions,
            BeforeValidator(_expand_store_name),
            WithJsonSchema({"$comment": "name or mapping", "x-kubernetes-preserve-unknown-fields": True}),
        ]
    ] = Field([], max_length=100)
    """Its stores: each a name, or {name, type: keyValue, window or session, retention}."""
