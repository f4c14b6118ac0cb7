"""Looks a row up in a table, through the steps between it and its store."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any

from headrace._compile.graph.nodes import Node, Stateful, TableTransform
from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import encode_key
from headrace._state.store import Store
from headrace._verbs.kit.codegen import compile_function
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.layouts import layout_of
from headrace._verbs.kit.respelling import stored_spelling
from headrace._verbs.kit.routing import as_read_from

Lookup = Callable[[Any], tuple[Any, int]]
"""Gives the value and timestamp of a key's row; None and 0 if it has none."""
LookupAt = Callable[[Any, int], tuple[Any, int]]
"""The same for a record of this time, which a table with a ttl or a history takes into account."""
AnyLookup = Callable[..., tuple[Any, int]]

_NO_ROW = (None, 0)


def lookup_for(table: Node, context: Context) -> Lookup:
    """Gives the rows that the table's updates have told of."""
    return _through_views(table, context, _current_lookup)


def lookup_at(table: Node, context: Context) -> LookupAt:
    return _through_views(table, context, _timed_lookup)


def global_lookup(store: str, context: Context) -> LookupAt:
    """A global table is followed with no regard to time."""
    (table,) = (source for source in context.plan.global_sources if source.store == store)
    find, as_read = store_lookup(context.global_stores[store], context), as_read_from(table, context.plan)
    return lambda key, _time: find(None if key is None else as_read(key))


def _through_views(
    table: Node, context: Context, of_store: Callable[[Stateful, Context], AnyLookup]
) -> AnyLookup:
    if isinstance(table, Stateful) and not table.holds_updates:
        return of_store(table, context)
    above = _through_views(context.plan.graph[table.parents[0]], context, of_store)
    return lookup_through(table, context, above)


@singledispatch
def lookup_through(node: Node, context: Context, above: AnyLookup) -> AnyLookup:
    """For a step that shows the rows of another table, which `above` finds."""
    assert isinstance(node, TableTransform)
    apply = row_function(node, context)

    def lookup(key: Any, time: int = 0) -> tuple[Any, int]:
        value, timestamp = above(key, time)
        value = apply(key, value, timestamp, None)
        return _NO_ROW if value is None else (value, timestamp)

    return lookup


def _finish_of(table: Stateful) -> Callable[[Any], Any] | None:
    layout = layout_of(table, table.store)
    return layout.finish if layout else None


def _current_lookup(table: Stateful, context: Context) -> AnyLookup:
    return store_lookup(context.stores[table.store], context, _finish_of(table))


def _timed_lookup(table: Stateful, context: Context) -> LookupAt:
    if table.ttl is None and table.history is None:
        return _current_lookup(table, context)
    spell, finish = stored_spelling(context.stores[table.store], context.plan), _finish_of(table)

    def lookup(key: Any, time: int) -> tuple[Any, int]:
        # The table is built after the steps below it.
        if key is None or (row := context.rows_at[table.store](encode_key(spell(key)), time)) is None:
            return _NO_ROW
        return context.copy(row[0] if finish is None else finish(row[0])), row[1]

    return lookup


def store_lookup(store: Store, context: Context, finish: Callable[[Any], Any] | None = None) -> AnyLookup:
    """It serves as a Lookup, and as a LookupAt that ignores the time."""
    spell, get = stored_spelling(store, context.plan), store.get
    is_as_stored = finish is None and not context.isolates

    def lookup(key: Any, _time: int = 0) -> tuple[Any, int]:
        # A store has a key in one spelling only, so a row that is found as it is must be the one.
        if type(key) is not str or (row := get(encode_key(key))) is None:
            if key is None or ((spelled := spell(key)) is key and type(key) is str):
                return _NO_ROW
            if (row := get(encode_key(spelled))) is None:
                return _NO_ROW
        if is_as_stored:
            return row[0], row[1]
        return context.copy(row[0] if finish is None else finish(row[0])), row[1]

    return lookup


def row_function(node: TableTransform, context: Context) -> Callable[[Any, Any, int, Headers], Any]:
    """What a row's value becomes below the step; None if there is no row."""
    function = compile_function(context, node.step, node.function, node.windowed)
    if node.kind == "filter":
        return lambda key, value, *rest: value if value is not None and function(key, value, *rest) else None
    return lambda key, value, *rest: None if value is None else function(key, value, *rest)
