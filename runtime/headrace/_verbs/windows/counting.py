"""Count windows. Start and end number a key's records from 0, and a window closes when it is full.

A key's row is [records so far, its open windows as [start, accumulator, timestamp]].
"""

from collections.abc import Iterator
from typing import Any

from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, encode_key, encode_number
from headrace._serdes.values.event_time import END_OF_TIME
from headrace._serdes.values.windowed import Windowed
from headrace._state.walk import Walk
from headrace._verbs.windows.base import WindowAggregator


class CountWindows(WindowAggregator):
    _closing: Walk | None = None

    def process(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if key is None or value is None:
            return self.context.ignore(self.step)
        row_key = encode_key(key)
        seen, windows = self.store.get(row_key) or (0, [])
        if seen % self.advance_by == 0:
            windows = [*windows, [seen, None, timestamp]]
        still_open = []
        for start, old, latest in windows:
            group = row_key + encode_number(start)
            self.enter_group(group)
            new, latest = self.fold.add(old, key, value, timestamp, headers), max(latest, timestamp)
            window = Windowed(key, start, start + self.size)
            self.changed(group, window, new, latest, headers, old)
            if seen + 1 < window.end:
                still_open.append([start, new, latest])
                continue
            self.drop_members(group)
            if self.final_only and new is not None:
                self.forward(window, new, latest, headers, None)
        return self.put(row_key, [seen + 1, still_open])

    def catch_up(self) -> bool:
        # Time closes nothing here, except at the end of a finite input.
        if self.now < END_OF_TIME:
            return False
        self._closing = self._closing or Walk(self.store, b"", AFTER_ALL_KEYS)
        if (row := self._closing.next()) is None:
            self._closing = None
            return False
        row_key, (seen, windows) = row
        self.store.put(row_key, [seen, []])
        for start, acc, latest in windows:
            self.drop_members(row_key + encode_number(start))
            self.closed(self.window_at(start, row_key), acc, latest)
        return True

    @property
    def wake_at(self) -> int:
        return END_OF_TIME

    def accumulators(self) -> Iterator[tuple[Any, Any]]:
        rows = self.store.scan(b"", AFTER_ALL_KEYS)
        return ((self.window_at(start, key), acc) for key, (_, windows) in rows for start, acc, _ in windows)
