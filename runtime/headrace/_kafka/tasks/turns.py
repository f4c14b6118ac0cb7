"""Shares a thread's fetches among its partitions while it has a backlog.

A fetch is small, to bound memory, and brokers fill it from its first partitions. Whenever its queue has
been full, librdkafka asks in the same order again, so the other partitions would get nothing until those
ran dry. Here partitions that have had a turn are paused until the rest have had theirs.
"""

from collections.abc import Callable

from headrace._engine.commit import TopicPartition

# A pause drops what was fetched ahead, so shorter turns would fetch more records twice.
_TURN_S = 0.5


class Turns:
    """`starving` gives the partitions that have lag, and no record waiting in their task."""

    def __init__(self, starving: Callable[[], set[TopicPartition]]) -> None:
        self._starving = starving
        self.resting: set[TopicPartition] = set()
        """To be paused."""
        self._served: set[TopicPartition] = set()
        self._waiting: set[TopicPartition] = set()
        """Those that were starving when this turn began, and have not been served in this round."""
        self._was_behind = False
        self._turn_ends_at = 0.0

    def note(self, delivered: set[TopicPartition], is_behind: bool, now: float) -> None:
        self._served |= delivered
        self._was_behind |= is_behind
        if self.resting and not is_behind and self._waiting <= self._served:
            self.start_round()
        elif now >= self._turn_ends_at:
            starving = self._starving() if self._was_behind else set()
            if self._was_behind and (self._waiting & starving) - self._served:
                self.resting = set(self._served)
            else:
                self.start_round()
            self._waiting = starving - self._served
            self._was_behind, self._turn_ends_at = False, now + _TURN_S

    def start_round(self) -> None:
        self.resting, self._served, self._waiting = set(), set(), set()
