"""Session windows. A session runs from its first record to its last, and closes a gap after that.

Each key has a sorted list of its open sessions' [start, end]. A session's row is [accumulator] under its
end, its start and the key.
"""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import NUMBER_SIZE, decode_key, decode_number, encode_key, encode_number
from headrace._serdes.values.windowed import Windowed
from headrace._state.sorted_lists import SortedLists
from headrace._state.timeline import PAGE
from headrace._verbs.aggregation.members import Distinct
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.kit.context import Context, ForwardUpdate
from headrace._verbs.windows.base import WindowAggregator
from headrace._verbs.windows.sightings import SessionSightings


class SessionWindows(WindowAggregator):
    def __init__(self, node: Aggregate, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context, forward)
        self._gap = self.size
        self._sessions = self.timeline(b"S")
        self._spans = SortedLists(self.store, b"I", self.put, itemgetter(0))

    def open_members(self, node: Aggregate) -> Distinct:
        self._sightings = SessionSightings(self.store, self.put)
        return self._sightings

    def delete_member(self, row_key: bytes) -> None:
        self._sightings.forget(row_key)

    def process(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if key is None:
            return self.context.ignore(self.step, holds_time=True)
        key_bytes = encode_key(key)
        # Sessions are more than a gap apart, so a record touches two at most.
        nearest = self._spans.up_to(key_bytes, timestamp + self._gap, 2)
        touched = [span for span in nearest if span[1] >= timestamp - self._gap]
        start = min(timestamp, touched[0][0]) if touched else timestamp
        end = max(timestamp, touched[-1][1]) if touched else timestamp
        if end < self.close_time - self._gap:
            return self.late(key, value, timestamp, headers)

        acc = replaced = None
        for old_start, old_end in touched:
            suffix = encode_number(old_start) + key_bytes
            (old,) = self._sessions.get(old_end, suffix)
            acc = self.fold.merge(acc, key, self.context.copy(old), timestamp, headers)
            if start == end:
                replaced = old
            else:
                row_key = self._sessions.put(old_end, suffix, None)
                self.changed(row_key, Windowed(key, old_start, old_end), None, old_end, headers, old)
        if self.has_members:
            self._sightings.enter(key_bytes, start, end)
            if len(touched) == 2:
                acc = self._sightings.counted_once(acc, *touched)
        acc = self.fold.add(acc, key, value, timestamp, headers)
        # A null accumulator deletes the session, so it cannot bridge two later records.
        self._spans.change(key_bytes, touched, None if acc is None else [start, end])
        row_key = self._sessions.put(end, encode_number(start) + key_bytes, None if acc is None else [acc])
        return self.changed(row_key, Windowed(key, start, end), acc, end, headers, replaced)

    def catch_up(self) -> bool:
        size = 1 if self.final_only or self.has_members else PAGE
        return self._sessions.take_page(self.close_time - self._gap, self._close, size)

    def _close(self, end: int, suffix: bytes, row: list[Any]) -> None:
        start, key_bytes = decode_number(suffix), suffix[NUMBER_SIZE:]
        self._spans.change(key_bytes, [[start, end]])
        if self.has_members:
            self.sweeper.sweep(
                key_bytes + encode_number(start), *self._sightings.rows_of(key_bytes, start, end)
            )
        if self.final_only:
            self.closed(_window(end, suffix), row[0], end)

    @property
    def output_time(self) -> int:
        return self.close_time - self._gap

    @property
    def waits_for_event_time(self) -> bool:
        return self.final_only and any(self._sessions.rows())

    def accumulators(self) -> Iterator[tuple[Any, Any]]:
        return ((_window(end, suffix), row[0]) for end, suffix, row in self._sessions.rows())


def _window(end: int, suffix: bytes) -> Windowed[Any]:
    return Windowed(decode_key(suffix, NUMBER_SIZE), decode_number(suffix), end)
