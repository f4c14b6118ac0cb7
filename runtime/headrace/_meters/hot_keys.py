"""Finds the keys that have most of a step's records, in constant memory.

A sample of the records goes into a Misra-Gries summary. Whenever that has too many keys, all lose as many
records as the middle one has, and those with none left go. So a key with more than 1/64 of them stays.
"""

import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from headrace._meters.shown import KEY_LENGTH, shown
from headrace._serdes.values.windowed import Windowed
from headrace.model.inspection import HotKey, HotKeys

_MOST_KEYS, _SHOWN_KEYS = 128, 10
# Every record counts at first, so that a slow stream's figures are exact.
_RECORDS_PER_STRIDE, _LONGEST_STRIDE = 1000, 256
_GENERATION_S = 30
_NO_OLD_VALUE: Any = object()

Sample = Callable[[Any], int]
"""Takes a key. Returns how many records it stands for, which is also how far off the next sample is."""


@dataclass
class _Generation:
    began_at: float
    records: int = 0
    counts: dict[tuple[str, int | None], int] = field(default_factory=dict)
    """By key and partition."""


class KeySketch:
    """Covers the last one or two generations, so that a key that has cooled goes within a minute."""

    def __init__(self, now: float) -> None:
        self._earlier: _Generation | None = None
        self._current = _Generation(now)
        # Users may seed the module's own generator, and count on its sequence.
        self._random = random.Random().random

    def sample(self, partition: int | None, key: Any) -> int:
        current = self._current
        stride = min(1 + current.records // _RECORDS_PER_STRIDE, _LONGEST_STRIDE)
        # A fixed stride could keep meeting the same key of a stream that repeats.
        weight = 1 + int(self._random() * (2 * stride - 1))
        current.records += weight
        while type(key) is Windowed:
            key = key.key
        if key is not None:
            place, counts = (shown(key, KEY_LENGTH), partition), current.counts
            counts[place] = counts.get(place, 0) + weight
            if len(counts) > _MOST_KEYS:
                middle = sorted(counts.values())[_MOST_KEYS // 2]
                current.counts = {each: count - middle for each, count in counts.items() if count > middle}
        return weight

    def hottest(self, now: float) -> HotKeys:
        """Call it often: this is also what ends a generation."""
        if now - self._current.began_at >= _GENERATION_S:
            self._earlier, self._current = self._current, _Generation(now)
        generations = [each for each in (self._earlier, self._current) if each]
        counts = sum((Counter(each.counts) for each in generations), Counter[tuple[str, int | None]]())
        keys = [HotKey(key, count, partition) for (key, partition), count in counts.most_common(_SHOWN_KEYS)]
        return HotKeys(now - generations[0].began_at, sum(each.records for each in generations), keys)


def sampling(receiver: Callable[..., None], sample: Sample | None) -> Callable[..., None]:
    """Wraps what takes a step's records or updates."""
    if sample is None:
        return receiver
    left = 1

    def receive(key: Any, value: Any, timestamp: int, headers: Any, old: Any = _NO_OLD_VALUE) -> None:
        nonlocal left
        if not (left := left - 1):
            left = sample(key)
        if old is _NO_OLD_VALUE:
            return receiver(key, value, timestamp, headers)
        return receiver(key, value, timestamp, headers, old)

    return receive
