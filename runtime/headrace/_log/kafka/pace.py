"""Keeps each pass of the loop short, so that slow steps do not delay commits, rebalances and reports."""

import time
from collections.abc import Callable

_AIM_S = 0.1
LONGEST_PASS_S = 2 * _AIM_S
_FIRST_BATCH, _LARGEST_BATCH = 10, 5000
_LARGEST_SLICE = 128


class Pace:
    def __init__(self) -> None:
        self.batch = _FIRST_BATCH
        """How many records to fetch, and at most to give each task."""

    def note(self, fetched: int, elapsed: float) -> None:
        """A pass that was cut short always shrinks the batch, so the records left waiting stay few."""
        if elapsed >= LONGEST_PASS_S:
            self.batch = max(1, int(self.batch * _AIM_S / elapsed))
        elif elapsed < _AIM_S / 2 and fetched == self.batch:
            self.batch = min(_LARGEST_BATCH, self.batch * 2)


def in_slices(process: Callable[[int], int], limit: int, deadline: float) -> tuple[int, bool]:
    """Process up to `limit` records, and at least one. Returns how many, and whether more may be waiting.

    The batch fits the records before it. These may cost far more: they may be another task's, or pass a
    filter that those did not.
    """
    done = 0
    while True:
        size = min(3 * done + 1, _LARGEST_SLICE, limit - done)
        done += (count := process(size))
        if count < size or done == limit or time.monotonic() >= deadline:
            return done, count == size
