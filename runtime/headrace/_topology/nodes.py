"""The nodes of a topology, as plain data."""

from dataclasses import dataclass
from typing import Literal

from headrace._topology.functions import Function

TransformKind = Literal[
    "filter", "map_values", "flat_map_values", "select_key", "map", "flat_map", "peek", "print"
]


@dataclass(frozen=True, kw_only=True)
class Node:
    id: int = -1
    step: str = ""
    """Names the user's step in messages and metrics."""
    parents: tuple[int, ...] = ()
    windowed: bool = False
    """Whether the keys that arrive are Windowed."""

    def functions(self) -> list[Function]:
        return [value for value in vars(self).values() if isinstance(value, Function)]


@dataclass(frozen=True, kw_only=True)
class Source(Node):
    topics: tuple[str, ...]
    key_serde: str | None
    value_serde: str | None


@dataclass(frozen=True, kw_only=True)
class Sink(Node):
    topic: str
    key_serde: str | None
    value_serde: str | None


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


@dataclass(frozen=True, kw_only=True)
class ToStream(Node):
    pass


@dataclass(frozen=True, kw_only=True)
class TableTransform(Node):
    kind: Literal["filter", "map_values"]
    function: Function


@dataclass(frozen=True, kw_only=True)
class Stateful(Node):
    store: str


@dataclass(frozen=True)
class Fold:
    """How a group's values become one result. With no functions it counts; with no init it reduces."""

    init: Function | None = None
    add: Function | None = None

    def functions(self) -> list[Function]:
        return [function for function in (self.init, self.add) if function is not None]


@dataclass(frozen=True, kw_only=True)
class Aggregate(Stateful):
    fold: Fold

    def functions(self) -> list[Function]:
        return self.fold.functions()
