"""A stream joined with a table or a global table: each record meets the row as it is then."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from headrace._api.user_code.functions import Function
from headrace._serdes.records import Headers
from headrace._verbs.joins.joiner import Join, compile_foreign_key, compile_joiner
from headrace._verbs.kit.context import Context, Forward
from headrace._verbs.kit.lookups import LookupAt, global_lookup, lookup_at
from headrace._verbs.kit.verb import build


@dataclass(frozen=True, kw_only=True)
class StreamTableJoin(Join):
    looks_up = True
    counted_events = ("dropped",)


@dataclass(frozen=True, kw_only=True)
class GlobalJoin(Join):
    global_store: str
    foreign_key: Function | None

    passes_by = True
    counted_events = ("dropped",)

    @property
    def global_stores(self) -> tuple[str, ...]:
        return (self.global_store,)


@build.register
def join_with_table(node: StreamTableJoin, context: Context, forward: Forward) -> list[Callable[..., None]]:
    lookup = lookup_at(context.plan.graph[node.parents[1]], context)
    return [_joining(node, context, forward, lookup, None), lambda *_update: None]


@build.register
def join_with_global_table(node: GlobalJoin, context: Context, forward: Forward) -> Forward:
    foreign_key = compile_foreign_key(node, node.foreign_key, context) if node.foreign_key else None
    return _joining(node, context, forward, global_lookup(node.global_store, context), foreign_key)


def _joining(
    node: Join, context: Context, forward: Forward, lookup: LookupAt, foreign_key: Callable[..., Any] | None
) -> Forward:
    joiner, keeps_unmatched, windowed = compile_joiner(node, context), node.type == "left", node.windowed

    def process(key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        row_key = foreign_key(key, value, timestamp, headers) if foreign_key else key.key if windowed else key
        if value is None or (row_key is None and not keeps_unmatched):
            return context.ignore(node.step)
        right = lookup(row_key, timestamp)[0]
        if right is not None or keeps_unmatched:
            forward(key, joiner(key, value, right, timestamp, headers), timestamp, headers)
        return None

    return process
