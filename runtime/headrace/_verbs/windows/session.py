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
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.kit.context import Context, ForwardUpdate
from headrace._verbs.windows.base import WindowAggregator


class SessionWindows(WindowAggregator):
    def __init__(self, node: Aggregate, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context, forward)
        self._gap = self.size
        self._sessions = self.timeline(b"S")
        self._spans = SortedLists(self.store, b"I", self.put, itemgetter(0))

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
        acc = self.fold.add(acc, key, value, timestamp, headers)
        # A null accumulator deletes the session, so it cannot bridge two later records.
        self._spans.change(key_bytes, touched, None if acc is None else [start, end])
        row_key = self._sessions.put(end, encode_number(start) + key_bytes, None if acc is None else [acc])
        return self.changed(row_key, Windowed(key, start, end), acc, end, headers, replaced)

    def catch_up(self) -> bool:
        return self._sessions.take_page(
            self.close_time - self._gap, self._close, 1 if self.final_only else PAGE
        )

    def _close(self, end: int, suffix: bytes, row: list[Any]) -> None:
        self._spans.change(suffix[NUMBER_SIZE:], [[decode_number(suffix), end]])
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
