"""The user's functions in a join."""

from collections.abc import Callable
from typing import Any

from headrace._api.user_code.functions import Function
from headrace._compile.graph.nodes import Join, Node
from headrace._serdes.records import Headers
from headrace._verbs.codegen import FunctionWriter, compile_function
from headrace._verbs.context import Context

Joiner = Callable[[Any, Any, Any, int, Headers], Any]
"""Takes the key, the left and right values, the timestamp and the headers."""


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
