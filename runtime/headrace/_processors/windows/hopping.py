"""Tumbling and hopping windows: aligned to the epoch, end excluded.

A row is [accumulator, timestamp] under the window's start and the key.
"""

from collections.abc import Iterator
from typing import Any

from headrace._data.keys import decode_key, encode_key
from headrace._data.records import Headers
from headrace._data.windowed import Windowed
from headrace._processors.context import Context, ForwardUpdate
from headrace._processors.windows.base import WindowAggregator
from headrace._topology.nodes import Aggregate


class HoppingWindows(WindowAggregator):
    def __init__(self, node: Aggregate, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context, forward)
        self._windows = self.timeline(b"W")

    def process(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if key is None:
            return self.context.ignore(self.step, holds_time=True)
        size, advance_by = self.size, self.advance_by
        # The first window that holds the record and has not closed.
        start = max(timestamp, self.close_time) - size + advance_by
        start = start - start % advance_by if start > 0 else 0
        if start > timestamp:
            return self.late(key, value, timestamp, headers)
        self._windows.note(start)
        key_bytes = encode_key(key)
        while start <= timestamp:
            row_key = self._windows.row_key(start, key_bytes)
            old, latest = self.store.get(row_key) or (None, timestamp)
            new = self.fold.add(old, key, value, timestamp, headers)
            if timestamp > latest:
                latest = timestamp
            self.put(row_key, None if new is None else [new, latest])
            if not self.final_only:
                self.send(row_key, Windowed(key, start, start + size), new, latest, headers, old)
            start += advance_by
        return None

    def close_windows(self) -> None:
        for start, key_bytes, (acc, latest) in self._windows.take_before(self._first_open_start):
            if self.final_only:
                self.closed(self._window(start, key_bytes), acc, latest)

    @property
    def wake_at(self) -> int:
        return self._first_open_start + self.size + (self.grace or 0)

    @property
    def output_time(self) -> int:
        # An update carries its window's timestamp, so any open window may still give an early one.
        return min(self.now, self._first_open_start)

    @property
    def waits_for_event_time(self) -> bool:
        return self.final_only and any(self._windows.rows())

    def accumulators(self) -> Iterator[tuple[Any, Any]]:
        return ((self._window(start, key), row[0]) for start, key, row in self._windows.rows())

    @property
    def _first_open_start(self) -> int:
        return (self.close_time - self.size) // self.advance_by * self.advance_by + self.advance_by

    def _window(self, start: int, key_bytes: bytes) -> Windowed[Any]:
        return Windowed(decode_key(key_bytes), start, start + self.size)
