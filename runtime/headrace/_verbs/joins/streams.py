"""Two streams joined within a span of event time.

Each side keeps a list of values under the key and the timestamp. A record that repeats both has a row of its
own, whose key ends in a *tail* that numbers it, unless a commit merges it into an earlier one. Two timelines
hold, for each side, when those rows expire, and which of them have not met a match.

A record with many results gives the first at once. The rest are a job that is put off.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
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
    key_end,
)
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME
from headrace._state.timeline import Timeline
from headrace._state.walk import Walk
from headrace._verbs.joins.joiner import StreamsJoin, compile_joiner
from headrace._verbs.joins.side_rows import SideRows, commit_with
from headrace._verbs.kit.backlog import Backlog
from headrace._verbs.kit.base import StatefulProcessor
from headrace._verbs.kit.context import Context, Forward
from headrace._verbs.kit.verb import build

_LATEST, _REPEATS = b"T", b"N"
_RESULTS_AT_ONCE = 256
_LARGEST_MERGED_ROW = 8 << 10


@dataclass(frozen=True, kw_only=True)
class StreamJoin(StreamsJoin):
    before: int
    after: int

    stored_as = "streamJoin"


@dataclass(frozen=True)
class _Side:
    is_left: bool
    prefix: bytes
    back: int
    ahead: int
    """Matches on the other side lie from `back` before a record to `ahead` after it."""
    keeps_unmatched: bool
    rows: SideRows
    unmatched: Timeline
    repeated: set[bytes] = field(default_factory=set)
    """The keys that have had a row with a tail since the last commit."""


class _Arrival(Struct, gc=False):
    is_left: bool
    key: Any
    value: Any
    timestamp: int
    headers: Headers
    late: bool
    closes: bool
    """Whether its own time closes windows, whose results come before its matches."""


class StreamJoiner(StatefulProcessor):
    def __init__(self, node: StreamJoin, context: Context, forward: Forward) -> None:
        super().__init__(node, context)
        self._forward = forward
        context.results[node.store] = self._send_alone
        self._joiner = compile_joiner(node, context)
        self._grace = node.grace
        self._left_stamp_after = node.after if node.stamps_end else 0
        self._watermarked = node.delay is not None
        # Without a watermark, one side may run far ahead.
        self._expires_by_own_time = node.grace is not None and not self._watermarked
        self._closes_by_records = node.type != "inner" and not self._watermarked
        # Kafka Streams lets a late record meet whatever is still kept. A watermark or lateTopic says not to.
        self._turns_late_away = self._watermarked or node.late_topic is not None
        left, right = (
            SideRows(self.store, self.put, prefix, expiries, scaled=False, expires=node.grace is not None)
            for prefix, expiries in ((b"L", b"A"), (b"R", b"C"))
        )
        before, after = node.before, node.after
        self._left = _Side(True, b"L", before, after, node.type != "inner", left, self.timeline(b"B"))
        self._right = _Side(False, b"R", after, before, node.type == "outer", right, self.timeline(b"D"))
        commit_with(self.store, left, right, self._merge_repeats)
        self._jobs = Backlog(self.store, self.put, context)
        self._walk: Walk | None = None

    def inputs(self) -> list[Callable[..., None]]:
        return [partial(self._process, self._left), partial(self._process, self._right)]

    @property
    def held_bytes(self) -> int:
        return self._left.rows.held_bytes + self._right.rows.held_bytes

    def work(self) -> bool:
        if self._jobs:
            self._go_on_with(_Arrival(*self._jobs.first))
            return True
        if super().work():
            return True
        if self._expires_by_own_time:
            return self._expire(self._left) or self._expire(self._right)
        return False

    def catch_up(self) -> bool:
        if self._send_unmatched(self.now):
            return True
        return self._watermarked and (self._expire(self._left) or self._expire(self._right))

    @property
    def output_time(self) -> int:
        if self._grace is None:
            return NO_TIME
        return self.now - max(self._left.ahead, self._right.ahead) - self._grace

    @property
    def waits_for_event_time(self) -> bool:
        return self._grace is not None and any(
            any(side.unmatched.rows()) for side in (self._left, self._right)
        )

    def contents(self, store: str) -> Iterator[tuple[Any, Any]]:
        self._left.rows.write()
        self._right.rows.write()
        for name, side in (("left", self._left), ("right", self._right)):
            rows = self.store.scan(side.prefix, side.prefix + AFTER_ALL_KEYS)
            for (key, timestamp), group in groupby(rows, lambda row: _key_and_time(row[0])):
                yield (name, key, timestamp), [value for _, values in group for value in values]

    def _merge_repeats(self) -> None:
        largest = min(_LARGEST_MERGED_ROW, self.context.plan.settings.max_record_bytes // 2)
        for side in (self._left, self._right):
            # By a row's tail, a match finds the record that waits for one, and a job finds its place.
            if not (side.keeps_unmatched or self._jobs):
                side.rows.merge_repeats(side.repeated, largest)
            side.repeated.clear()

    def _process(self, side: _Side, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if value is None or (key is None and not side.keeps_unmatched):
            return self.context.ignore(self.step)
        late = key is not None and self._grace is not None and timestamp + side.ahead + self._grace < self.now
        if late:
            self.late(key, value, timestamp, headers)
            if self._turns_late_away:
                return None
        closes = key is not None and self._closes_by_records and timestamp > self.now
        arrival = _Arrival(side.is_left, key, value, timestamp, headers, late, closes)
        if self._jobs or (closes and self._closes_many(timestamp)):
            return self._put_off(arrival, None)
        if (position := self._join(key, value, arrival)) is not None:
            self._put_off(arrival, position)
        return None

    def _closes_many(self, timestamp: int) -> bool:
        for sent in range(_RESULTS_AT_ONCE):
            if sent and self.context.outbox_is_full():
                break
            if not self._send_unmatched(timestamp):
                return False
        return True

    def _put_off(self, arrival: _Arrival, position: bytes | None) -> None:
        self._jobs.add(self.context.copy([*astuple(arrival)]), position)

    def _go_on_with(self, arrival: _Arrival) -> None:
        jobs = self._jobs
        if jobs.progress is None:
            if arrival.closes and self._send_unmatched(arrival.timestamp):
                return
            jobs.guarded(self._begin_job, arrival.key, arrival.value, arrival)
            if jobs.progress is None:
                jobs.finish_first()
            return
        side, other = (self._left, self._right) if arrival.is_left else (self._right, self._left)
        prefix = other.prefix + encode_key(arrival.key)
        if self._walk is None:
            other.rows.write()
            high = prefix + encode_number(arrival.timestamp + side.ahead + 1)
            self._walk = Walk(self.store, jobs.progress, high)
        if (row := self._walk.next()) is None:
            self._walk = None
            jobs.finish_first()
        else:
            jobs.progress = self._walk.position
            for other_value in row[1]:
                jobs.guarded(
                    self._match, arrival.key, arrival.value, arrival, len(prefix), row[0], [other_value]
                )

    def _begin_job(self, key: Any, value: Any, arrival: _Arrival) -> None:
        self._jobs.progress = self._join(key, value, arrival)

    def _join(self, key: Any, value: Any, arrival: _Arrival) -> bytes | None:
        """Keep a record, and send its first matches. If it has more, returns where they start."""
        side, other = (self._left, self._right) if arrival.is_left else (self._right, self._left)
        timestamp = arrival.timestamp
        if key is None:
            self._send(side, key, value, None, timestamp, arrival.headers)
            return None
        key_bytes = encode_key(key)
        tail = self._keep(side, key_bytes, value, timestamp)
        earliest, matches = timestamp - side.back, 0
        if self._expires_by_own_time:
            # Rows that have expired may not all be deleted yet.
            earliest = max(earliest, self._kept_from(other))
        for row_key, values in other.rows.ending_within(key_bytes, earliest, timestamp + side.ahead):
            if matches >= _RESULTS_AT_ONCE or (matches and self.context.outbox_is_full()):
                return row_key
            matches += len(values)
            self._match(key, value, arrival, 1 + len(key_bytes), row_key, values)
        if side.keeps_unmatched and not matches:
            if arrival.late:
                self._send(side, key, value, None, self._stamp_alone(side, timestamp), arrival.headers)
            else:
                side.unmatched.put(timestamp, key_bytes + tail, [self.context.copy(value)])
        return None

    def _match(
        self, key: Any, value: Any, arrival: _Arrival, time_at: int, row_key: bytes, values: list[Any]
    ) -> None:
        side, other = (self._left, self._right) if arrival.is_left else (self._right, self._left)
        timestamp = decode_number(row_key, time_at)
        if other.keeps_unmatched:
            suffix = row_key[1:time_at] + row_key[time_at + NUMBER_SIZE :]
            if other.unmatched.get(timestamp, suffix):
                other.unmatched.put(timestamp, suffix, None)
        left, right = (arrival.timestamp, timestamp) if arrival.is_left else (timestamp, arrival.timestamp)
        for other_value in values:
            self._send(
                side, key, value, other_value, max(left + self._left_stamp_after, right), arrival.headers
            )

    def _keep(self, side: _Side, key_bytes: bytes, value: Any, timestamp: int) -> bytes:
        """Returns the row's tail."""
        row_key, tail = side.prefix + key_bytes + encode_number(timestamp), b""
        if side.rows.has(key_bytes, timestamp, row_key) or (
            side.keeps_unmatched and side.unmatched.get(timestamp, key_bytes)
        ):
            repeats = self.store.get(_REPEATS) or 0
            self.put(_REPEATS, repeats + 1)
            tail = encode_number(repeats)
            side.repeated.add(key_bytes)
        side.rows.add(key_bytes, timestamp, row_key + tail, [self.context.copy(value)])
        if self._expires_by_own_time:
            if timestamp > (self.store.get(_LATEST + side.prefix) or NO_TIME):
                self.put(_LATEST + side.prefix, timestamp)
            self.context.unfinished |= self._expire(side)
        return tail

    def _kept_from(self, side: _Side) -> int:
        now = self.now if self._watermarked else self.store.get(_LATEST + side.prefix) or NO_TIME
        return now - side.back - side.ahead - (self._grace or 0)

    def _expire(self, side: _Side) -> bool:
        return side.rows.expire(self._kept_from(side))

    def _send_unmatched(self, now: int) -> bool:
        """Send the earliest record whose window has closed with no match, if there is one."""
        if not self._left.keeps_unmatched or (self._grace is None and now < END_OF_TIME):
            return False
        closed = now - (self._grace or 0)
        left = self._left.unmatched.first_before(closed - self._left.ahead)
        right = self._right.unmatched.first_before(closed - self._right.ahead)
        side, row = (
            (self._right, right) if right and (not left or right[0] <= left[0]) else (self._left, left)
        )
        if row is None:
            return False
        timestamp, suffix, values = row
        side.unmatched.take_first(timestamp + 1)
        stamp = self._stamp_alone(side, timestamp)
        for value in values:
            self.context.send_result(self.store.name, decode_key(suffix), value, stamp, side.is_left)
        return True

    def _stamp_alone(self, side: _Side, timestamp: int) -> int:
        return timestamp + self._left_stamp_after if side.is_left else timestamp

    def _send_alone(self, key: Any, value: Any, timestamp: int, is_left: bool) -> None:
        self._send(self._left if is_left else self._right, key, value, None, timestamp, None)

    def _send(self, side: _Side, key: Any, value: Any, other: Any, timestamp: int, headers: Headers) -> None:
        if self.context.isolates:
            value, other = self.context.copy(value), self.context.copy(other)
        left, right = (value, other) if side.is_left else (other, value)
        self._forward(key, self._joiner(key, left, right, timestamp, headers), timestamp, headers)


def _key_and_time(row_key: bytes) -> tuple[Any, int]:
    return decode_key(row_key, 1), decode_number(row_key, key_end(row_key, 1))


build.register(StreamJoin, StreamJoiner)
