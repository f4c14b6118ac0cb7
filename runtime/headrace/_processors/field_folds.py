"""The accumulator of `fields`: an object with the state of each field under its name.

Count, sum, min and max hold their result; avg holds [total, count]; first and last [value, timestamp].
"""

from collections.abc import Callable
from typing import Any

from headrace._data.copying import deep_copy
from headrace._processors.codegen import RECORD, FunctionWriter
from headrace._processors.context import Context
from headrace._processors.failures import StepError
from headrace._topology.nodes import Aggregate

# How the state `s` takes in `x`, which is not None.
_STEPS = {
    "count": "{s} {sign} 1",
    "sum": "{s} {sign} {x}",
    "min": "{x} if {s} is None or {x} < {s} else {s}",
    "max": "{x} if {s} is None or {x} > {s} else {s}",
    "avg": "[{s}[0] {sign} {x}, {s}[1] {sign} 1]",
    "first": "[{x}, timestamp] if {s} is None or timestamp < {s}[1] else {s}",
    "last": "[{x}, timestamp] if {s} is None or timestamp >= {s}[1] else {s}",
}
_EMPTY: dict[str, Any] = {"count": 0, "sum": 0, "avg": [0, 0]}
_MERGES: dict[str, Callable[[Any, Any], Any]] = {
    "count": lambda a, b: a + b,
    "sum": lambda a, b: a + b,
    "min": min,
    "max": max,
    "avg": lambda a, b: [a[0] + b[0], a[1] + b[1]],
    "first": lambda a, b: b if b[1] < a[1] else a,
    "last": lambda a, b: b if b[1] >= a[1] else a,
}
_RESULTS: dict[str, Callable[[Any], Any]] = {
    "avg": lambda state: state[0] / state[1] if state[1] else None,
    "first": lambda state: state[0],
    "last": lambda state: state[0],
}


def compile_step(node: Aggregate, context: Context, sign: str) -> Callable[..., Any]:
    writer = FunctionWriter(context, ("acc", *RECORD))
    writer.line("if acc is None: acc = {}")
    entries = []
    with writer.blaming(node.step):
        for number, (name, field) in enumerate(node.fold.fields):
            state, label = f"_hr_state_{number}", writer.bind(name)
            writer.line(f"{state} = acc.get({label}, {_EMPTY.get(field.kind)})")
            step = f"{state} = {_STEPS[field.kind].format(s=state, x='_hr_item', sign=sign)}"
            if field.function is None:
                writer.line(step)
            else:
                keeps = context.isolates and field.kind not in _EMPTY
                copy = writer.bind(deep_copy) if keeps else ""
                writer.line(f"_hr_item = None if value is None else {copy}({writer.call(field.function)})")
                writer.line(f"if _hr_item is not None: {step}")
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
        return acc | {name: result(acc[name]) for name, result in finishing if acc.get(name) is not None}

    return finish
