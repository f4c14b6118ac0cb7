"""Commits early while the brokers are too slow to take a whole interval's work before its timeout.

Otherwise the thread would redo the same work, and time out on it, for ever.
"""

import math
import sys

_UNLIMITED = sys.maxsize
# Shares of the time that a transaction has beyond the commit interval.
_AIM, _TOO_SLOW = 1 / 8, 1 / 4
# A quota lets a burst through and then stalls the client, so doubling could overshoot by a whole timeout.
_GROWTH = 1.5


class CommitSize:
    def __init__(self, interval_s: float, timeout_s: float) -> None:
        self._interval_s, self._spare_s = interval_s, timeout_s - interval_s
        self._limit = _UNLIMITED
        self._records = 0
        self._began_at = 0.0

    @property
    def room(self) -> int:
        """How many more records may be read before the next commit."""
        return max(0, self._limit - self._records)

    def add(self, records: int, now: float) -> None:
        if not self._records:
            self._began_at = now
        self._records += records

    def end(self, now: float) -> None:
        """The work was committed, or dropped."""
        overrun = (now - self._began_at - self._interval_s) / self._spare_s
        if self._records and overrun > _TOO_SLOW:
            self._limit = math.ceil(self._records * _AIM / min(overrun, 1))
        elif not self.room and overrun < _AIM:
            self._limit = math.ceil(self._limit * _GROWTH)
        self._records = 0
