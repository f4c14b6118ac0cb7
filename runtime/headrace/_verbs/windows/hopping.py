"""Tumbling and hopping windows.

A row is [accumulator, timestamp] under the window's start and the key. Its distinct values are under the
same, in a range of their own.
"""

from collections.abc import Iterator
from typing import Any

from headrace._meters.hot_keys import Sample
from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import decode_number, encode_key
from headrace._serdes.values.windowed import Windowed
from headrace._verbs.aggregation.folds import Step
from headrace._verbs.aggregation.held_members import HeldMembers
from headrace._verbs.aggregation.members import Distinct, Members
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.kit.context import Context, Forward, ForwardUpdate
from headrace._verbs.windows.base import WindowAggregator
from headrace._verbs.windows.bounds import window_bounds

_MEMBERS = b"M"


class HoppingWindows(WindowAggregator):
    def __init__(self, node: Aggregate, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context, forward)
        assert node.window is not None
        self._bounds = window_bounds(node.window)
        self._windows = self.timeline(b"W")
        self._held = self.hold_rows(self._locate, sends=not self.final_only)
        self._newest_start = self._windows.latest()
        self._unwritten_from = self._newest_start + 1
        """A window that starts here or later has no row from before this commit."""

    def open_members(self, node: Aggregate) -> Distinct:
        self._member_rows = rows = self.timeline(_MEMBERS)
        if self.context.journal is None and self.has_members:
            self.members = HeldMembers(
                self.store, lambda: rows.row_key(self._first_open_start), rows.note_from
            )
        else:
            self.members = Members(self.store, self._put_member)
        return self.members

    @property
    def held_bytes(self) -> int:
        return self.members.held_bytes

    def enter_group(self, group: bytes, may_be_on_disk: bool = True) -> None:
        self.members.group, self.members.may_be_on_disk = _MEMBERS + group[1:], may_be_on_disk

    def short_cut(self, entrance: Forward, sample: Sample | None) -> Forward:
        if self._held is None or self.size != self.advance_by:
            return entrance
        return self._held.short_cut(
            "{rows}.start <= timestamp < {rows}.end", self._write_add, sample, entrance
        )

    def process(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if key is None:
            return self.context.ignore(self.step, holds_time=True)
        if (held := self._held) is not None and held.start <= timestamp < held.end:
            return held.fold_in(self.fold.add, held.start, key, value, timestamp, headers)
        if not (starts := self._bounds.starts(timestamp, self.close_time)):
            return self.late(key, value, timestamp, headers)
        if held is not None and self.size == self.advance_by:
            held.take_to_hand(starts[0], self._bounds.end_of(starts[0]))
        for start in starts:
            if held is None:
                self._fold_in(self.fold.add, start, key, value, timestamp, headers)
            else:
                held.fold_in(self.fold.add, start, key, value, timestamp, headers)
        return None

    def advance(self, now: int) -> None:
        super().advance(now)
        if self._held is not None and self._held.end <= self.close_time:
            self._held.end = 0

    def end_of(self, start: int) -> int:
        return self._bounds.end_of(start)

    def flush(self) -> None:
        super().flush()
        self._unwritten_from = self._newest_start + 1

    def _locate(self, key: Any, start: int) -> tuple[bytes, Windowed[Any], Any]:
        if start > self._newest_start:
            self._newest_start = start
        row_key = self._windows.row_key(start, encode_key(key))
        self._windows.note(start, row_key)
        row = self.store.get(row_key, may_be_on_disk=start < self._unwritten_from)
        return row_key, Windowed(key, start, self._bounds.end_of(start)), row

    def _fold_in(
        self, step: Step, start: int, key: Any, value: Any, timestamp: int, headers: Headers
    ) -> None:
        row_key, window, row = self._locate(key, start)
        old, latest = row or (None, timestamp)
        if self.has_members:
            self.enter_group(row_key)
        new, latest = step(old, key, value, timestamp, headers), max(timestamp, latest)
        self.put(row_key, None if new is None else [new, latest])
        self.changed(row_key, window, new, latest, headers, old)

    def _put_member(self, row_key: bytes, row: Any) -> None:
        self._member_rows.note(decode_number(row_key, len(_MEMBERS)), row_key)
        self.put(row_key, row)

    def catch_up(self) -> bool:
        limit = self._first_open_start
        return self.close_first(self._windows, limit) or self._member_rows.drop_page(limit)

    @property
    def wake_at(self) -> int:
        return self.end_of(self._first_open_start) + (self.grace or 0)

    @property
    def output_time(self) -> int:
        if self.stamps_end:
            return min(self.now, self.end_of(self._first_open_start) - 1)
        # An update carries its window's timestamp, so any open window may still give an early one.
        return min(self.now, self._first_open_start)

    @property
    def waits_for_event_time(self) -> bool:
        return self.final_only and any(self._windows.rows())

    def accumulators(self) -> Iterator[tuple[Any, Any]]:
        return ((self.window_at(start, key), row[0]) for start, key, row in self._windows.rows())

    @property
    def _first_open_start(self) -> int:
        return self._bounds.first_start(self.close_time)
