"""The steps on a table that keep no state."""

from collections.abc import Callable
from typing import Any

from headrace._data.records import Headers
from headrace._processors.codegen import compile_function
from headrace._processors.context import Context, Forward, ForwardUpdate
from headrace._topology.analysis import needs_old_values
from headrace._topology.nodes import TableTransform


def to_stream(forward: Forward) -> ForwardUpdate:
    return lambda key, value, timestamp, headers, _old: forward(key, value, timestamp, headers)


def table_transform(node: TableTransform, context: Context, forward: ForwardUpdate) -> ForwardUpdate:
    apply = row_function(node, context)
    filters = node.kind == "filter"
    needs_old = filters or needs_old_values(context.plan, node)

    def update(key: Any, new: Any, timestamp: int, headers: Headers, old: Any) -> None:
        old = apply(key, old, timestamp, headers) if needs_old else None
        new = apply(key, new, timestamp, headers)
        # A row that never passed the filter needs no tombstone.
        if not (filters and new is None and old is None):
            forward(key, new, timestamp, headers, old)

    return update


def row_function(node: TableTransform, context: Context) -> Callable[[Any, Any, int, Headers], Any]:
    """What a row's value becomes below the step; None if there is no row."""
    function = compile_function(context, node.step, node.function, node.windowed)
    if node.kind == "filter":
        return lambda key, value, *rest: value if value is not None and function(key, value, *rest) else None
    return lambda key, value, *rest: None if value is None else function(key, value, *rest)
