"""A run of stateless steps, as one generated function."""

import ast
import functools
import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from headrace._api.user_code.expressions import Expression
from headrace._api.user_code.functions import Function
from headrace._compile.graph.nodes import Transform
from headrace._verbs.codegen import FunctionWriter
from headrace._verbs.context import Context, Forward
from headrace._verbs.fan_out import FanOut

log = logging.getLogger("headrace.print")

_FLAT = ("flat_map", "flat_map_values")
_STATEMENTS = {
    "filter": "_hr_keep = True if {} else False",
    "map_values": "value = {}",
    "select_key": "key = {}",
    "map": "key, value = {}",
    "peek": "{}",
    "flat_map_values": "_hr_items = {}",
    "flat_map": "_hr_items = {}",
}


def chain(transforms: Sequence[Transform], context: Context, forward: Forward) -> Forward:
    writer = FunctionWriter(context)
    for transform in transforms:
        if transform.function is None:
            writer.line(f"{writer.bind(_print)}({writer.bind(transform.step)}, key, value)")
            continue
        with writer.blaming(transform.step):
            function = _lazy(transform.function) if transform.kind in _FLAT else transform.function
            writer.line(_STATEMENTS[transform.kind].format(writer.call(function, transform.windowed)))
        if transform.kind in _FLAT:
            fan_out = FanOut(transform.step, context, pairs=transform.kind == "flat_map")
            writer.line(f"_hr_items = {writer.bind(fan_out.each)}(_hr_items)")
        if transform.kind == "filter":
            writer.open_block("if _hr_keep:")
        elif transform.kind == "flat_map":
            writer.open_block("for key, value in _hr_items:")
        elif transform.kind == "flat_map_values":
            writer.line(f"_hr_key_{transform.id} = key")
            writer.open_block("for value in _hr_items:")
            writer.line(f"key = _hr_key_{transform.id}")
    writer.line(f"{writer.bind(forward)}(key, value, timestamp, headers)")
    return writer.finish()


@functools.lru_cache(maxsize=2048)
def _lazy_expression(expression: Expression) -> Expression:
    tree = expression.tree
    if not isinstance(tree, ast.ListComp):
        return expression
    return replace(expression, source=ast.unparse(ast.GeneratorExp(tree.elt, tree.generators)))


def _lazy(function: Function) -> Function:
    """A list comprehension could fill the memory before its items were counted."""
    return _lazy_expression(function) if isinstance(function, Expression) else function


def _print(step: str, key: Any, value: Any) -> None:
    log.info("%s: %r, %r", step, key, value)
