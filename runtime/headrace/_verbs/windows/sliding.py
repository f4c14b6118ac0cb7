"""Sliding windows, both ends included: one ends at each record, and one starts just after it.

Records are kept, as [arrival, value], so that a window that appears later can be computed from them. The
first with a key and a timestamp is a list under those two. Each repeat has a row of its own, which also
ends in its arrival. A window's row is [accumulator, timestamp] under its start and the key.
"""

import heapq
from collections.abc import Collection, Iterable, Iterator
from operator import itemgetter
from typing import Any

from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import NUMBER_SIZE, decode_number, encode_key, encode_number
from headrace._serdes.values.windowed import Windowed
from headrace._verbs.aggregation.members import Distinct
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.kit.context import Context, ForwardUpdate
from headrace._verbs.windows.base import WindowAggregator
from headrace._verbs.windows.sightings import SlidingSightings

_RECORDS, _REPEATS, _ARRIVALS = b"R", b"E", b"N"


class SlidingWindows(WindowAggregator):
    def __init__(self, node: Aggregate, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context, forward)
        self._windows = self.timeline(b"W")
        self._expiries = self.timeline(b"X")
        self._keeps_values = node.fold.kind != "count"

    def open_members(self, node: Aggregate) -> Distinct:
        self._sightings = SlidingSightings(self.store, self.put, expires=node.follows_time)
        return self._sightings

    def process(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if key is None or value is None:
            return self.context.ignore(self.step, holds_time=True)
        if timestamp + 1 < self._first_open_start:
            return self.late(key, value, timestamp, headers)
        key_bytes = encode_key(key)
        prefix, reach = _RECORDS + key_bytes, self.size + 1
        rows = self.store.scan(
            prefix + encode_number(timestamp - reach), prefix + encode_number(timestamp + reach + 1)
        )
        nearby = {decode_number(row_key, len(prefix)): row for row_key, row in rows}
        self._keep(key_bytes, value, timestamp, nearby)
        repeated: list[int] | None = None

        counted = False
        self._sightings.begin_record(key_bytes, timestamp)
        for start, row in self._affected_windows(key_bytes, timestamp, nearby):
            self._sightings.enter(start, start + self.size, is_new=row is None)
            if row is None:
                if repeated is None:
                    repeated = self._repeated_times(key_bytes, timestamp - self.size, max(nearby))
                old, (new, latest) = (
                    None,
                    self._fold_records(key, key_bytes, start, nearby, repeated, headers),
                )
            else:
                old, latest = row[0], max(row[1], timestamp)
                new = self.fold.add(old, key, value, timestamp, headers)
            row_key = self._windows.put(start, key_bytes, [new, latest])
            self.changed(row_key, Windowed(key, start, start + self.size), new, latest, headers, old)
            counted |= start <= timestamp
        if self.has_members and not counted:
            # It is kept, and a window that appears later may hold it, so its values must be noted too.
            self._sightings.enter(timestamp, timestamp, is_new=True)
            self.fold.add(None, key, self.context.copy(value), timestamp, headers)
        self._sightings.end_record()
        return None if counted else self.late(key, value, timestamp, headers)

    def catch_up(self) -> bool:
        limit = self._first_open_start
        # A record is needed until the window that starts just after it has closed.
        return (
            self.close_first(self._windows, limit)
            or self._expiries.take_page(limit - 1, self._forget)
            or self._sightings.forget_page(limit)
        )

    @property
    def output_time(self) -> int:
        return self.close_time if self.stamps_end else self._first_open_start

    @property
    def _first_open_start(self) -> int:
        return self.close_time - self.size

    @property
    def waits_for_event_time(self) -> bool:
        return self.final_only and any(self._windows.rows())

    def accumulators(self) -> Iterator[tuple[Any, Any]]:
        return ((self.window_at(start, key), row[0]) for start, key, row in self._windows.rows())

    def _keep(self, key_bytes: bytes, value: Any, timestamp: int, nearby: dict[int, Any]) -> None:
        arrival = self.store.get(_ARRIVALS) or 0
        self.put(_ARRIVALS, arrival + 1)
        place = key_bytes + encode_number(timestamp)
        kept = [arrival, self.context.copy(value) if self._keeps_values else None]
        if timestamp in nearby:
            row_key, row = _REPEATS + place + encode_number(arrival), kept
            expiry = key_bytes + encode_number(arrival), False
        else:
            row_key, row, expiry = _RECORDS + place, [kept], (key_bytes, True)
            nearby[timestamp] = row
        # Once it is known to be new, a row that goes before the commit is never logged.
        self.store.get(row_key, may_be_on_disk=False)
        self.put(row_key, row)
        if self.grace is not None:
            self._expiries.add(timestamp, *expiry)

    def _forget(self, timestamp: int, suffix: bytes, is_first: bool) -> None:
        time = encode_number(timestamp)
        if is_first:
            self.store.put(_RECORDS + suffix + time, None)
        else:
            self.store.put(_REPEATS + suffix[:-NUMBER_SIZE] + time + suffix[-NUMBER_SIZE:], None)

    def _affected_windows(
        self, key_bytes: bytes, timestamp: int, times: Collection[int]
    ) -> list[tuple[int, Any]]:
        """The open windows that the record changes or brings about, in Kafka Streams' order."""
        size = self.size
        own_left, own_right = max(0, timestamp - size), timestamp + 1
        starts = {time + 1 for time in times} | {time - size if time > size else 0 for time in times}
        first = max(own_left, self._first_open_start)
        rows = {start: self._windows.get(start, key_bytes) for start in starts if first <= start <= timestamp}
        if max(times) > timestamp and self._windows.get(own_right, key_bytes) is None:
            rows[own_right] = None

        def order(start: int) -> tuple[int, int]:
            if timestamp < size:
                return (3 if start == 0 else 0 if rows[start] else 1 if start == own_right else 2, start)
            return (0 if rows[start] else 2 if start == own_left else 3 if start == own_right else 1, -start)

        return [(start, rows[start]) for start in sorted(rows, key=order)]

    def _fold_records(
        self,
        key: Any,
        key_bytes: bytes,
        start: int,
        nearby: dict[int, Any],
        repeated: list[int],
        headers: Headers,
    ) -> tuple[Any, int]:
        inside: Iterable[Any] = [
            (*kept, time) for time, row in nearby.items() if 0 <= time - start <= self.size for kept in row
        ]
        latest, inside = max(map(itemgetter(2), inside)), sorted(inside, key=itemgetter(0))
        if repeats := [self._repeats(key_bytes, time) for time in repeated if 0 <= time - start <= self.size]:
            inside = heapq.merge(inside, *repeats, key=itemgetter(0))
        acc = None
        for _, value, time in inside:
            acc = self.fold.add(acc, key, value, time, headers)
        return acc, latest

    def _repeats(self, key_bytes: bytes, time: int) -> Iterator[tuple[int, Any, int]]:
        """In the order of their arrival."""
        prefix = _REPEATS + key_bytes
        rows = self.store.scan(prefix + encode_number(time), prefix + encode_number(time + 1))
        return ((arrival, value, time) for _, (arrival, value) in rows)

    def _repeated_times(self, key_bytes: bytes, first: int, last: int) -> list[int]:
        prefix = _REPEATS + key_bytes
        found, end = [], prefix + encode_number(last + 1)
        while keys := self.store.keys(prefix + encode_number(first), end, 1):
            found.append(decode_number(keys[0], len(prefix)))
            first = found[-1] + 1
        return found
