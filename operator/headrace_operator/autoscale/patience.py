"""Short memories that keep one odd measurement from becoming a decision."""

from collections import deque

_LONGEST_GAP = 60


class Streak:
    def __init__(self) -> None:
        self._since: float | None = None

    def lasted(self, holds: bool, now: float, seconds: float) -> bool:
        """Note whether something holds now, and say whether it has for this long."""
        if not holds:
            self._since = None
            return False
        self._since = now if self._since is None else min(self._since, now)
        return now - self._since >= seconds


class Peak:
    """The highest value of a recent period."""

    def __init__(self) -> None:
        self._since = 0.0
        self._falling: deque[tuple[float, int]] = deque()

    def over(self, seconds: float, value: int, now: float) -> int | None:
        """Note a value. None until the whole period has been watched."""
        falling = self._falling
        if not falling or not 0 <= now - falling[-1][0] <= _LONGEST_GAP:
            self._since = now
            falling.clear()
        while falling and falling[-1][1] <= value:
            falling.pop()
        falling.append((now, value))
        while falling[0][0] < now - seconds:
            falling.popleft()
        return falling[0][1] if now - self._since >= seconds else None

    def falls_within(self, soon: float, seconds: float) -> bool:
        """Whether the peak of a period of `seconds` is about to pass out of it."""
        (peak_at, _), (now, _) = self._falling[0], self._falling[-1]
        return len(self._falling) > 1 and now - peak_at > seconds - soon
