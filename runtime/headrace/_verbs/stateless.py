"""The verbs that keep no state. A run of them becomes one generated function."""

import ast
import functools
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from headrace._api.user_code.expressions import Expression
from headrace._api.user_code.functions import Function
from headrace._compile.graph.nodes import Fused, Merge, Transform
from headrace._verbs.kit.codegen import FunctionWriter
from headrace._verbs.kit.context import Context, Forward
from headrace._verbs.kit.fan_out import FanOut
from headrace._verbs.kit.scope import Scope, as_stream
from headrace._verbs.kit.verb import NoOptions, Verb, build
from headrace.model.base import Expr, FieldExprs, Model, Name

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


class MapOptions(Model):
    key: Expr = "key"
    """Expression for the new key."""
    value: Expr = "value"
    """Expression for the new value."""


def _with_expression(method: str, reads: Callable[[Scope], Any]) -> Callable[[Scope, Any], Any]:
    return lambda scope, source: getattr(reads(scope), method)(scope.expression(source))


def _map(scope: Scope, options: MapOptions) -> Any:
    if scope.expression(options.key).source == "key" and not scope.window_variable:
        return scope.stream().map_values(scope.expression(options.value))
    return scope.stream().map(scope.combined("(%s, %s)", [options.key, options.value]))


def _select(scope: Scope, fields: dict[str, str]) -> Any:
    template = "{" + ", ".join(f"{name!r}: ".replace("%", "%%") + "%s" for name in fields) + "}"
    return scope.records().map_values(scope.combined(template, list(fields.values())))


def _merge(scope: Scope, names: list[str]) -> Any:
    inputs = [*([scope.upstream] if scope.upstream else []), *map(scope.look_up, names)]
    first, *others = map(as_stream, dict.fromkeys(inputs))
    return first.merge(*others)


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


VERBS = [
    Verb(
        "filter",
        Expr,
        _with_expression("filter", Scope.records),
        "Keeps the records for which the expression is true.",
    ),
    Verb(
        "mapValues",
        Expr,
        _with_expression("map_values", Scope.records),
        "Replaces each value with the expression's result.",
    ),
    Verb(
        "groupBy",
        Expr,
        _with_expression("group_by", Scope.records),
        "Groups records by the expression, for the aggregation that follows. `key` does not repartition.",
    ),
    Verb(
        "flatMapValues",
        Expr,
        _with_expression("flat_map_values", Scope.stream),
        "Makes one record, with the same key, of each item that the expression gives.",
    ),
    Verb(
        "selectKey",
        Expr,
        _with_expression("select_key", Scope.stream),
        "Replaces each key with the expression's result.",
    ),
    Verb(
        "flatMap",
        Expr,
        _with_expression("flat_map", Scope.stream),
        "Makes one record of each (key, value) pair that the expression gives.",
    ),
    Verb(
        "peek",
        Expr,
        _with_expression("peek", Scope.stream),
        "Evaluates the expression for its side effect, and passes the record on.",
    ),
    Verb(
        "foreach",
        Expr,
        _with_expression("foreach", Scope.stream),
        "Evaluates the expression for its side effect, and ends the branch.",
    ),
    Verb("map", MapOptions, _map, "Replaces each key and value."),
    Verb(
        "select",
        FieldExprs,
        _select,
        "Builds each value from the given fields, with one expression for each.",
    ),
    Verb(
        "merge",
        Annotated[list[Name], Field(min_length=1, max_length=100)],
        _merge,
        "Interleaves the named streams. A single name is merged with the step before.",
        names_all_inputs=lambda names: len(names) > 1,
    ),
    Verb(
        "print",
        NoOptions,
        lambda scope, _: scope.records().print(),
        "Writes each record to the log, and passes it on.",
    ),
]
build.register(Transform, lambda node, context, forward: chain([node], context, forward))
build.register(Fused, lambda node, context, forward: chain(node.transforms, context, forward))
build.register(Merge, lambda node, _, forward: [forward] * len(node.parents))
