"""The accumulator of `fields`: an object with the state of each field under its name.

Count, min and max hold their result, and sum an exact sum; avg holds [sum, count]; first and last hold
[value, timestamp]. countDistinct holds its result too, and has its values elsewhere. minBy and maxBy, and min
and max of a table, hold a ranking of one.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from headrace._api.folds import Field
from headrace._serdes.stored.keys import encode_key
from headrace._serdes.values import sums
from headrace._serdes.values.copying import deep_copy
from headrace._serdes.values.digits import decimal_of, text_of
from headrace._verbs.aggregation.members import Distinct
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.aggregation.rankings import EMPTY, best_value, merge_rankings, ranking_for
from headrace._verbs.kit.codegen import RECORD, FunctionWriter
from headrace._verbs.kit.context import Context


def _of_equals(choose: Callable[..., Any], one: Any, other: Any) -> Any:
    """Equal numbers may differ in their digits, and the choice must not depend on which came first."""
    if isinstance(one, float) or isinstance(other, float):
        return choose(one, other, key=_exactly)
    return one


def _exactly(number: Any) -> tuple[Any, str]:
    return (decimal_of(number), text_of(number)) if isinstance(number, float) else (number, "")


def _extreme(choose: Callable[..., Any], one: Any, other: Any) -> Any:
    if one != one or other != other:
        # Only an earlier release stored NaN, and the numbers that it stands for are lost.
        return math.nan
    return _of_equals(choose, one, other) if one == other else choose(one, other)


# How the state `s` takes in `x`, which is not None.
_STEPS = {
    "sum": "{s} {sign} {x} if {type}({x}) is {int} is {type}({s}) else {add}({s}, {x}, {sign}1)",
    "min": "{x} if {s} is None or {x} < {s} else {least}({s}, {x}) if {x} == {s} and {x} is not {s} else {s}",
    "max": "{x} if {s} is None or {x} > {s} else {most}({s}, {x}) if {x} == {s} and {x} is not {s} else {s}",
    "avg": "[{s}[0] {sign} {x} if {type}({x}) is {int} is {type}({s}[0]) else {add}({s}[0], {x}, {sign}1), "
    "{s}[1] {sign} 1]",
    "first": "[{x}, timestamp] if {s} is None or timestamp < {s}[1] else {s}",
    "last": "[{x}, timestamp] if {s} is None or timestamp >= {s}[1] else {s}",
}
_HELPERS = {
    "type": type,
    "int": int,
    "add": sums.add,
    "least": partial(_of_equals, min),
    "most": partial(_of_equals, max),
}
_WITHOUT_NAN = ("sum", "min", "max", "avg")
_EMPTY: dict[str, Any] = {"count": 0, "sum": 0, "avg": [0, 0], "countDistinct": 0, "ranking": EMPTY}
_MERGES: dict[str, Callable[[Any, Any], Any]] = {
    "count": lambda a, b: a + b,
    "sum": sums.merge,
    "min": partial(_extreme, min),
    "max": partial(_extreme, max),
    "avg": lambda a, b: [sums.merge(a[0], b[0]), a[1] + b[1]],
    "first": lambda a, b: b if b[1] < a[1] else a,
    "last": lambda a, b: b if b[1] >= a[1] else a,
    # Sessions then take away the values that they share.
    "countDistinct": lambda a, b: a + b,
    "ranking": partial(merge_rankings, 1),
}
# The same for two integers, which need no call.
_WHOLE_MERGES = {
    "count": "a + b",
    "sum": "a + b",
    "min": "b if b < a else a",
    "max": "b if b > a else a",
    "countDistinct": "a + b",
}
_RESULTS: dict[str, Callable[[Any], Any]] = {
    "sum": sums.result,
    "avg": lambda state: sums.result(state[0]) / state[1] if state[1] else None,
    "first": lambda state: state[0],
    "last": lambda state: state[0],
    "ranking": best_value,
}


def compile_step(
    node: Aggregate, context: Context, members: Distinct | None, sign: str, in_place: bool = False
) -> Callable[..., Any]:
    """A step `in_place` takes only accumulators that it made itself, and that nothing else holds."""
    writer = FunctionWriter(context, ("acc", *RECORD))
    empty = writer.bind(_empty(node))
    writer.line(f"if acc is None: acc = {empty}.copy()")
    if not in_place:
        # A stored row may have the fields of an earlier topology.
        has_others = f"{writer.bind(len)}(acc := {empty} | acc) > {len(node.fold.fields)}"
        writer.line(f"elif {has_others}: acc = {writer.bind(_only)}(acc, {empty})")
    with writer.blaming(node.step):
        for name, field in node.fold.fields:
            writer.line(_field_step(writer, node, context, members, name, field, sign))
    writer.line("return acc")
    return writer.finish()


def _field_step(
    writer: FunctionWriter,
    node: Aggregate,
    context: Context,
    members: Distinct | None,
    name: str,
    field: Field,
    sign: str,
) -> str:
    state, kind = f"acc[{writer.bind(name)}]", _stored_kind(node, field)
    if field.function is None:
        return f"{state} {sign}= 1"
    item = writer.call(field.function)
    if kind == "ranking":
        ranking = ranking_for(node, context, members, name, 1, field.kind.startswith("max"))
        by = "_hr_item" if field.by is None else writer.call(field.by)
        change = writer.bind(getattr(ranking, "add" if sign == "+" else "subtract"))
        return f"if value is not None: {state} = {change}({state}, (_hr_item := {item}), {by})"
    counts = f"value is not None and (_hr_item := {item}) is not None"
    if kind == "countDistinct":
        change = writer.bind(getattr(members, "is_new" if sign == "+" else "was_last"))
        return f"if {counts} and {change}({encode_key(name)!r}, _hr_item, timestamp): {state} {sign}= 1"
    if kind == "count":
        return f"if {counts}: {state} {sign}= 1"
    if kind in _WITHOUT_NAN:
        counts += " and _hr_item == _hr_item"
    helpers = {name: writer.bind(helper) for name, helper in _HELPERS.items()}
    keeps = context.isolates and kind not in _EMPTY
    kept = f"_hr_item = {writer.bind(deep_copy)}(_hr_item); " if keeps else ""
    step = _STEPS[kind].format(s="_hr_state", x="_hr_item", sign=sign, **helpers)
    return f"if {counts}: {kept}_hr_state = {state}; {state} = {step}"


def _empty(node: Aggregate) -> dict[str, Any]:
    return {name: _EMPTY.get(_stored_kind(node, field)) for name, field in node.fold.fields}


def _only(acc: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: acc[name] for name in names}


def _stored_kind(node: Aggregate, field: Field) -> str:
    is_ranking = field.by is not None or (node.retracts and field.kind in ("min", "max"))
    return "ranking" if is_ranking else field.kind


def compile_merge(node: Aggregate, context: Context) -> Callable[..., Any]:
    writer = FunctionWriter(context, ("acc", "key", "other", "timestamp", "headers"))
    empty, kind_of, whole = writer.bind(_empty(node)), writer.bind(type), writer.bind(int)
    writer.line("if acc is None: return other")
    writer.line(f"if not acc and other.keys() == {empty}.keys(): return {empty} | other")
    entries = []
    for name, field in node.fold.fields:
        label, kind = writer.bind(name), _stored_kind(node, field)
        one, other, merge = f"acc.get({label})", f"other.get({label})", writer.bind(partial(_merge, kind))
        if kind in _WHOLE_MERGES:
            are_whole = f"{kind_of}(a := {one}) is {kind_of}(b := {other}) is {whole}"
            entries.append(f"{label}: ({_WHOLE_MERGES[kind]}) if {are_whole} else {merge}(a, b)")
        else:
            entries.append(f"{label}: {merge}({one}, {other})")
    with writer.blaming(node.step):
        writer.line(f"return {{{', '.join(entries)}}}")
    return writer.finish()


def _merge(kind: str, one: Any, other: Any) -> Any:
    if one is None or other is None:
        return one if one is not None else other if other is not None else _EMPTY.get(kind)
    return _MERGES[kind](one, other)


def finisher(node: Aggregate) -> Callable[[Any], Any] | None:
    kinds = [(name, _stored_kind(node, field)) for name, field in node.fold.fields]
    finishing = [(name, _RESULTS[kind]) for name, kind in kinds if kind in _RESULTS]
    if not finishing:
        return None

    def finish(acc: Any) -> Any:
        shown = acc.copy()
        for name, result in finishing:
            if (state := acc.get(name)) is not None:
                shown[name] = result(state)
        return shown

    return finish
