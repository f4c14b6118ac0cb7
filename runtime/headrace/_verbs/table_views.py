"""The steps on a table that keep no state, and looking a row up through them."""

from collections.abc import Callable
from typing import Any

from headrace._compile.graph.nodes import Aggregate, Node, Regroup, Stateful, TableTransform
from headrace._compile.graph.old_values import is_looked_up, view_reads_metadata
from headrace._compile.plan.analysis import needs_old_values
from headrace._serdes.identity.equality import same_key
from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import encode_key
from headrace._state.store import Store
from headrace._verbs.codegen import compile_function
from headrace._verbs.context import Context, Forward, ForwardUpdate
from headrace._verbs.folds import result_function
from headrace._verbs.respelling import stored_spelling

Lookup = Callable[[Any], tuple[Any, int]]
"""Gives the value and timestamp of a key's row; None and 0 if it has none."""

_NO_ROW = (None, 0)


def to_stream(forward: Forward) -> ForwardUpdate:
    return lambda key, value, timestamp, headers, _old: forward(key, value, timestamp, headers)


def table_transform(node: TableTransform, context: Context, forward: ForwardUpdate) -> ForwardUpdate:
    apply = _row_function(node, context)
    graph = context.plan.graph
    unsure = view_reads_metadata(graph, node) or (context.cached and is_looked_up(graph, node))
    filters = node.kind == "filter" and not unsure
    needs_old = filters or needs_old_values(context.plan, node)

    def update(key: Any, new: Any, timestamp: int, headers: Headers, old: Any) -> None:
        old = apply(key, old, timestamp, headers) if needs_old else None
        new = apply(key, new, timestamp, headers)
        # A row that never passed the filter needs no tombstone.
        if not (filters and new is None and old is None):
            forward(key, new, timestamp, headers, old)

    return update


def regroup(node: Regroup, context: Context, forward: Forward) -> ForwardUpdate:
    group_of = compile_function(context, node.step, node.function, node.windowed)
    below = context.plan.graph.descendants(node, through=lambda other: not other.store_names)
    # In such a store, each spelling may be a group of its own.
    is_old = any(context.plan.placement.old_stores.intersection(other.store_names) for other in below)

    def same_group(one: Any, other: Any) -> bool:
        return encode_key(one) == encode_key(other) or (not is_old and same_key(one, other))

    def update(key: Any, new: Any, timestamp: int, headers: Headers, old: Any) -> None:
        old_group, new_group = (
            None if v is None else group_of(key, v, timestamp, headers) for v in (old, new)
        )
        # Within one group, both halves travel together, so that no half-done result is seen.
        if old_group is not None and same_group(old_group, new_group):
            return forward(new_group, [new, old], timestamp, headers)
        if old_group is not None:
            forward(old_group, [None, old], timestamp, headers)
        return None if new_group is None else forward(new_group, [new, None], timestamp, headers)

    return update


def lookup_for(table: Node, context: Context) -> Lookup:
    if isinstance(table, Stateful):
        finish = result_function(table) if isinstance(table, Aggregate) else None
        return store_lookup(context.stores[table.store], context, finish)
    assert isinstance(table, TableTransform)
    below, apply = lookup_for(context.plan.graph[table.parents[0]], context), _row_function(table, context)

    def lookup(key: Any) -> tuple[Any, int]:
        value, timestamp = below(key)
        value = apply(key, value, timestamp, None)
        return _NO_ROW if value is None else (value, timestamp)

    return lookup


def store_lookup(store: Store, context: Context, finish: Callable[[Any], Any] | None = None) -> Lookup:
    spell = stored_spelling(store, context.plan)

    def lookup(key: Any) -> tuple[Any, int]:
        if key is None:
            return _NO_ROW
        # A store has a key in one spelling only, so a row that is found as it is must be the one.
        row = store.get(encode_key(key)) if type(key) is str else None
        if row is None and ((spelled := spell(key)) is not key or type(key) is not str):
            row = store.get(encode_key(spelled))
        if row is None:
            return _NO_ROW
        return context.copy(row[0] if finish is None else finish(row[0])), row[1]

    return lookup


def _row_function(node: TableTransform, context: Context) -> Callable[[Any, Any, int, Headers], Any]:
    """What a row's value becomes below the step; None if there is no row."""
    function = compile_function(context, node.step, node.function, node.windowed)
    if node.kind == "filter":
        return lambda key, value, *rest: value if value is not None and function(key, value, *rest) else None
    return lambda key, value, *rest: None if value is None else function(key, value, *rest)
