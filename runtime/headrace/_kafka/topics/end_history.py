"""Turns a lag in records into one in seconds, by when the partition's end passed each offset.

Record timestamps cannot do that: they may be event times from long ago.
"""

import bisect

_MOST_SAMPLES = 64


class EndHistory:
    def __init__(self) -> None:
        self._times: list[float] = []
        self._ends: list[int] = []

    def note(self, time: float, end: int) -> None:
        if self._ends and end < self._ends[-1]:
            self._times, self._ends = [], []
        if self._ends[-2:] == [end, end]:
            self._times[-1] = time
            return
        self._times.append(time)
        self._ends.append(end)
        if len(self._ends) > _MOST_SAMPLES:
            # The older half is thinned, so that the history reaches ever further back.
            del self._times[1 : _MOST_SAMPLES // 2 : 2], self._ends[1 : _MOST_SAMPLES // 2 : 2]

    def age_of(self, offset: int, now: float) -> float:
        """Seconds since the record at this offset was written; 0 if it has not been."""
        times, ends = self._times, self._ends
        after = bisect.bisect_right(ends, offset)
        if after == len(ends):
            return 0
        if after == 0:
            # It is older than the history: assume the rate that has been seen, if there is one.
            written, watched = ends[-1] - ends[0], times[-1] - times[0]
            earlier = (ends[0] - offset) * watched / written if written else 0
            # A short look may have caught a lull, such as the rebalance that brought the partition here.
            return now - times[0] + min(earlier, watched**2)
        share = (offset + 1 - ends[after - 1]) / (ends[after] - ends[after - 1])
        return now - times[after - 1] - share * (times[after] - times[after - 1])
