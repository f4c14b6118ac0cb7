"""The accumulator of `fields`: an object with the state of each field under its name.

Count, min and max hold their result, and sum an exact sum; avg holds [sum, count]; first and last hold
[value, timestamp].
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from headrace._serdes.values import sums
from headrace._serdes.values.copying import deep_copy
from headrace._serdes.values.digits import decimal_of, text_of
from headrace._verbs.aggregation.node import Aggregate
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
_EMPTY: dict[str, Any] = {"count": 0, "sum": 0, "avg": [0, 0]}
_MERGES: dict[str, Callable[[Any, Any], Any]] = {
    "count": lambda a, b: a + b,
    "sum": sums.merge,
    "min": partial(_extreme, min),
    "max": partial(_extreme, max),
    "avg": lambda a, b: [sums.merge(a[0], b[0]), a[1] + b[1]],
    "first": lambda a, b: b if b[1] < a[1] else a,
    "last": lambda a, b: b if b[1] >= a[1] else a,
}
_RESULTS: dict[str, Callable[[Any], Any]] = {
    "sum": sums.result,
    "avg": lambda state: sums.result(state[0]) / state[1] if state[1] else None,
    "first": lambda state: state[0],
    "last": lambda state: state[0],
}


def compile_step(node: Aggregate, context: Context, sign: str) -> Callable[..., Any]:
    writer = FunctionWriter(context, ("acc", *RECORD))
    writer.line("if acc is None: acc = {}")
    entries = []
    helpers = {name: writer.bind(helper) for name, helper in _HELPERS.items()}
    with writer.blaming(node.step):
        for number, (name, field) in enumerate(node.fold.fields):
            state, label = f"_hr_state_{number}", writer.bind(name)
            writer.line(f"{state} = acc.get({label}, {_EMPTY.get(field.kind)})")
            step = f"{state} = {_STEPS[field.kind].format(s=state, x='_hr_item', sign=sign, **helpers)}"
            if field.function is None:
                writer.line(step)
            else:
                keeps = context.isolates and field.kind not in _EMPTY
                copy = writer.bind(deep_copy) if keeps else ""
                writer.line(f"_hr_item = None if value is None else {copy}({writer.call(field.function)})")
                not_nan = " and _hr_item == _hr_item" if field.kind in _WITHOUT_NAN else ""
                writer.line(f"if _hr_item is not None{not_nan}: {step}")
            entries.append(f"{label}: {state}")
    writer.line(f"return {{{', '.join(entries)}}}")
    return writer.finish()


def merger(node: Aggregate) -> Callable[..., Any]:
    def merge(acc: Any, _key: Any, other: Any, *_: Any) -> Any:
        if acc is None:
            return other
        try:
            return {name: _merge(f.kind, acc.get(name), other.get(name)) for name, f in node.fold.fields}
        except Exception as error:
            raise StepError(node.step) from error

    return merge


def _merge(kind: str, one: Any, other: Any) -> Any:
    if one is None or other is None:
        return next((state for state in (one, other) if state is not None), _EMPTY.get(kind))
    return _MERGES[kind](one, other)


def finisher(node: Aggregate) -> Callable[[Any], Any] | None:
    finishing = [(name, _RESULTS[field.kind]) for name, field in node.fold.fields if field.kind in _RESULTS]
    if not finishing:
        return None

    def finish(acc: Any) -> Any:
        shown = acc.copy()
        for name, result in finishing:
            if (state := acc.get(name)) is not None:
                shown[name] = result(state)
        return shown

    return finish
