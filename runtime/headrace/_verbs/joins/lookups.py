"""A stream joined with a table or a global table: each record meets the row as it is then."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from headrace._api.user_code.functions import Function
from headrace._verbs.joins.joiner import Join, compile_foreign_key, compile_joiner
from headrace._verbs.kit.codegen import RECORD, FunctionWriter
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
    keeps_unmatched, joiner = node.type == "left", compile_joiner(node, context)

    def write_result(writer: FunctionWriter) -> None:
        writer.line("_hr_left = value")
        # To a joiner, `value` can only be a name in spec.code.
        if context.plan.only_computes(node.joiner) and "value" not in context.plan.namespace:
            with writer.blaming(node.step):
                sides = {"left": "_hr_left", "right": "_hr_right"}
                writer.line(f"value = {writer.call(node.joiner, node.windowed, sides)}")
        else:
            writer.line(f"value = {writer.bind(joiner)}(key, _hr_left, _hr_right, timestamp, headers)")
        writer.hand_on(forward)

    def write(writer: FunctionWriter) -> None:
        writer.step, own_key = node.step, "key.key" if node.windowed else "key"
        sought = f"{writer.bind(foreign_key)}({', '.join(RECORD)})" if foreign_key else own_key
        writer.line(f"_hr_sought = {sought}")
        is_unusable = "value is None" if keeps_unmatched else "value is None or _hr_sought is None"
        writer.line(f"if {is_unusable}: {writer.bind(context)}.ignore({node.step!r})")
        with writer.block("else:"):
            writer.line(f"_hr_right = {writer.bind(lookup)}(_hr_sought, timestamp)[0]")
            if not keeps_unmatched:
                writer.open_block("if _hr_right is not None:")
            write_result(writer)

    return FunctionWriter(context).finish_inlinable(write)
