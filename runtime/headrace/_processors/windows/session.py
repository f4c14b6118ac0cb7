"""Session windows. A session runs from its first record to its last, and closes a gap after that.

Each key has a list of its open sessions' [start, end], so that a record needs no scan. A session's row
is [accumulator] under its end, its start and the key.
"""

import bisect
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from headrace._data.keys import NUMBER_SIZE, decode_key, decode_number, encode_key, encode_number
from headrace._data.records import Headers
from headrace._data.windowed import Windowed
from headrace._processors.context import Context, ForwardUpdate
from headrace._processors.windows.base import WindowAggregator
from headrace._topology.nodes import Aggregate

_INDEX = b"I"


class SessionWindows(WindowAggregator):
    def __init__(self, node: Aggregate, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context, forward)
        self._gap = self.size
        self._sessions = self.timeline(b"S")

    def process(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if key is None:
            return self.context.ignore(self.step, holds_time=True)
        key_bytes = encode_key(key)
        spans = self.store.get(_INDEX + key_bytes) or []
        first = bisect.bisect_left(spans, timestamp - self._gap, key=itemgetter(1))
        last = bisect.bisect_right(spans, timestamp + self._gap, key=itemgetter(0))
        touched = spans[first:last]
        start = min(timestamp, touched[0][0]) if touched else timestamp
        end = max(timestamp, touched[-1][1]) if touched else timestamp
        if end < self.close_time - self._gap:
            return self.late(key, value, timestamp, headers)

        acc = replaced = None
        for old_start, old_end in touched:
            row_key = self._sessions.row_key(old_end, encode_number(old_start) + key_bytes)
            (old,) = self.store.get(row_key)
            acc = self.fold.merge(acc, key, self.context.copy(old), timestamp, headers)
            if start == end:
                replaced = old
            else:
                self.put(row_key, None)
                self.changed(row_key, Windowed(key, old_start, old_end), None, old_end, headers, old)
        acc = self.fold.add(acc, key, value, timestamp, headers)
        # A null accumulator deletes the session, so it cannot bridge two later records.
        span = [] if acc is None else [[start, end]]
        self.put(_INDEX + key_bytes, [*spans[:first], *span, *spans[last:]] or None)
        suffix = encode_number(start) + key_bytes
        self._sessions.put(end, suffix, None if acc is None else [acc])
        row_key = self._sessions.row_key(end, suffix)
        return self.changed(row_key, Windowed(key, start, end), acc, end, headers, replaced)

    def close_windows(self) -> None:
        for end, suffix, (acc,) in self._sessions.take_before(self.output_time):
            index_key = _INDEX + suffix[NUMBER_SIZE:]
            self.store.put(index_key, self.store.get(index_key)[1:] or None)
            self.closed(_window(end, suffix), acc, end)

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
