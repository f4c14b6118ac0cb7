"""The counts that all the tasks of one process add to."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import repeat
from operator import length_hint

from headrace._meters.failures import FailureLog
from headrace._meters.hot_keys import KeySketch

Tally = Iterator[None]
"""Counts the calls of `next` on it, which is the cheapest counter that Python has.

The call also lets the sampler in, which would otherwise blame the next step for a plain expression's time.
"""


def count_of(tally: Tally) -> int:
    return sys.maxsize - length_hint(tally)


class Meters:
    def __init__(self, users_packages: frozenset[str]) -> None:
        self.sent: dict[int | tuple[int, str], Tally] = defaultdict(lambda: repeat(None, sys.maxsize))
        """By node, what has left it. Below a processor with several children, also by node and child."""
        self.taken: Counter[int] = Counter()
        """By source or repartition, the records that tasks have taken from its topics."""
        self.ended: Counter[str] = Counter()
        """By step, the records whose call has ended, or that its sink has written."""
        self.failures = FailureLog(users_packages)
        self.sketches: dict[str, KeySketch] | None = None
        """By step. None while nobody may see keys, so that they cost nothing."""
