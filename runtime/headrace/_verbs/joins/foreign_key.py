"""Two tables joined on a foreign key, in three parts with a repartition topic between each.

A request is [left key, foreign key, wanted, partition], and an answer is [foreign key, right value,
partition]. The partition is the left row's, and is missing or None where an earlier release did not say.
Requests for one right row stay in order, and so do its answers, so the last answer is always the current row.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from headrace._api.user_code.functions import Function
from headrace._compile.graph.nodes import Node, Stateful
from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, decode_key, encode_key
from headrace._state.walk import Walk
from headrace._verbs.joins.joiner import StoredJoin, compile_foreign_key, compile_joiner
from headrace._verbs.kit.backlog import Backlog
from headrace._verbs.kit.base import StatefulProcessor
from headrace._verbs.kit.context import Context, Forward, ForwardUpdate
from headrace._verbs.kit.layouts import layout_of, table_layout
from headrace._verbs.kit.lookups import lookup_for
from headrace._verbs.kit.upgrades import TABLE_VALUES, values_of
from headrace._verbs.kit.verb import build
from headrace._verbs.tables.stored import StoredTable


@dataclass(frozen=True, kw_only=True)
class Subscribe(Node):
    """A foreign-key join's first part: left rows ask for the right rows that they name."""

    foreign_key: Function

    shown_as = "requests for right rows"
    cargo = "foreignKeyRequests"
    round_trip = "asks"
    reads_old_values = True


@dataclass(frozen=True, kw_only=True)
class Subscriptions(Stateful):
    """Its second part, beside the right table: answers, and answers again when a row changes."""

    stored_as = "subscriptions"
    cargo = "foreignKeyAnswers"
    round_trip = "answers"
    joins_tables = replaces_rows = True


@dataclass(frozen=True, kw_only=True)
class ForeignKeyJoin(StoredJoin):
    """Its third part, beside the left table: joins each answer that is still wanted."""

    foreign_key: Function

    stored_as = "foreignKeyJoin"
    round_trip = "joins"
    joins_tables = replaces_rows = True


@build.register
def subscribe(node: Subscribe, context: Context, forward: Forward) -> ForwardUpdate:
    foreign_key = compile_foreign_key(node, node.foreign_key, context)

    def update(key: Any, new: Any, timestamp: int, headers: Headers, old: Any) -> None:
        before, after = (foreign_key(key, value, timestamp, headers) for value in (old, new))
        if before is not None and encode_key(before) != encode_key(after):
            forward(before, [key, before, False, context.partition], timestamp, headers)
        if after is not None:
            forward(after, [key, after, True, context.partition], timestamp, headers)

    return update


class Subscribers(StatefulProcessor):
    """A row is [left key, foreign key, timestamp, partition] under the right key and the left key.

    A changed right row is answered at once while the outbox has room. The rest is a job that is put off.
    """

    def __init__(self, node: Subscriptions, context: Context, forward: Forward) -> None:
        super().__init__(node, context)
        self._forward = forward
        self._right = lookup_for(context.plan.graph[node.parents[1]], context)
        self._jobs = Backlog(self.store, self.put, context)
        self._walk: Walk | None = None

    def inputs(self) -> list[Callable[..., None]]:
        return [self._requested, self._right_changed]

    def contents(self, store: str) -> Iterator[tuple[Any, Any]]:
        return ((row[0], decode_key(row_key)) for row_key, row in self.store.scan(b"", AFTER_ALL_KEYS))

    def _requested(self, key: Any, request: Any, timestamp: int, headers: Headers) -> None:
        left_key, foreign_key, wanted, partition = _with_partition(request)
        row = [left_key, foreign_key, timestamp, partition] if wanted else None
        self.put(encode_key(key) + encode_key(left_key), row)
        if wanted:
            right, right_timestamp = self._right(key)
            self._forward(left_key, [foreign_key, right, partition], max(timestamp, right_timestamp), headers)

    def _right_changed(self, key: Any, right: Any, timestamp: int, headers: Headers, _old: Any) -> None:
        prefix, position = encode_key(key), None
        if not self._jobs:
            for position, row in self.store.scan(prefix, prefix + AFTER_ALL_KEYS):  # noqa: B007
                if self.context.outbox_is_full():
                    break
                self._answer(row[0], right, row, timestamp, headers)
            else:
                return
        elif not self.store.keys(prefix, prefix + AFTER_ALL_KEYS, 1):
            return
        self._jobs.add([prefix, self.context.copy(right), timestamp, headers], position)

    def work(self) -> bool:
        if not self._jobs:
            return False
        prefix, right, timestamp, headers = self._jobs.first
        self._walk = self._walk or Walk(self.store, self._jobs.progress or prefix, prefix + AFTER_ALL_KEYS)
        if (found := self._walk.next()) is None:
            self._walk = None
            self._jobs.finish_first()
        else:
            self._jobs.progress, row = self._walk.position, found[1]
            self._jobs.guarded(self._answer, row[0], right, row, timestamp, headers)
        return True

    def _answer(self, left_key: Any, right: Any, row: list[Any], timestamp: int, headers: Headers) -> None:
        _, foreign_key, _, partition = _with_partition(row)
        self._forward(left_key, [foreign_key, right, partition], timestamp, headers)


def _with_partition(items: list[Any]) -> list[Any]:
    return items if len(items) > 3 else [*items, None]


class ForeignKeyJoiner(StoredTable):
    def __init__(self, node: ForeignKeyJoin, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context, forward)
        self._joiner = compile_joiner(node, context)
        self._foreign_key = compile_foreign_key(node, node.foreign_key, context)
        self._keeps_unmatched = node.type == "left"
        self._left = lookup_for(context.plan.graph[node.parents[0]], context)

    def inputs(self) -> list[Callable[..., None]]:
        return [self._left_changed, self._answered]

    def _left_changed(self, key: Any, left: Any, timestamp: int, headers: Headers, _old: Any) -> None:
        # A row that names no right row asks nothing, so it is settled here.
        if self._foreign_key(key, left, timestamp, headers) is None:
            self._update(key, left, None, timestamp, headers)

    def _answered(self, key: Any, answer: Any, timestamp: int, headers: Headers) -> None:
        asked_for, right = answer[:2]
        left, left_timestamp = self._left(key)
        # The row may name another by now, whose answer is on its way.
        if encode_key(self._foreign_key(key, left, left_timestamp, headers)) == encode_key(asked_for):
            self._update(key, left, right, timestamp, headers)

    def _update(self, key: Any, left: Any, right: Any, timestamp: int, headers: Headers) -> None:
        has_row = left is not None and (right is not None or self._keeps_unmatched)
        result = self._joiner(key, left, right, timestamp, headers) if has_row else None
        self.write(key, result, timestamp, headers, quiet_if_absent=True)


build.register(Subscriptions, Subscribers)
build.register(ForeignKeyJoin, ForeignKeyJoiner)
layout_of.register(ForeignKeyJoin, table_layout)
values_of.register(ForeignKeyJoin, lambda node, store: TABLE_VALUES)
