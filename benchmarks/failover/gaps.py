"""What a reader's arrivals say: how long output stopped, and whether it was exact."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple


class Gap(NamedTuple):
    seconds: float
    since: float


def longest_gap(partitions: Iterable[Sequence[float]], start: float, end: float) -> Gap:
    """The longest silence of any partition that overlaps the span, counted whole.

    Each partition needs an arrival on both sides of the span, or a silence would have no known length.
    """
    gaps = []
    for times in partitions:
        if not times or times[0] > start or times[-1] < end:
            raise ValueError("a partition has no output from before the span, or none from after it")
        gaps += [Gap(last - first, first) for first, last in pairwise(times) if last > start and first < end]
    return max(gaps)


class Tally:
    """Checks that the nth answer for a key has the count n, and the checksum of the row asked for."""

    def __init__(self) -> None:
        self._asked: dict[bytes, list[tuple[int, float]]] = defaultdict(list)
        self._answered: dict[bytes, int] = defaultdict(int)
        self.wrong: list[str] = []

    def ask(self, key: bytes, checksum: int, time: float) -> None:
        self._asked[key].append((checksum, time))

    def answer(self, key: bytes, value: bytes) -> float | None:
        """Returns when it was asked for, if it is right."""
        self._answered[key] += 1
        count = self._answered[key]
        if count > len(self._asked[key]):
            self.wrong.append(f"{key!r} has {value!r}, which nothing asked for")
            return None
        checksum, time = self._asked[key][count - 1]
        if value != (expected := b"%d:%d" % (count, checksum)):
            self.wrong.append(f"{key!r} has {value!r} in place of {expected!r}")
            return None
        return time

    def has_answered(self, until: float) -> bool:
        """Whether all that was asked by then has had an answer, right or wrong."""
        return all(
            self._answered[key] >= len(asked) or asked[self._answered[key]][1] > until
            for key, asked in list(self._asked.items())
        )
