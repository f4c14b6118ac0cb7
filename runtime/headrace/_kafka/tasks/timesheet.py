"""Where a thread's busy time goes. Only a part of it grows with the records, and sizes an app."""

import os
import time

# The second figure is the nanoseconds for which the thread could have run, but had no CPU.
_SCHEDULER_STATISTICS = "/proc/thread-self/schedstat"


class Stopwatch:
    """Adds up spans of time on the thread that made it."""

    def __init__(self, statistics: int | None) -> None:
        self.seconds = 0.0
        self.cpu_wait_seconds = 0.0
        self.started_at = self._waited_before = 0.0
        self._statistics = statistics

    def start(self) -> None:
        """A span that is not stopped counts for nothing."""
        self.started_at, self._waited_before = time.monotonic(), self._waited()

    def stop(self) -> float:
        """Returns the time."""
        self.cpu_wait_seconds += self._waited() - self._waited_before
        self.seconds += (now := time.monotonic()) - self.started_at
        return now

    def _waited(self) -> float:
        return 0 if self._statistics is None else int(os.pread(self._statistics, 64, 0).split()[1]) / 1e9


class Timesheet:
    def __init__(self) -> None:
        has_statistics = os.path.exists(_SCHEDULER_STATISTICS)
        self._statistics = os.open(_SCHEDULER_STATISTICS, os.O_RDONLY) if has_statistics else None
        self.processing = Stopwatch(self._statistics)
        self.committing = Stopwatch(self._statistics)
        self.at_brokers = Stopwatch(self._statistics)
        """The part of committing that waits for the transaction, however few records it has."""
        self.restoring = Stopwatch(None)

    @property
    def busy_seconds(self) -> float:
        return self.processing.seconds + self.committing.seconds

    @property
    def cpu_wait_seconds(self) -> float:
        """Of the busy time that was not spent at the brokers."""
        waited = self.processing.cpu_wait_seconds + self.committing.cpu_wait_seconds
        return max(0, waited - self.at_brokers.cpu_wait_seconds)

    def close(self) -> None:
        if self._statistics is not None:
            os.close(self._statistics)
