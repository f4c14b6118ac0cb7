"""Two streams joined within a span of event time.

Each side keeps its values as a list under the key and the timestamp. Two timelines hold, for each side,
when those rows expire, and which of them have not met a match.
"""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from headrace._data.event_time import END_OF_TIME, NO_TIME
from headrace._data.keys import (
    AFTER_ALL_KEYS,
    NUMBER_SIZE,
    decode_key,
    decode_number,
    encode_key,
    encode_number,
)
from headrace._data.records import Headers
from headrace._processors.base import StatefulProcessor
from headrace._processors.context import Context, Forward
from headrace._processors.joins.joiner import compile_joiner
from headrace._state.timeline import Timeline
from headrace._topology.nodes import StreamJoin

_LATEST = b"T"


@dataclass(frozen=True)
class _Side:
    is_left: bool
    prefix: bytes
    back: int
    ahead: int
    """Matches on the other side lie from `back` before a record to `ahead` after it."""
    keeps_unmatched: bool
    expiries: Timeline
    unmatched: Timeline


class StreamJoiner(StatefulProcessor):
    def __init__(self, node: StreamJoin, context: Context, forward: Forward) -> None:
        super().__init__(node, context)
        self._forward = forward
        self._joiner = compile_joiner(node, context)
        self._grace = node.grace
        self._watermarked = node.delay is not None
        # Kafka Streams lets a late record meet whatever is still kept. A watermark or lateTopic says not to.
        self._turns_late_away = self._watermarked or node.late_topic is not None
        timelines = [self.timeline(prefix) for prefix in (b"A", b"B", b"C", b"D")]
        self._left = _Side(True, b"L", node.before, node.after, node.type != "inner", *timelines[:2])
        self._right = _Side(False, b"R", node.after, node.before, node.type == "outer", *timelines[2:])

    def inputs(self) -> list[Callable[..., None]]:
        return [
            partial(self._process, self._left, self._right),
            partial(self._process, self._right, self._left),
        ]

    def advance(self, now: int) -> None:
        self.now = now
        self._send_unmatched(now)
        if self._watermarked:
            self._expire(self._left, now)
            self._expire(self._right, now)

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
        for name, side in (("left", self._left), ("right", self._right)):
            for row_key, values in self.store.scan(side.prefix, side.prefix + AFTER_ALL_KEYS):
                yield (name, decode_key(row_key, 1), decode_number(row_key[-NUMBER_SIZE:])), values

    def _process(
        self, side: _Side, other: _Side, key: Any, value: Any, timestamp: int, headers: Headers
    ) -> None:
        if value is None or (key is None and not side.keeps_unmatched):
            return self.context.ignore(self.step)
        if key is None:
            return self._send(side, key, value, None, timestamp, headers)
        late = self._grace is not None and timestamp + side.ahead + self._grace < self.now
        if late:
            self.late(key, value, timestamp, headers)
            if self._turns_late_away:
                return None
        if not self._watermarked and timestamp > self.now:
            # Windows that this record's own time closes come before its matches.
            self._send_unmatched(timestamp)

        key_bytes = encode_key(key)
        self._keep(side, key_bytes, value, timestamp)
        matched = False
        low, high = encode_number(timestamp - side.back), encode_number(timestamp + side.ahead + 1)
        for row_key, values in self.store.scan(
            other.prefix + key_bytes + low, other.prefix + key_bytes + high
        ):
            matched, other_timestamp = True, decode_number(row_key[-NUMBER_SIZE:])
            if other.keeps_unmatched and other.unmatched.get(other_timestamp, key_bytes):
                other.unmatched.put(other_timestamp, key_bytes, None)
            for other_value in values:
                self._send(side, key, value, other_value, max(timestamp, other_timestamp), headers)
        if side.keeps_unmatched and not matched:
            if late:
                return self._send(side, key, value, None, timestamp, headers)
            waiting = side.unmatched.get(timestamp, key_bytes) or ()
            side.unmatched.put(timestamp, key_bytes, [*waiting, self.context.copy(value)])
        return None

    def _keep(self, side: _Side, key_bytes: bytes, value: Any, timestamp: int) -> None:
        row_key = side.prefix + key_bytes + encode_number(timestamp)
        self.put(row_key, [*(self.store.get(row_key) or ()), self.context.copy(value)])
        if self._grace is not None:
            side.expiries.put(timestamp, key_bytes, True)
            if not self._watermarked:
                # Without a watermark, one side may run far ahead, so each expires by its own time.
                latest = max(timestamp, self.store.get(_LATEST + side.prefix) or NO_TIME)
                self.put(_LATEST + side.prefix, latest)
                self._expire(side, latest)

    def _expire(self, side: _Side, now: int) -> None:
        retention = side.back + side.ahead + (self._grace or 0)
        for timestamp, key_bytes, _ in side.expiries.take_before(now - retention):
            self.store.put(side.prefix + key_bytes + encode_number(timestamp), None)

    def _send_unmatched(self, now: int) -> None:
        def closed(side: _Side) -> Iterator[tuple[int, bool, bytes, Any, _Side]]:
            for timestamp, key_bytes, values in side.unmatched.take_before(now - side.ahead - grace):
                yield timestamp, side.is_left, key_bytes, values, side

        if not self._left.keeps_unmatched or (self._grace is None and now < END_OF_TIME):
            return
        grace = self._grace or 0
        for timestamp, _, key_bytes, values, side in heapq.merge(closed(self._right), closed(self._left)):
            for value in values:
                self.context.guarded_result(
                    partial(self._send, side), decode_key(key_bytes), value, None, timestamp, None
                )

    def _send(self, side: _Side, key: Any, value: Any, other: Any, timestamp: int, headers: Headers) -> None:
        value, other = self.context.copy(value), self.context.copy(other)
        left, right = (value, other) if side.is_left else (other, value)
        self._forward(key, self._joiner(key, left, right, timestamp, headers), timestamp, headers)
