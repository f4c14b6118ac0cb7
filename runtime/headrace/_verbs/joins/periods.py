"""Two streams joined where each record has a period of its own: until a time that it names, or its window.

A record is kept until event time has passed its *end*, and a record that could then still match it is late.
So the results are those of a batch join of the records that were on time.

A row's key is its side, the record's key, a *scale*, its end, its timestamp, and a number for a record that
repeats all of those. Two timelines hold, for each side, the rows by their ends, and those with no match yet.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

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
from headrace._verbs.kit.backlog import Backlog
from headrace._verbs.kit.base import StatefulProcessor
from headrace._verbs.kit.context import Context, Forward

LEFT, RIGHT = b"L", b"R"
SCALE_AT, END_AT, TIMESTAMP_AT = -3 * NUMBER_SIZE - 1, -3 * NUMBER_SIZE, -2 * NUMBER_SIZE
"""Places in a row's key, counted from its end."""

_FIRST = encode_number(0)
_ROWS_AT_ONCE = 256


class Arrival(NamedTuple):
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
    expiries: Timeline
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
        timelines = [self.timeline(prefix) for prefix in (b"A", b"B", b"C", b"D")]
        self._left = _Side(LEFT, node.type != "inner", 0, *timelines[:2])
        self._right = _Side(RIGHT, node.type == "outer", right_lag, *timelines[2:])
        self._jobs = Backlog(self.store, self.put, context)

    def last_of(self, is_left: bool, key: Any, value: Any, timestamp: int, headers: Headers) -> int:
        """The last millisecond of a record's period."""
        raise NotImplementedError

    def candidates(self, arrival: Arrival, prefix: bytes, position: bytes) -> Iterator[Candidate]:
        """Rows of the other side from `position` on, in order. `prefix` is that side and the key."""
        raise NotImplementedError

    def scale_of(self, arrival: Arrival) -> int:
        """Rows of one key are grouped by this byte."""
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
        return self.open_from - (self._right.lag if self._right.keeps_unmatched else 0)

    @property
    def waits_for_event_time(self) -> bool:
        sides = (self._left, self._right)
        return self._grace is not None and any(any(side.unmatched.rows()) for side in sides)

    def inputs(self) -> list[Callable[..., None]]:
        return [partial(self._process, True), partial(self._process, False)]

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
        return self._send_unmatched() or self._expire(self._left) or self._expire(self._right)

    def contents(self, store: str) -> Iterator[tuple[Any, Any]]:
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
        if timestamp < self.open_from:
            return self.late(key, value, timestamp, headers)
        last = self.last_of(is_left, key, value, timestamp, headers)
        arrival = Arrival(is_left, key, value, timestamp, headers, last)
        if self._jobs:
            self._jobs.add(self.context.copy([*arrival]))
        elif (progress := self._begin(arrival)) is not None:
            self._jobs.add(self.context.copy([*arrival]), progress)
        return None

    def _begin_job(self, _key: Any, _value: Any, arrival: Arrival) -> None:
        self._jobs.progress = self._begin(arrival)

    def _begin(self, arrival: Arrival) -> list[Any] | None:
        """Send a record's first matches. If rows are left to read, returns where, and whether any matched."""
        key_bytes, matched = encode_key(arrival.key), False
        prefix = self._sides(arrival.is_left)[1].prefix + key_bytes
        for read, (row_key, row) in enumerate(self.candidates(arrival, prefix, prefix)):
            if read >= _ROWS_AT_ONCE or (matched and self.context.outbox_is_full()):
                return [row_key, matched]
            if row is not None:
                matched = True
                self._match(arrival.key, arrival.value, arrival, row_key, row[0])
        self._keep(key_bytes, arrival, matched)
        return None

    def _go_on_with(self, arrival: Arrival, position: bytes, matched: bool) -> None:
        prefix = self._sides(arrival.is_left)[1].prefix + encode_key(arrival.key)
        candidates = self.candidates(arrival, prefix, position)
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
        other = self._sides(arrival.is_left)[1]
        if other.keeps_unmatched and other.unmatched.get(*(place := _in_timeline(row_key))):
            other.unmatched.put(*place, None)
        timestamp = max(arrival.timestamp, decode_number(row_key, TIMESTAMP_AT))
        if self._stamps_end:
            timestamp = max(timestamp, arrival.last, decode_number(row_key, END_AT))
        self._send(arrival.is_left, key, value, other_value, timestamp, arrival.headers)

    def _keep(self, key_bytes: bytes, arrival: Arrival, matched: bool) -> None:
        side, end = self._sides(arrival.is_left)[0], max(arrival.last, arrival.timestamp)
        times = encode_number(end) + encode_number(arrival.timestamp)
        stem = b"%b%b%c%b" % (side.prefix, key_bytes, self.scale_of(arrival), times)
        row_key = stem + _FIRST
        if self.store.get(row_key) is not None:
            latest, _ = next(self.store.scan(stem, stem + AFTER_ALL_KEYS, reverse=True))
            row_key = stem + encode_number(decode_number(latest, len(stem)) + 1)
        self.put(row_key, [self.context.copy(arrival.value), arrival.last])
        place = _in_timeline(row_key)
        side.expiries.put(*place, True)
        if side.keeps_unmatched and not matched:
            side.unmatched.put(*place, True)

    def _expire(self, side: _Side) -> bool:
        return side.expiries.take_page(
            self.closed - side.lag, lambda end, suffix, _: self.store.put(_row_key(side, end, suffix), None)
        )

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
        value, _ = self.store.get(_row_key(side, end, suffix))
        timestamp = self.stamp_alone(decode_number(suffix, TIMESTAMP_AT), end)
        self.context.send_result(self.store.name, decode_key(suffix), value, timestamp, is_left)
        return True

    def _send_alone(self, key: Any, value: Any, timestamp: int, is_left: bool) -> None:
        self._send(is_left, key, value, None, timestamp, None)

    def _send(
        self, is_left: bool, key: Any, value: Any, other: Any, timestamp: int, headers: Headers
    ) -> None:
        value, other = self.context.copy(value), self.context.copy(other)
        left, right = (value, other) if is_left else (other, value)
        self._forward(key, self._joiner(key, left, right, timestamp, headers), timestamp, headers)


def _in_timeline(row_key: bytes) -> tuple[int, bytes]:
    return decode_number(row_key, END_AT), row_key[1:END_AT] + row_key[TIMESTAMP_AT:]


def _row_key(side: _Side, end: int, suffix: bytes) -> bytes:
    return side.prefix + suffix[:TIMESTAMP_AT] + encode_number(end) + suffix[TIMESTAMP_AT:]
