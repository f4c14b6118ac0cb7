"""How much a thread takes on in each pass of its loop, and when it commits. It is given the time."""

import math
import sys

_AIM_S = 0.1
LONGEST_PASS_S = 2 * _AIM_S
_FIRST_BATCH, _LARGEST_BATCH = 10, 2000
_UNLIMITED = sys.maxsize
# Shares of the time that a transaction has beyond the commit interval.
_COMMIT_AIM, _COMMIT_TOO_SLOW = 1 / 8, 1 / 4
# A quota lets a burst through and then stalls the client, so doubling could overshoot by a whole timeout.
_GROWTH = 1.5


class Scheduler:
    """A piece of work counts as a record."""

    def __init__(self, interval_s: float, timeout_s: float) -> None:
        self._interval_s, self._spare_s = interval_s, timeout_s - interval_s
        self._batch = _FIRST_BATCH
        self._most_in_a_commit = _UNLIMITED
        """Lowered while brokers are too slow to take an interval's work before the transaction times out.
        The thread would otherwise redo the same work, and time out on it, for ever."""
        self._records = 0
        self._began_at = self._commit_at = self._last_commit_s = 0.0

    @property
    def batch(self) -> int:
        """How many records to fetch, and at most to give each task. Short passes keep all else on time."""
        return min(self._batch, self.room)

    @property
    def room(self) -> int:
        """How many more records may be read before the next commit."""
        return max(0, self._most_in_a_commit - self._records)

    def wait_s(self, longest_s: float, now: float) -> float:
        """A wait for input must not put off the commit. librdkafka rounds down to milliseconds."""
        until_commit = self._commit_at - now
        return until_commit + 0.001 if 0 < until_commit < longest_s else longest_s

    def note_pass(self, records: int, started: float, now: float) -> None:
        """A pass that was cut short always shrinks the batch, so the records left waiting stay few."""
        if not self._records:
            self._began_at = started
        self._records += records
        if now - started >= LONGEST_PASS_S:
            self._batch = max(1, int(self._batch * _AIM_S / (now - started)))
        elif now - started < _AIM_S / 2 and records >= self._batch:
            self._batch = min(_LARGEST_BATCH, self._batch * 2)

    def is_commit_due(self, has_backlog: bool, now: float) -> bool:
        # With a backlog the interval starts after a commit, or slow ones would leave no time for work.
        return not self.room or now >= self._commit_at + (self._last_commit_s if has_backlog else 0)

    def note_commit(self, started: float, now: float) -> None:
        """The work so far was committed, or dropped."""
        self._commit_at, self._last_commit_s = started + self._interval_s, min(now - started, self._spare_s)
        overrun = (now - self._began_at - self._interval_s) / self._spare_s
        if self._records and overrun > _COMMIT_TOO_SLOW:
            self._most_in_a_commit = math.ceil(self._records * _COMMIT_AIM / min(overrun, 1))
        elif not self.room and overrun < _COMMIT_AIM:
            self._most_in_a_commit = math.ceil(self._most_in_a_commit * _GROWTH)
        self._records = 0
