"""Two tables joined on their keys. The result is stored, so that what it replaces is always exact."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from headrace._serdes.records import Headers
from headrace._verbs.joins.joiner import StoredJoin, compile_joiner
from headrace._verbs.kit.context import Context, ForwardUpdate
from headrace._verbs.kit.layouts import layout_of, table_layout
from headrace._verbs.kit.lookups import lookup_for
from headrace._verbs.kit.upgrades import TABLE_VALUES, values_of
from headrace._verbs.kit.verb import build
from headrace._verbs.tables.stored import StoredTable


@dataclass(frozen=True, kw_only=True)
class TableJoin(StoredJoin):
    stored_as = "tableJoin"
    joins_tables = True


class TableJoiner(StoredTable):
    def __init__(self, node: TableJoin, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context, forward)
        self._joiner = compile_joiner(node, context)
        self._type = node.type
        self._left, self._right = (lookup_for(parent, context) for parent in context.plan.graph.parents(node))

    def inputs(self) -> list[Callable[..., None]]:
        return [self._left_changed, self._right_changed]

    def _left_changed(self, key: Any, left: Any, timestamp: int, headers: Headers, _old: Any) -> None:
        right, right_timestamp = self._right(key)
        self._update(key, left, right, max(timestamp, right_timestamp), headers, alone=right is None)

    def _right_changed(self, key: Any, right: Any, timestamp: int, headers: Headers, _old: Any) -> None:
        left, left_timestamp = self._left(key)
        self._update(key, left, right, max(timestamp, left_timestamp), headers, alone=left is None)

    def _update(self, key: Any, left: Any, right: Any, timestamp: int, headers: Headers, alone: bool) -> None:
        if left is None:
            has_row = right is not None and self._type == "outer"
        else:
            has_row = right is not None or self._type != "inner"
        result = self._joiner(key, left, right, timestamp, headers) if has_row else None
        self.write(key, result, timestamp, headers, quiet_if_absent=alone)


build.register(TableJoin, TableJoiner)
layout_of.register(TableJoin, table_layout)
values_of.register(TableJoin, lambda node, store: TABLE_VALUES)
