"""Two streams joined where each record has a period of its own: until a time that it names, or its window.

A record is kept until event time has passed its *end*, and a record that could then still match it is late.
So the results are those of a batch join of the records that were on time.

A row's key is its side, the record's key, a *scale*, its end, its timestamp, and a number for a record that
repeats all of those. Two timelines hold, for each side, the rows by their ends, and those with no match yet.
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import (
    AFTER_ALL_KEYS,
    NUMBER_SIZE,
    decode_key,
    decode_number,
    encode_key,
    encode_number,
)
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME
from headrace._state.timeline import Timeline
from headrace._verbs.joins.joiner import Joiner, StreamsJoin
from headrace._verbs.joins.side_rows import SideRows, commit_with
from headrace._verbs.kit.backlog import Backlog
from headrace._verbs.kit.base import StatefulProcessor
from headrace._verbs.kit.context import Context, Forward

LEFT, RIGHT = b"L", b"R"
SCALE_AT, END_AT, TIMESTAMP_AT = -3 * NUMBER_SIZE - 1, -3 * NUMBER_SIZE, -2 * NUMBER_SIZE
"""Places in a row's key, counted from its end."""

_ZERO = int.from_bytes(encode_number(0))
"""What is added to a number in a key."""
_AFTER_KEY, _TIMES = struct.Struct(">BQQQ"), struct.Struct(">QQ")
_ROWS_AT_ONCE = 256


class Arrival(Struct, gc=False):
    is_left: bool
    key: Any
    value: Any
    timestamp: int
    headers: Headers
    last: int
    """The last millisecond of its period. Its end is this, or its timestamp if that is later."""


Candidate = tuple[bytes, list[Any] | None]
"""The key of a row that was read, and the row if it matches."""


@dataclass(frozen=True)
class _Side:
    prefix: bytes
    keeps_unmatched: bool
    lag: int
    """For how long after its end a record can still be matched."""
    rows: SideRows
    unmatched: Timeline


class PeriodJoiner(StatefulProcessor):
    """A subclass says what a record's period is, and where the rows lie that match it."""

    def __init__(
        self, node: StreamsJoin, context: Context, forward: Forward, joiner: Joiner, right_lag: int = 0
    ) -> None:
        super().__init__(node, context)
        self._forward = forward
        self._joiner = joiner
        context.results[node.store] = self._send_alone
        self._grace = node.grace
        self._stamps_end = node.stamps_end
        left, right = (
            SideRows(self.store, self.put, prefix, expiries, scaled=True, expires=True)
            for prefix, expiries in ((LEFT, b"A"), (RIGHT, b"C"))
        )
        self._left = _Side(LEFT, node.type != "inner", 0, left, self.timeline(b"B"))
        self._right = _Side(RIGHT, node.type == "outer", right_lag, right, self.timeline(b"D"))
        commit_with(self.store, left, right)
        self._jobs = Backlog(self.store, self.put, context)
        self._open_from = NO_TIME

    def start(self) -> None:
        self._open_from = self.open_from

    def advance(self, now: int) -> None:
        super().advance(now)
        self._open_from = self.open_from

    def last_of(self, is_left: bool, key: Any, value: Any, timestamp: int, headers: Headers) -> int:
        """The last millisecond of a record's period."""
        raise NotImplementedError

    def candidates(
        self, arrival: Arrival, rows: SideRows, key: bytes, position: bytes
    ) -> Iterable[Candidate]:
        """Those of the other side's `rows` from `position` on, in order."""
        raise NotImplementedError

    def scale_of(self, arrival: Arrival) -> int:
        """Rows of one key are grouped by this byte. It is 0 for one that ends at its timestamp."""
        return 0

    def stamp_alone(self, timestamp: int, end: int) -> int:
        """The timestamp of a record that is written with no match."""
        return end if self._stamps_end else timestamp

    @property
    def open_from(self) -> int:
        """A record stamped earlier is late."""
        return self.closed

    @property
    def closed(self) -> int:
        """Periods that end before this time are over."""
        if self._grace is None:
            return self.now if self.now >= END_OF_TIME else NO_TIME
        return max(self.now - self._grace, NO_TIME)

    @property
    def output_time(self) -> int:
        return self._open_from - (self._right.lag if self._right.keeps_unmatched else 0)

    @property
    def waits_for_event_time(self) -> bool:
        sides = (self._left, self._right)
        return self._grace is not None and any(any(side.unmatched.rows()) for side in sides)

    def inputs(self) -> list[Callable[..., None]]:
        return [partial(self._process, True), partial(self._process, False)]

    @property
    def held_bytes(self) -> int:
        return self._left.rows.held_bytes + self._right.rows.held_bytes

    def work(self) -> bool:
        if not self._jobs:
            return super().work()
        arrival = Arrival(*self._jobs.first)
        if self._jobs.progress is None:
            self._jobs.guarded(self._begin_job, arrival.key, arrival.value, arrival)
        else:
            self._go_on_with(arrival, *self._jobs.progress)
        if self._jobs.progress is None:
            self._jobs.finish_first()
        return True

    def catch_up(self) -> bool:
        left, right, closed = self._left, self._right, self.closed
        return self._send_unmatched() or left.rows.expire(closed) or right.rows.expire(closed - right.lag)

    def contents(self, store: str) -> Iterator[tuple[Any, Any]]:
        self._left.rows.write()
        self._right.rows.write()
        for name, prefix in (("left", LEFT), ("right", RIGHT)):
            by_record: dict[tuple[bytes, int], list[Any]] = {}
            for row_key, (value, _) in self.store.scan(prefix, prefix + AFTER_ALL_KEYS):
                record = row_key[1:SCALE_AT], decode_number(row_key, TIMESTAMP_AT)
                by_record.setdefault(record, []).append(value)
            for (key, timestamp), values in by_record.items():
                yield (name, decode_key(key), timestamp), values

    def _sides(self, is_left: bool) -> tuple[_Side, _Side]:
        return (self._left, self._right) if is_left else (self._right, self._left)

    def _process(self, is_left: bool, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if value is None or (key is None and not self._sides(is_left)[0].keeps_unmatched):
            return self.context.ignore(self.step)
        if key is None:
            return self._send(is_left, key, value, None, timestamp, headers)
        if timestamp < self._open_from:
            return self.late(key, value, timestamp, headers)
        last = self.last_of(is_left, key, value, timestamp, headers)
        arrival = Arrival(is_left, key, value, timestamp, headers, last)
        if self._jobs:
            self._jobs.add(self.context.copy([*astuple(arrival)]))
        elif (progress := self._begin(arrival)) is not None:
            self._jobs.add(self.context.copy([*astuple(arrival)]), progress)
        return None

    def _begin_job(self, _key: Any, _value: Any, arrival: Arrival) -> None:
        self._jobs.progress = self._begin(arrival)

    def _begin(self, arrival: Arrival) -> list[Any] | None:
        """Send a record's first matches. If rows are left to read, returns where, and whether any matched."""
        key_bytes, matched = encode_key(arrival.key), False
        other = self._right if arrival.is_left else self._left
        for read, (row_key, row) in enumerate(self.candidates(arrival, other.rows, key_bytes, b"")):
            if read >= _ROWS_AT_ONCE or (matched and self.context.outbox_is_full()):
                return [row_key, matched]
            if row is not None:
                matched = True
                self._match(arrival.key, arrival.value, arrival, row_key, row[0])
        self._keep(key_bytes, arrival, matched)
        return None

    def _go_on_with(self, arrival: Arrival, position: bytes, matched: bool) -> None:
        other = self._right if arrival.is_left else self._left
        candidates = iter(self.candidates(arrival, other.rows, encode_key(arrival.key), position))
        for row_key, row in islice(candidates, _ROWS_AT_ONCE):
            if row is not None:
                matched = True
                self._jobs.guarded(self._match, arrival.key, arrival.value, arrival, row_key, row[0])
                if self.context.outbox_is_full():
                    break
        if (following := next(candidates, None)) is not None:
            self._jobs.progress = [following[0], matched]
        else:
            # No other record has been joined meanwhile, so none has missed this one.
            self._jobs.guarded(self._end_job, arrival.key, arrival.value, arrival, matched)
            self._jobs.progress = None

    def _end_job(self, key: Any, _value: Any, arrival: Arrival, matched: bool) -> None:
        self._keep(encode_key(key), arrival, matched)

    def _match(self, key: Any, value: Any, arrival: Arrival, row_key: bytes, other_value: Any) -> None:
        other = self._right if arrival.is_left else self._left
        if other.keeps_unmatched and other.unmatched.get(*(place := _in_timeline(row_key))):
            other.unmatched.put(*place, None)
        end, timestamp = _TIMES.unpack_from(row_key, END_AT)
        # A row's end is never before its timestamp.
        timestamp = (end if self._stamps_end else timestamp) - _ZERO
        if arrival.timestamp > timestamp:
            timestamp = arrival.timestamp
        if self._stamps_end and arrival.last > timestamp:
            timestamp = arrival.last
        self._send(arrival.is_left, key, value, other_value, timestamp, arrival.headers)

    def _keep(self, key_bytes: bytes, arrival: Arrival, matched: bool) -> None:
        side, timestamp = self._left if arrival.is_left else self._right, arrival.timestamp
        end, scale = (arrival.last, self.scale_of(arrival)) if arrival.last > timestamp else (timestamp, 0)
        first = side.prefix + key_bytes + _AFTER_KEY.pack(scale, end + _ZERO, timestamp + _ZERO, _ZERO)
        row_key = side.rows.next_repeat(key_bytes, end, first)
        side.rows.add(key_bytes, end, row_key, [self.context.copy(arrival.value), arrival.last])
        if side.keeps_unmatched and not matched:
            side.unmatched.put(*_in_timeline(row_key), True)

    def _send_unmatched(self) -> bool:
        """Send the record whose period was the first to end with no match, if there is one."""
        if not self._left.keeps_unmatched:
            return False
        left = self._left.unmatched.first_before(self.closed)
        right = self._right.unmatched.first_before(self.closed - self._right.lag)
        is_left = not right or bool(left and left[0] < right[0])
        if (due := left if is_left else right) is None:
            return False
        side, (end, suffix, _) = self._sides(is_left)[0], due
        side.unmatched.take_first(end + 1)
        value, _ = side.rows.get(suffix[: SCALE_AT + NUMBER_SIZE], _row_key(side, end, suffix))
        timestamp = self.stamp_alone(decode_number(suffix, TIMESTAMP_AT), end)
        self.context.send_result(self.store.name, decode_key(suffix), value, timestamp, is_left)
        return True

    def _send_alone(self, key: Any, value: Any, timestamp: int, is_left: bool) -> None:
        self._send(is_left, key, value, None, timestamp, None)

    def _send(
        self, is_left: bool, key: Any, value: Any, other: Any, timestamp: int, headers: Headers
    ) -> None:
        if self.context.isolates:
            value, other = self.context.copy(value), self.context.copy(other)
        left, right = (value, other) if is_left else (other, value)
        self._forward(key, self._joiner(key, left, right, timestamp, headers), timestamp, headers)


def _in_timeline(row_key: bytes) -> tuple[int, bytes]:
    return decode_number(row_key, END_AT), row_key[1:END_AT] + row_key[TIMESTAMP_AT:]


def _row_key(side: _Side, end: int, suffix: bytes) -> bytes:
    return side.prefix + suffix[:TIMESTAMP_AT] + encode_number(end) + suffix[TIMESTAMP_AT:]
