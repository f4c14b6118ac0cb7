"""The accumulator of `fields`: an object with the state of each field under its name.

Count, min and max hold their result, and sum an exact sum; avg holds [sum, count]; first and last hold
[value, timestamp]. countDistinct holds its result too, and has its values elsewhere. minBy and maxBy, and min
and max of a table, hold a ranking of one.
"""

import math
from collections.abc import Callable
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
from headrace._verbs.kit.failures import StepError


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
    "count": "{s} {sign} 1",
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
_RESULTS: dict[str, Callable[[Any], Any]] = {
    "sum": sums.result,
    "avg": lambda state: sums.result(state[0]) / state[1] if state[1] else None,
    "first": lambda state: state[0],
    "last": lambda state: state[0],
    "ranking": best_value,
}


def compile_step(
    node: Aggregate, context: Context, members: Distinct | None, sign: str
) -> Callable[..., Any]:
    writer = FunctionWriter(context, ("acc", *RECORD))
    writer.line("if acc is None: acc = {}")
    entries = []
    for number, (name, field) in enumerate(node.fold.fields):
        state, label, kind = f"_hr_state_{number}", writer.bind(name), _stored_kind(node, field)
        writer.line(f"{state} = acc.get({label}, {writer.bind(_EMPTY.get(kind))})")
        with writer.blaming(node.step):
            if field.function is not None:
                keeps = context.isolates and kind not in _EMPTY
                copy = writer.bind(deep_copy) if keeps else ""
                writer.line(f"_hr_item = None if value is None else {copy}({writer.call(field.function)})")
            if kind == "ranking":
                ranking = ranking_for(node, context, members, name, 1, field.kind.startswith("max"))
                by = "_hr_item" if field.by is None else writer.call(field.by)
                change = writer.bind(getattr(ranking, "add" if sign == "+" else "subtract"))
                writer.line(f"if value is not None: {state} = {change}({state}, _hr_item, {by})")
            elif kind == "countDistinct":
                change = writer.bind(getattr(members, "is_new" if sign == "+" else "was_last"))
                changes = f"{change}({encode_key(name)!r}, _hr_item, timestamp)"
                writer.line(f"if _hr_item is not None and {changes}: {state} {sign}= 1")
            else:
                _write_plain_step(writer, field, state, sign)
        entries.append(f"{label}: {state}")
    writer.line(f"return {{{', '.join(entries)}}}")
    return writer.finish()


def _write_plain_step(writer: FunctionWriter, field: Field, state: str, sign: str) -> None:
    helpers = {name: writer.bind(helper) for name, helper in _HELPERS.items()}
    step = f"{state} = {_STEPS[field.kind].format(s=state, x='_hr_item', sign=sign, **helpers)}"
    not_nan = " and _hr_item == _hr_item" if field.kind in _WITHOUT_NAN else ""
    writer.line(step if field.function is None else f"if _hr_item is not None{not_nan}: {step}")


def _stored_kind(node: Aggregate, field: Field) -> str:
    is_ranking = field.by is not None or (node.retracts and field.kind in ("min", "max"))
    return "ranking" if is_ranking else field.kind


def merger(node: Aggregate) -> Callable[..., Any]:
    kinds = [(name, _stored_kind(node, field)) for name, field in node.fold.fields]

    def merge(acc: Any, _key: Any, other: Any, *_: Any) -> Any:
        if acc is None:
            return other
        try:
            return {name: _merge(kind, acc.get(name), other.get(name)) for name, kind in kinds}
        except Exception as error:
            raise StepError(node.step) from error

    return merge


def _merge(kind: str, one: Any, other: Any) -> Any:
    if one is None or other is None:
        return next((state for state in (one, other) if state is not None), _EMPTY.get(kind))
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
