"""The `ttl` of a step whose rows are [value, timestamp] under their keys."""

from dataclasses import replace
from operator import itemgetter
from typing import Any

from headrace._api.windows import optional_duration
from headrace._compile.graph.nodes import Stateful
from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import NUMBER_SIZE, decode_key, encode_key
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME
from headrace._state.lifetimes import CHANGED, INDEX, INDEXED, FormerLifetimes, Lifetimes
from headrace._verbs.kit.base import StatefulProcessor
from headrace._verbs.kit.context import Context, Forward
from headrace._verbs.kit.respelling import stored_spelling
from headrace._verbs.kit.rows import Rows


def checked_ttl(ttl: object) -> int | None:
    if (duration := optional_duration(ttl)) == 0:
        raise ValueError("ttl must be more than 0; leave it out to keep rows for ever")
    return duration


def with_lifetimes(rows: Rows) -> Rows:
    """Adds the rows that a ttl keeps."""
    keyed = {INDEX: len(INDEX) + NUMBER_SIZE, CHANGED: len(CHANGED)}
    shared = {INDEXED: lambda marks: all(mark is True for mark in marks) or b""}
    return replace(rows, keyed={**rows.keyed, **keyed}, shared={**rows.shared, **shared})


class ExpiringRows(StatefulProcessor):
    """A subclass hands its input to `expiring`, and says how a row is deleted."""

    def __init__(self, node: Stateful, context: Context) -> None:
        super().__init__(node, context)
        self.is_copy = node.automatic
        """If so, its rows go only with the tombstones of the table that it copies."""
        self._lifetimes = None
        if node.ttl is not None:
            self._lifetimes = Lifetimes(self.store, node.ttl, b"", itemgetter(1), files=not self.is_copy)
        self._former = FormerLifetimes(self.store) if node.ttl is None else None
        self._spell = stored_spelling(self.store, context.plan)
        context.rows_at[node.store] = self.row_at

    def expire(self, row_key: bytes, key: Any, timestamp: int) -> None:
        """Delete a row, and send its tombstone."""
        raise NotImplementedError

    def row_at(self, row_key: bytes, time: int) -> Any:
        """The row that a record of this time meets."""
        return self.unless_over(row_key, self.store.get(row_key), time)

    def unless_over(self, row_key: bytes, row: Any, time: int) -> Any:
        if row is not None and self._lifetimes is not None and self._lifetimes.is_over(row_key, row, time):
            return None
        return row

    def expiring(self, change: Forward) -> Forward:
        """Wraps what changes the row of a record's key."""
        if (lifetimes := self._lifetimes) is None:
            return change
        get = self.store.get

        def receive(key: Any, value: Any, timestamp: int, headers: Headers) -> None:
            if key is None:
                return change(key, value, timestamp, headers)
            self.expire_if_over(row_key := encode_key(key), timestamp)
            old = get(row_key)
            change(key, value, timestamp, headers)
            if (new := get(row_key)) is not old:
                lifetimes.note(row_key, old, new, new[1] if new else NO_TIME)
                if new and new[1] + lifetimes.ttl <= self.now:
                    self.context.unfinished = True
            return None

        return receive

    def expire_if_over(self, row_key: bytes, timestamp: int) -> None:
        """Time moves only after a record. Without this, other keys would decide whether it meets its row."""
        lifetimes, row = self._lifetimes, self.store.get(row_key)
        if row and lifetimes and not self.is_copy and lifetimes.is_over(row_key, row, timestamp):
            self._expire(row_key, lifetimes.last_change(row_key, row) + lifetimes.ttl)

    def advance(self, now: int) -> None:
        # The end of a file closes windows, and leaves tables as they are.
        if now < END_OF_TIME:
            super().advance(now)

    def work(self) -> bool:
        if self._lifetimes is not None:
            return self._lifetimes.work(self.now, self._expire) or super().work()
        return (self._former is not None and self._former.work()) or super().work()

    @property
    def waits_for_event_time(self) -> bool:
        return self._lifetimes is not None and self._lifetimes.has_rows

    def _expire(self, row_key: bytes, time: int) -> None:
        key = self._spell(decode_key(row_key))
        self.context.guarded_result(self._delete, key, None, row_key, time)

    def _delete(self, key: Any, _value: None, row_key: bytes, time: int) -> None:
        assert self._lifetimes is not None
        self._lifetimes.note(row_key, self.store.get(row_key), None, time)
        self.expire(row_key, key, time)
