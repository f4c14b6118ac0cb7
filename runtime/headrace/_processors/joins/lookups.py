"""A stream joined with a table or a global table: each record meets the row as it is then."""

from collections.abc import Callable
from typing import Any

from headrace._data.records import Headers
from headrace._processors.context import Context, Forward
from headrace._processors.failures import StepError
from headrace._processors.joins.joiner import compile_foreign_key, compile_joiner
from headrace._processors.table_views import Lookup, lookup_for, store_lookup
from headrace._topology.nodes import GlobalJoin, Join, StreamTableJoin


def join_with_table(node: StreamTableJoin, context: Context, forward: Forward) -> list[Callable[..., None]]:
    lookup = lookup_for(context.plan.graph[node.parents[1]], context)
    return [_joining(node, context, forward, lookup, None), lambda *_update: None]


def join_with_global_table(node: GlobalJoin, context: Context, forward: Forward) -> Forward:
    (table,) = (source for source in context.plan.global_sources if source.store == node.global_store)
    serde, find = context.plan.serdes.key(table), store_lookup(context.global_stores[table.store], context)

    def lookup(key: Any) -> tuple[Any, int]:
        # Through the table's serde and back, as a repartition would take it: then 42 finds "42".
        try:
            key = None if key is None else serde.decode(serde.encode(key))
        except Exception as error:
            raise StepError(node.step, f"cannot read the key as {serde.name}") from error
        return find(key)

    foreign_key = compile_foreign_key(node, node.foreign_key, context) if node.foreign_key else None
    return _joining(node, context, forward, lookup, foreign_key)


def _joining(
    node: Join, context: Context, forward: Forward, lookup: Lookup, foreign_key: Callable[..., Any] | None
) -> Forward:
    joiner, keeps_unmatched, windowed = compile_joiner(node, context), node.type == "left", node.windowed

    def process(key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        row_key = foreign_key(key, value, timestamp, headers) if foreign_key else key.key if windowed else key
        if value is None or (row_key is None and not keeps_unmatched):
            return context.ignore(node.step)
        right = lookup(row_key)[0]
        if right is not None or keeps_unmatched:
            forward(key, joiner(key, value, right, timestamp, headers), timestamp, headers)
        return None

    return process
