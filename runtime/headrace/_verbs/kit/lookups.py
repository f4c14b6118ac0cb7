"""Looks a row up in a table, through the steps between it and its store."""

from collections.abc import Callable
from typing import Any

from headrace._compile.graph.nodes import Node, Stateful, TableTransform
from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import encode_key
from headrace._state.store import Store
from headrace._verbs.kit.codegen import compile_function
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.layouts import layout_of
from headrace._verbs.kit.respelling import stored_spelling

Lookup = Callable[[Any], tuple[Any, int]]
"""Gives the value and timestamp of a key's row; None and 0 if it has none."""


_NO_ROW = (None, 0)


def lookup_for(table: Node, context: Context) -> Lookup:
    if isinstance(table, Stateful):
        layout = layout_of(table, table.store)
        return store_lookup(context.stores[table.store], context, layout.finish if layout else None)
    assert isinstance(table, TableTransform)
    below, apply = lookup_for(context.plan.graph[table.parents[0]], context), row_function(table, context)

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


def row_function(node: TableTransform, context: Context) -> Callable[[Any, Any, int, Headers], Any]:
    """What a row's value becomes below the step; None if there is no row."""
    function = compile_function(context, node.step, node.function, node.windowed)
    if node.kind == "filter":
        return lambda key, value, *rest: value if value is not None and function(key, value, *rest) else None
    return lambda key, value, *rest: None if value is None else function(key, value, *rest)
