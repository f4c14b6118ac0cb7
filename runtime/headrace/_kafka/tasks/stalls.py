"""Notices an input that has records in the log, and gets none of them. It is given the time.

librdkafka reports nothing when it stops fetching a partition, as when it misses the end of its own pause.
"""

from collections.abc import Callable, Mapping

from headrace._engine.commit import TopicPartition

_LOOK_EVERY_S = 2


class Stalls:
    """`starving` gives the partitions that have lag and no record waiting, with how far each is fetched."""

    def __init__(self, starving: Callable[[], Mapping[TopicPartition, int]], patience_s: float) -> None:
        self.stalled: TopicPartition | None = None
        self._starving = starving
        self._most_looks = patience_s / _LOOK_EVERY_S
        self._looks: dict[tuple[TopicPartition, int], int] = {}
        """Looks are counted, since time in which the thread was busy or frozen proves nothing."""
        self._look_at = 0.0

    def note(self, is_behind: bool, now: float) -> None:
        """While a thread is behind, a partition may rightly wait long for its turn."""
        if not is_behind and now >= self._look_at:
            self._look_at = now + _LOOK_EVERY_S
            self._looks = {each: self._looks.get(each, 0) + 1 for each in self._starving().items()}
            self.stalled = next((at for (at, _), n in self._looks.items() if n > self._most_looks), None)
