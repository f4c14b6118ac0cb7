"""The nodes of a topology, as plain data. Durations are milliseconds."""

from dataclasses import dataclass
from typing import Literal

from headrace._api.folds import Fold
from headrace._api.processors import StoreSpec
from headrace._api.user_code.functions import Function
from headrace._api.windows import Watermark, Window
from headrace._serdes.serde_choices import SerdeChoice
from headrace.model.outside_options import FilesOptions, PostgresOptions
from headrace.model.stateful_options import JoinType, TimeoutType

TransformKind = Literal[
    "filter", "map_values", "flat_map_values", "select_key", "map", "flat_map", "peek", "print"
]


@dataclass(frozen=True, kw_only=True)
class Node:
    id: int = -1
    step: str = ""
    """Names the user's step in messages and metrics."""
    step_name: str | None = None
    """The name that the user gave the step, by which a processor can forward to it."""
    parents: tuple[int, ...] = ()
    windowed: bool = False
    """Whether the keys that arrive from the first parent are Windowed."""
    delay: int | None = None
    """The longest watermark delay above it, or None if it follows stream time."""
    automatic: bool = False
    """Whether the plan added it, to bring keys together, and no step asks for it."""

    @property
    def store_names(self) -> tuple[str, ...]:
        return ()

    @property
    def time_parents(self) -> tuple[int, ...]:
        """The parents whose records pass through it, and so move its time."""
        return self.parents

    def functions(self) -> list[Function]:
        return [value for value in vars(self).values() if isinstance(value, Function)]


@dataclass(frozen=True, kw_only=True)
class Reader(Node):
    topics: tuple[str, ...]
    key_serde: SerdeChoice | None
    value_serde: SerdeChoice | None
    timestamp: Function | None = None
    timestamp_unit: Literal["s", "ms", "us", "ns"] | None = None
    envelope: Literal["debezium", "connect"] | None = None


@dataclass(frozen=True, kw_only=True)
class Source(Reader):
    watermark: Watermark | None = None


@dataclass(frozen=True, kw_only=True)
class GlobalSource(Reader):
    """A table that every thread holds whole. It belongs to no sub-topology."""

    store: str


@dataclass(frozen=True, kw_only=True)
class Sink(Node):
    topic: str
    key_serde: SerdeChoice | None
    value_serde: SerdeChoice | None


@dataclass(frozen=True, kw_only=True)
class Transform(Node):
    """A stateless step on a stream."""

    kind: TransformKind
    function: Function | None = None


@dataclass(frozen=True, kw_only=True)
class Fused(Node):
    """A run of stateless steps that becomes one function."""

    transforms: tuple[Transform, ...]

    def functions(self) -> list[Function]:
        return [function for transform in self.transforms for function in transform.functions()]


@dataclass(frozen=True, kw_only=True)
class Merge(Node):
    pass


@dataclass(frozen=True, kw_only=True)
class Repartition(Node):
    """Ends one sub-topology and starts another."""

    name: str | None
    """The middle of its topic's name. The plan gives one where the user did not."""
    partitions: int | None = None
    keeps_null_keys: bool = False
    shareable: bool = False
    """Whether it only brings equal keys together, so that another step's would do as well."""
    relays: bool = False
    """Whether it only takes records to a call or a sink. Those with no key keep their partition."""
    keeps_partition: bool = False
    """Whether all of them do."""


@dataclass(frozen=True, kw_only=True)
class Call(Node):
    """mapAsync or mapBatch. In its own sub-topology, no step above it keeps state."""

    function: Function
    size: int | None
    """The most values in a list, or None if the function takes one record."""
    concurrency: int
    timeout: int
    retries: int
    unavailable_on: Function | None
    """Gives exception classes when it is called with no arguments."""
    open: Function | None
    close: Function | None
    of_table: bool
    """Whether null values are tombstones, which pass without a call."""


@dataclass(frozen=True, kw_only=True)
class Export(Node):
    """A sink outside Kafka. It is alone below a repartition of its own."""

    name: str
    target: PostgresOptions | FilesOptions | Function
    """A function gives the user's class or factory when it is called with no arguments."""
    of_table: bool


@dataclass(frozen=True, kw_only=True)
class ToStream(Node):
    rebuilt: bool = False
    """Whether the updates only become the same table again, elsewhere."""


@dataclass(frozen=True, kw_only=True)
class TableTransform(Node):
    kind: Literal["filter", "map_values"]
    function: Function


@dataclass(frozen=True, kw_only=True)
class Regroup(Node):
    """Turns a table's update into [value to add, value to take out] under each new key."""

    function: Function


@dataclass(frozen=True, kw_only=True)
class Stateful(Node):
    store: str
    late_topic: str | None = None

    @property
    def store_names(self) -> tuple[str, ...]:
        return (self.store,)


@dataclass(frozen=True, kw_only=True)
class ToTable(Stateful):
    pass


@dataclass(frozen=True, kw_only=True)
class Complete(Stateful):
    """A table that sends all its rows at each commit that changed one."""


@dataclass(frozen=True, kw_only=True)
class Aggregate(Stateful):
    fold: Fold
    window: Window | None = None
    final_only: bool = False
    retracts: bool = False
    """Whether it reads a Regroup."""

    def functions(self) -> list[Function]:
        return self.fold.functions()


@dataclass(frozen=True, kw_only=True)
class Join(Node):
    type: JoinType
    joiner: Function


@dataclass(frozen=True, kw_only=True)
class StreamTableJoin(Join):
    @property
    def time_parents(self) -> tuple[int, ...]:
        return self.parents[:1]


@dataclass(frozen=True, kw_only=True)
class GlobalJoin(Join):
    global_store: str
    foreign_key: Function | None


@dataclass(frozen=True, kw_only=True)
class StreamJoin(Join, Stateful):
    before: int
    after: int
    grace: int | None


@dataclass(frozen=True, kw_only=True)
class TableJoin(Join, Stateful):
    pass


@dataclass(frozen=True, kw_only=True)
class Subscribe(Node):
    """A foreign-key join's first part: left rows ask for the right rows that they name."""

    foreign_key: Function


@dataclass(frozen=True, kw_only=True)
class Subscriptions(Stateful):
    """Its second part, beside the right table: answers, and answers again when a row changes."""


@dataclass(frozen=True, kw_only=True)
class ForeignKeyJoin(Join, Stateful):
    """Its third part, beside the left table: joins each answer that is still wanted."""

    foreign_key: Function


@dataclass(frozen=True, kw_only=True)
class Identify(Node):
    """Makes (identity,) the key of each record, and [key, value] its value, for a Deduplicate."""

    function: Function


@dataclass(frozen=True, kw_only=True)
class Deduplicate(Stateful):
    within: int | None


@dataclass(frozen=True, kw_only=True)
class WithGroupState(Stateful):
    function: Function
    """Gives the user's function when it is called with no arguments."""
    flat: bool
    timeout: TimeoutType


@dataclass(frozen=True, kw_only=True)
class Process(Node):
    processor: Function
    """Gives the user's class or factory when it is called with no arguments."""
    stores: tuple[StoreSpec, ...]
    by_key: bool = False
    """Whether equal keys must reach one task. If not, it takes each partition as it is."""

    @property
    def store_names(self) -> tuple[str, ...]:
        return tuple(store.name for store in self.stores)
