"""Measures status.rate, and says when it is worth a write of its own. Belongs to one app."""

from collections import deque
from collections.abc import Sequence

from headrace.model.intake import Positions, positions_in, taken_between
from headrace_operator.observed import Instance

_SPAN_SECONDS = 30
_SHORTEST_SPAN_SECONDS = 4
_QUIET_SECONDS = 60
_TOLERANCE = 0.25


class RateMeter:
    def __init__(self) -> None:
        self._positions: Positions | None = None
        self._taken: deque[tuple[float, int]] = deque()
        """At each look, the total since the tasks last moved."""

    def measure(self, instances: Sequence[Instance], now: float, recorded: float | None) -> float | None:
        """The recorded rate stands until there is enough to go by, so a new operator writes nothing."""
        positions = positions_in(each.report for each in instances if each.report)
        gain, self._positions = taken_between(self._positions, positions), positions
        if gain is None:
            self._taken.clear()
        if positions is None:
            return None
        self._taken.append((now, self._taken[-1][1] + gain if gain is not None else 0))
        while len(self._taken) > 2 and now - self._taken[1][0] >= _SPAN_SECONDS:
            self._taken.popleft()
        (since, first), (_, last) = self._taken[0], self._taken[-1]
        if now - since < _SHORTEST_SPAN_SECONDS:
            return 0 if recorded is None and not any(positions.values()) else recorded
        return float(f"{(last - first) / (now - since):.3g}")


def is_worth_a_write(recorded: float | None, rate: float | None, seconds_since_write: float) -> bool:
    """A rate goes with any other change. Without one, it waits until the recorded rate would mislead."""
    if recorded == rate or seconds_since_write < _QUIET_SECONDS:
        return False
    return recorded is None or rate is None or abs(rate - recorded) > _TOLERANCE * max(rate, recorded)
