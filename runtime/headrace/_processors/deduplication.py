"""dropDuplicates. A row is the sorted timestamps of the records that were kept, under their identity."""

import bisect
from collections.abc import Callable, Iterator
from typing import Any

from headrace._data.keys import AFTER_ALL_KEYS, decode_key, encode_key
from headrace._data.records import Headers
from headrace._processors.base import StatefulProcessor
from headrace._processors.codegen import compile_function
from headrace._processors.context import Context, Forward
from headrace._topology.nodes import Deduplicate, Identify

_SEEN = b"K"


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

    def inputs(self) -> list[Callable[..., None]]:
        return [self._process]

    def advance(self, now: int) -> None:
        self.now = now
        for _, identity, _ in self._expiries.take_before(now - (self._lifetime or 0)):
            self.store.put(_SEEN + identity, self.store.get(_SEEN + identity)[1:] or None)

    def contents(self, store: str) -> Iterator[tuple[Any, Any]]:
        rows = self.store.scan(_SEEN, _SEEN + AFTER_ALL_KEYS)
        return ((decode_key(key, 1)[0], kept[-1]) for key, kept in rows)

    def _process(self, identity: Any, record: Any, timestamp: int, headers: Headers) -> None:
        key, value = record
        if self._watermarked and timestamp < self.now:
            return self.late(key, value, timestamp, headers)
        identity = encode_key(identity)
        kept = self.store.get(_SEEN + identity) or []
        place = bisect.bisect_left(kept, timestamp)
        if any(self._repeats(neighbour, timestamp) for neighbour in kept[max(0, place - 1) : place + 1]):
            self.context.counts["duplicates", self.step] += 1
            return None
        kept = [*kept[:place], timestamp, *kept[place:]]
        if self._lifetime is not None:
            self._expiries.put(timestamp, identity, True)
            # While old records are replayed, time stands still and expires nothing.
            if place and kept[place - 1] < self.now - self._lifetime:
                self._expiries.put(kept.pop(place - 1), identity, None)
        self.put(_SEEN + identity, kept)
        return self._forward(key, value, timestamp, headers)

    def _repeats(self, kept: int, timestamp: int) -> bool:
        if self._lifetime is None or abs(timestamp - kept) <= self._lifetime:
            return True
        # Spark forgets a record as soon as the watermark reaches the end of its delay.
        return self._within is None and kept + self._lifetime > self.now
