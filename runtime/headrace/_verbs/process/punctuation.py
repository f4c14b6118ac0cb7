"""A callback that a processor asked for at an interval."""

from collections.abc import Callable


class Schedule:
    """In stream time the calls are aligned to the epoch, and the first comes with the first record."""

    def __init__(
        self, interval: int, callback: Callable[[int], object], by_wall_clock: bool, now: int
    ) -> None:
        if interval <= 0:
            raise ValueError("a punctuation's interval must be more than 0")
        self.callback = callback
        self.by_wall_clock = by_wall_clock
        self.cancelled = False
        self._interval = interval
        self._due = now + interval if by_wall_clock else 0
        if not by_wall_clock:
            # A restarted task has already had the call for the interval that it is in.
            self.take_turn(now)

    def cancel(self) -> None:
        self.cancelled = True

    def take_turn(self, now: int) -> bool:
        """Whether a call is due, in which case the next is set."""
        if self.cancelled or now < self._due:
            return False
        self._due += ((now - self._due) // self._interval + 1) * self._interval
        return True
