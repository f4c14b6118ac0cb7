"""Sliding windows, both ends included: one ends at each record, and one starts just after it.

Records are kept, as lists of [arrival, value] under the key and the timestamp, so that a window that
appears later can be computed from them. A window's row is [accumulator, timestamp] under its start and
the key.
"""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from headrace._data.keys import NUMBER_SIZE, decode_number, encode_key, encode_number
from headrace._data.records import Headers
from headrace._data.windowed import Windowed
from headrace._processors.context import Context, ForwardUpdate
from headrace._processors.windows.base import WindowAggregator
from headrace._topology.nodes import Aggregate

_RECORDS, _ARRIVALS = b"R", b"N"


class SlidingWindows(WindowAggregator):
    def __init__(self, node: Aggregate, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context, forward)
        self._windows = self.timeline(b"W")
        self._expiries = self.timeline(b"X")
        self._keeps_values = node.fold.kind != "count"

    def process(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if key is None or value is None:
            return self.context.ignore(self.step, holds_time=True)
        if timestamp + 1 < self.output_time:
            return self.late(key, value, timestamp, headers)
        key_bytes = encode_key(key)
        self._keep(key_bytes, value, timestamp)
        low, high = (
            _RECORDS + key_bytes + encode_number(timestamp + d) for d in (-self.size - 1, self.size + 2)
        )
        nearby = {decode_number(row_key[-NUMBER_SIZE:]): row for row_key, row in self.store.scan(low, high)}

        counted = False
        for start, row in self._affected_windows(key_bytes, timestamp, list(nearby)):
            if row is None:
                old, (new, latest) = None, self._fold_records(key, start, nearby, headers)
            else:
                old, latest = row[0], max(row[1], timestamp)
                new = self.fold.add(old, key, value, timestamp, headers)
            self._windows.put(start, key_bytes, [new, latest])
            row_key = self._windows.row_key(start, key_bytes)
            self.changed(row_key, Windowed(key, start, start + self.size), new, latest, headers, old)
            counted |= start <= timestamp
        return None if counted else self.late(key, value, timestamp, headers)

    def close_windows(self) -> None:
        for start, key_bytes, (acc, latest) in self._windows.take_before(self.output_time):
            self.closed(self.window_at(start, key_bytes), acc, latest)
        # A record is needed until the window that starts just after it has closed.
        for timestamp, key_bytes, _ in self._expiries.take_before(self.output_time - 1):
            self.store.put(_RECORDS + key_bytes + encode_number(timestamp), None)

    @property
    def output_time(self) -> int:
        """The start of the earliest window that is still open."""
        return self.close_time - self.size

    @property
    def waits_for_event_time(self) -> bool:
        return self.final_only and any(self._windows.rows())

    def accumulators(self) -> Iterator[tuple[Any, Any]]:
        return ((self.window_at(start, key), row[0]) for start, key, row in self._windows.rows())

    def _keep(self, key_bytes: bytes, value: Any, timestamp: int) -> None:
        arrival = self.store.get(_ARRIVALS) or 0
        self.put(_ARRIVALS, arrival + 1)
        row_key = _RECORDS + key_bytes + encode_number(timestamp)
        kept = self.context.copy(value) if self._keeps_values else None
        self.put(row_key, [*(self.store.get(row_key) or ()), [arrival, kept]])
        if self.grace is not None:
            self._expiries.put(timestamp, key_bytes, True)

    def _affected_windows(self, key_bytes: bytes, timestamp: int, times: list[int]) -> list[tuple[int, Any]]:
        """The open windows that the record changes or brings about, in Kafka Streams' order."""
        size = self.size
        starts = {start for time in times for start in (max(0, time - size), time + 1)}
        holding = [start for start in starts if timestamp - size <= start <= timestamp]
        rows = {start: self._windows.get(start, key_bytes) for start in holding}
        own_left, own_right = max(0, timestamp - size), timestamp + 1
        if times[-1] > timestamp and self._windows.get(own_right, key_bytes) is None:
            rows[own_right] = None

        def order(start: int) -> tuple[int, int]:
            if timestamp < size:
                return (3 if start == 0 else 0 if rows[start] else 1 if start == own_right else 2, start)
            return (0 if rows[start] else 2 if start == own_left else 3 if start == own_right else 1, -start)

        return [(start, rows[start]) for start in sorted(rows, key=order) if start >= self.output_time]

    def _fold_records(
        self, key: Any, start: int, nearby: dict[int, Any], headers: Headers
    ) -> tuple[Any, int]:
        inside = [
            (*kept, time) for time, row in nearby.items() if 0 <= time - start <= self.size for kept in row
        ]
        acc = None
        for _, value, time in sorted(inside, key=itemgetter(0)):
            acc = self.fold.add(acc, key, value, time, headers)
        return acc, max(map(itemgetter(2), inside))
