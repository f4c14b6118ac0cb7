"""Turns an aggregation's functions into calls on an accumulator, which is None for a new group."""

from collections.abc import Callable
from typing import Any

from headrace._data.copying import deep_copy
from headrace._data.records import Headers
from headrace._processors.codegen import RECORD, FunctionWriter
from headrace._processors.context import Context
from headrace._topology.analysis import needs_old_values
from headrace._topology.nodes import Aggregate

Add = Callable[[Any, Any, Any, int, Headers], Any]


def compile_add(node: Aggregate, context: Context) -> Add:
    fold = node.fold
    if fold.add is None:
        return lambda acc, _key, _value, _timestamp, _headers: 1 if acc is None else acc + 1
    writer = FunctionWriter(context, ("acc", *RECORD))
    copy = writer.bind(deep_copy)
    with writer.blaming(node.step):
        writer.line(f"if acc is None: return {f'{copy}(value)' if context.isolates else 'value'}")
        # The old accumulator must survive a change in place if it may be put back or retracted.
        if fold.add.may_mutate and (context.journal is not None or needs_old_values(context.plan, node)):
            writer.line(f"acc = {copy}(acc)")
        writer.line(f"return {writer.call(fold.add)}")
    return writer.finish()
