"""The verbs that keep no state. A run of them becomes one generated function."""

import ast
import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from headrace._api.user_code.expressions import Expression
from headrace._api.user_code.functions import Function
from headrace._compile.graph.nodes import Merge, Transform
from headrace._serdes.records import Headers, headers_from_text
from headrace._serdes.serdes import KEY_SERDES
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
    headers: Expr | None = None
    """Expression for a mapping that replaces the headers. To add one, write {**headers, 'name': ...}."""


def _with_expression(method: str, reads: Callable[[Scope], Any]) -> Callable[[Scope, Any], Any]:
    return lambda scope, source: getattr(reads(scope), method)(scope.expression(source))


def _map(scope: Scope, options: MapOptions) -> Any:
    headers = scope.expression(options.headers)
    keeps_key = scope.expression(options.key).source == "key" and not scope.window_variable
    value, pair = scope.expression(options.value), scope.combined("(%s, %s)", [options.key, options.value])
    if scope.is_global and headers is None:
        return scope.upstream.map_values(value) if keeps_key else scope.upstream.map(pair)
    if scope.is_global:
        raise ValueError("the rows of a global table have no headers")
    if keeps_key:
        return scope.stream()._transform("map_values", value, headers)
    return scope.stream().map(pair, headers=headers)


def _select(scope: Scope, fields: dict[str, str]) -> Any:
    template = "{" + ", ".join(f"{name!r}: ".replace("%", "%%") + "%s" for name in fields) + "}"
    return scope.rows().map_values(scope.combined(template, list(fields.values())))


def _merge(scope: Scope, names: list[str]) -> Any:
    inputs = [*([scope.upstream] if scope.upstream else []), *map(scope.look_up, names)]
    first, *others = map(as_stream, dict.fromkeys(inputs))
    return first.merge(*others)


def chain(transforms: Sequence[Transform], context: Context, forward: Forward, below: str | None) -> Forward:
    """`below` is the step whose time `forward` takes."""
    sets_headers = any(each.headers for each in transforms)

    def write(writer: FunctionWriter) -> None:
        for transform in transforms:
            writer.step = transform.step
            _write(transform, writer, context, sets_headers)
            if transform.id in context.plan.steps.exits:
                writer.line(f"{writer.bind(next)}({writer.bind(context.plan.meters.sent[transform.id])})")
        writer.step = below
        writer.hand_on(forward)

    writer = FunctionWriter(context, is_wired=True)
    if not (sets_headers or any(each.kind in _FLAT for each in transforms)):
        return writer.finish_inlinable(write)
    # It has variables that the steps above would share.
    write(writer)
    return writer.finish()


def _write(transform: Transform, writer: FunctionWriter, context: Context, sets_headers: bool) -> None:
    if transform.function is None:
        writer.line(f"{writer.bind(_print)}({writer.bind(transform.step)}, key, value)")
        return
    with writer.blaming(transform.step):
        function = _lazy(transform.function) if transform.kind in _FLAT else transform.function
        # Each of a map's functions sees the record as it came.
        if transform.headers is not None:
            given = writer.call(transform.headers, transform.windowed)
            writer.line(f"_hr_headers = {writer.bind(_as_headers)}({given})")
        writer.line(_STATEMENTS[transform.kind].format(writer.call(function, transform.windowed)))
    if transform.headers is not None:
        writer.line("headers = _hr_headers")
    if transform.kind in _FLAT:
        fan_out = FanOut(transform.step, context, pairs=transform.kind == "flat_map")
        writer.line(f"_hr_items = {writer.bind(fan_out.each)}(_hr_items)")
        # The steps below change these variables, and the next item must not see that.
        shared = ["key"] if transform.kind == "flat_map_values" else []
        shared += ["headers"] if sets_headers else []
        for name in shared:
            writer.line(f"_hr_{name}_{transform.id} = {name}")
        writer.open_block(f"for {'value' if 'key' in shared else 'key, value'} in _hr_items:")
        for name in shared:
            writer.line(f"{name} = _hr_{name}_{transform.id}")
    elif transform.kind == "filter":
        writer.open_block("if _hr_keep:")


@functools.lru_cache(maxsize=2048)
def _lazy_expression(expression: Expression) -> Expression:
    tree = expression.tree
    if not isinstance(tree, ast.ListComp):
        return expression
    return replace(expression, source=ast.unparse(ast.GeneratorExp(tree.elt, tree.generators)))


def _lazy(function: Function) -> Function:
    """A list comprehension could fill the memory before its items were counted."""
    return _lazy_expression(function) if isinstance(function, Expression) else function


def _as_headers(given: object) -> Headers:
    if not isinstance(given, Mapping):
        raise TypeError(f"headers must be a mapping of names to values, not {given!r:.60}")
    return headers_from_text(
        {_header_name(name): _header_value(name, value) for name, value in given.items()}
    )


def _header_name(name: object) -> str:
    if not isinstance(name, str) or not name.isprintable():
        raise ValueError(f"a header's name must be printable text, not {name!r:.60}")
    return name


def _header_value(name: str, value: object) -> str | bytes | None:
    if isinstance(value, int | float):
        return KEY_SERDES["json"].encode(value)
    if not isinstance(value, str | bytes | None):
        raise TypeError(f"the header {name!r} must be text, bytes, a number or None, not {value!r:.60}")
    return value


def _print(step: str, key: Any, value: Any) -> None:
    log.info("%s: %r, %r", step, key, value)


VERBS = [
    Verb(
        "filter",
        Expr,
        _with_expression("filter", Scope.rows),
        "Keeps the records for which the expression is true.",
    ),
    Verb(
        "mapValues",
        Expr,
        _with_expression("map_values", Scope.rows),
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
        _with_expression("select_key", Scope.rekeyable),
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
    Verb("map", MapOptions, _map, "Replaces each key, value or headers."),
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
build.register(Merge, lambda node, _, forward: [forward] * len(node.parents))
