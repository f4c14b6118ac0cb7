"""What every node of a topology tells the planner, and the nodes that the planner itself makes or moves.

Any other node is in its verb's module. Nodes are plain data, and their durations are milliseconds.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

from headrace._api.upgrades import Shape
from headrace._api.user_code.functions import Function
from headrace._api.windows import Watermark
from headrace._serdes.serde_choices import SerdeChoice
from headrace.model.signatures import Traits
from headrace.model.sink_options import FilesOptions, PostgresOptions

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

    shown_as: ClassVar[str | None] = None
    """What `explain` says of a node with no store, whose step has several."""
    cargo: ClassVar[str | None] = None
    """Names what it sends, under keys of its own making, if those are not users' records."""
    carries_records: ClassVar[bool] = False
    """Whether what leaves it has a key and a value exactly as they came."""
    counted_events: ClassVar[tuple[str, ...]] = ()
    """The kinds that it adds to `Context.counts`, beside errors, so that their metrics start at 0."""
    looks_up: ClassVar[bool] = False
    """Whether the records of its first parent read the rows of the others, which are tables."""
    joins_tables: ClassVar[bool] = False
    """Whether it reads the store of a parent table, and also takes that table's updates."""
    round_trip: ClassVar[Literal["asks", "answers", "joins"] | None] = None
    """Its part in a join that sends requests to another task, and gets the answers back."""
    reads_old_values: ClassVar[bool] = False
    """Whether it reads the value that an update of its parent table replaces."""
    holds_updates: ClassVar[bool] = False
    """Whether it gives the rows of its parent table, some time after they change. It counts that time by
    each update and by its inputs, and does not wait for the results of the steps above."""
    replaces_rows: ClassVar[bool] = False
    """Whether a record takes the place of its key's row."""
    folds: ClassVar[bool] = False
    """Whether it makes a table of groups, so that no record passes through as it came."""
    passes_by: ClassVar[bool] = False
    """Whether it works on a record in any partition, and leaves its key alone."""
    runs_a_processor: ClassVar[bool] = False
    """Whether a user's class may forward any key, to any child, and keep any key in its stores."""

    @property
    def store_names(self) -> tuple[str, ...]:
        return ()

    @property
    def claims(self) -> Mapping[str, object]:
        """The names that it takes. Two steps may take the same only with equal values other than None."""
        return dict.fromkeys(self.store_names)

    @property
    def shapes(self) -> Mapping[str, Shape]:
        """By store, for those whose values have a version above 1."""
        return {}

    @property
    def global_stores(self) -> tuple[str, ...]:
        """Those that it reads."""
        return ()

    @property
    def time_parents(self) -> tuple[int, ...]:
        """The parents whose records pass through it, and so move its time."""
        return self.parents[:1] if self.looks_up else self.parents

    @property
    def follows_time(self) -> bool:
        """Whether anything in it closes, expires or fires as event time passes."""
        return False

    @property
    def sees_order(self) -> bool:
        """Whether its final result can tell in which order the records of different tasks came."""
        return self.follows_time or self.looks_up

    @property
    def needs_keys_together(self) -> bool | None:
        """Whether equal keys must reach one task. None leaves that to the steps below."""
        return True if self.store_names or self.looks_up else None

    @property
    def combines(self) -> bool:
        """Whether the tasks above a repartition can do a part of its work, with the same result."""
        return False

    @property
    def gives_only_final_results(self) -> bool:
        """Whether the steps below hear nothing of a row until its last change."""
        return False

    @property
    def keeps_values(self) -> bool:
        """If not, only its own functions see a value, and the fields that they ignore need no decoding."""
        return True

    @property
    def takes_rows_back(self) -> bool:
        """Whether it takes a row's old value out of its own state, when the table above it changes."""
        return False

    @property
    def keeps_rows_whole(self) -> bool:
        """Whether it then has to find that very value."""
        return False

    def store_traits(self, store: str) -> Traits:
        """All that decides how the store's bytes are read. An edit that changes one is refused."""
        raise NotImplementedError

    @property
    def key_traits(self) -> Traits:
        return {"keys": "windowed" if self.windowed else "plain"}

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
    pattern: str | None = None
    """While no topic is known to match it, `topics` has its stand-in."""

    @property
    def is_unmatched(self) -> bool:
        return self.pattern is not None and self.topics == (stand_in(self.pattern),)

    def matches(self, topic: str) -> bool:
        return self.pattern is not None and re.fullmatch(self.pattern, topic) is not None


@dataclass(frozen=True, kw_only=True)
class Source(Reader):
    watermark: Watermark | None = None


@dataclass(frozen=True, kw_only=True)
class GlobalSource(Reader):
    """A table that every thread holds whole. It belongs to no sub-topology."""

    store: str
    steps: tuple["Transform", ...] = ()
    """What each record goes through before it is stored."""

    @property
    def claims(self) -> Mapping[str, object]:
        return {self.store: None}

    @property
    def rekeys(self) -> bool:
        return any(step.kind in ("select_key", "map") for step in self.steps)

    def functions(self) -> list[Function]:
        return [*super().functions(), *(function for step in self.steps for function in step.functions())]


@dataclass(frozen=True, kw_only=True)
class Writer(Node):
    key_serde: SerdeChoice | None
    value_serde: SerdeChoice | None


@dataclass(frozen=True, kw_only=True)
class Sink(Writer):
    topic: str


@dataclass(frozen=True, kw_only=True)
class Transform(Node):
    """A stateless step on a stream."""

    kind: TransformKind
    function: Function | None = None
    headers: Function | None = None
    """Gives the new headers of a map."""

    passes_by = True


@dataclass(frozen=True, kw_only=True)
class Fused(Node):
    """A run of stateless steps that becomes one function."""

    transforms: tuple[Transform, ...]

    passes_by = True

    def functions(self) -> list[Function]:
        return [function for transform in self.transforms for function in transform.functions()]


@dataclass(frozen=True, kw_only=True)
class Merge(Node):
    carries_records = True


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
    by_write_time: bool = False
    """Whether its senders' records are merged by their Kafka timestamps, and not by event time."""

    carries_records = True
    counted_events = ("dropped",)

    @property
    def needs_keys_together(self) -> bool:
        return False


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

    @property
    def claims(self) -> Mapping[str, object]:
        return {self.name: None}


@dataclass(frozen=True, kw_only=True)
class ToStream(Node):
    rebuilt: bool = False
    """Whether the updates only become the same table again, elsewhere."""

    shown_as = "the table's updates"
    carries_records = True


@dataclass(frozen=True, kw_only=True)
class TableTransform(Node):
    kind: Literal["filter", "map_values"]
    function: Function


@dataclass(frozen=True, kw_only=True)
class Stateful(Node):
    store: str
    late_topic: str | None = None
    ttl: int | None = None
    """For a table: how long after its last change a row goes."""
    history: int | None = None
    """For a table: how long the earlier versions of its rows are kept."""
    shape: Shape | None = None

    stored_as: ClassVar[str]
    """Names the kind of step in its store's signature, which is a stored format."""
    counted_events: ClassVar[tuple[str, ...]] = ("dropped", "late")

    @property
    def store_names(self) -> tuple[str, ...]:
        return (self.store,)

    @property
    def shapes(self) -> Mapping[str, Shape]:
        return {self.store: self.shape} if self.shape else {}

    @property
    def stores_its_input(self) -> bool:
        """Whether the value of a record that it takes may become a stored value as it is."""
        return False

    @property
    def follows_time(self) -> bool:
        # A copy's rows go only with the tombstones that its table sends.
        return self.history is not None or (self.ttl is not None and not self.automatic)

    def store_traits(self, store: str) -> Traits:
        return {"step": self.stored_as, **self.row_traits, **self.key_traits}

    @property
    def row_traits(self) -> Traits:
        """Those of its options that decide how its rows are read."""
        return {}


@dataclass(frozen=True, kw_only=True)
class ToTable(Stateful):
    stored_as = "table"
    carries_records = replaces_rows = stores_its_input = True

    @property
    def sees_order(self) -> bool:
        return True


def stand_in(pattern: str) -> str:
    """No topic can have this name."""
    return f"/{pattern}/"
