"""dropDuplicates. Each identity has a sorted list of the timestamps of its records that were kept."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

from headrace._compile.graph.nodes import Deduplicate, Identify
from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import decode_key, encode_key
from headrace._state.sorted_lists import SortedLists
from headrace._verbs.base import StatefulProcessor
from headrace._verbs.codegen import compile_function
from headrace._verbs.context import Context, Forward


def identify(node: Identify, context: Context, forward: Forward) -> Forward:
    identity_of = compile_function(context, node.step, node.function, node.windowed)
    # In a tuple, None is an identity like any other, where a null key would be dropped.
    return lambda key, value, timestamp, headers: forward(
        (identity_of(key, value, timestamp, headers),), [key, value], timestamp, headers
    )


class Deduplicator(StatefulProcessor):
    def __init__(self, node: Deduplicate, context: Context, forward: Forward) -> None:
        super().__init__(node, context)
        self._forward = forward
        self._within = node.within
        self._watermarked = node.delay is not None
        self._lifetime = node.delay if node.within is None else node.within
        self._expiries = self.timeline(b"X")
        self._kept = SortedLists(self.store, b"K", self.put, int)

    def inputs(self) -> list[Callable[..., None]]:
        return [self._process]

    def catch_up(self) -> bool:
        return self._expiries.take_page(self.now - (self._lifetime or 0), self._forget)

    def contents(self, store: str) -> Iterator[tuple[Any, Any]]:
        for identity, rows in groupby(self._kept.rows(), lambda row: decode_key(row[0])):
            yield identity[0], max(kept[-1] for _, kept in rows)

    def _forget(self, timestamp: int, identity: bytes, _row: bool) -> None:
        self._kept.change(identity, [timestamp])

    def _process(self, identity: Any, record: Any, timestamp: int, headers: Headers) -> None:
        key, value = record
        if self._watermarked and timestamp < self.now:
            return self.late(key, value, timestamp, headers)
        identity = encode_key(identity)
        before = self._kept.up_to(identity, timestamp, 1)
        if (before and self._repeats(before[0], timestamp)) or (
            (after := self._kept.after(identity, timestamp)) is not None and self._repeats(after, timestamp)
        ):
            self.context.counts["duplicates", self.step] += 1
            return None
        expired = []
        if self._lifetime is not None:
            self._expiries.put(timestamp, identity, True)
            # While old records are replayed, time stands still and expires nothing.
            if before and before[0] < self.now - self._lifetime:
                expired = before
                self._expiries.put(before[0], identity, None)
        self._kept.change(identity, expired, timestamp)
        return self._forward(key, value, timestamp, headers)

    def _repeats(self, kept: int, timestamp: int) -> bool:
        if self._lifetime is None or abs(timestamp - kept) <= self._lifetime:
            return True
        # Spark forgets a record as soon as the watermark reaches the end of its delay.
        return self._within is None and kept + self._lifetime > self.now
