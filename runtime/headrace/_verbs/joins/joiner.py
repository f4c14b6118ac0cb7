"""What all joins share: the node, and the user's functions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from headrace._api.user_code.functions import Function
from headrace._compile.graph.nodes import Node, Stateful
from headrace._serdes.records import Headers
from headrace._verbs.kit.codegen import FunctionWriter, compile_function
from headrace._verbs.kit.context import Context
from headrace.model.signatures import Traits

JoinType = Literal["inner", "left", "outer"]


Joiner = Callable[[Any, Any, Any, int, Headers], Any]
"""Takes the key, the left and right values, the timestamp and the headers."""


@dataclass(frozen=True, kw_only=True)
class Join(Node):
    type: JoinType
    joiner: Function


@dataclass(frozen=True, kw_only=True)
class StoredJoin(Join, Stateful):
    @property
    def row_traits(self) -> Traits:
        return {"joinType": self.type}


@dataclass(frozen=True, kw_only=True)
class StreamsJoin(StoredJoin):
    """Any join of two streams."""

    grace: int | None
    stamps_end: bool
    """Whether a result has the last time at which its left record could match, not its records' latest."""

    @property
    def follows_time(self) -> bool:
        return self.grace is not None or self.type != "inner"


def compile_joiner(node: Join, context: Context) -> Joiner:
    parameters = ("key", "left", "right", "timestamp", "headers")
    return compile_function(context, node.step, node.joiner, node.windowed, parameters)


def compile_foreign_key(node: Node, function: Function, context: Context) -> Callable[..., Any]:
    """A function of a left record that gives the right row's key. A tombstone names no row."""
    writer = FunctionWriter(context)
    writer.line("left = value")
    with writer.blaming(node.step):
        writer.line(f"return None if value is None else {writer.call(function, node.windowed)}")
    return writer.finish()
