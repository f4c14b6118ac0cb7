"""The event time of one input partition. Its state travels in the metadata of the committed offset."""

from collections.abc import Iterable
from typing import Any

from headrace._data.event_time import END_OF_TIME, NO_TIME
from headrace._topology.windows import Watermark, optional_duration

# Offset metadata may have 4096 bytes. The upstream tasks that are furthest ahead are saved as one.
_MAX_SAVED_UPSTREAMS = 150

Reading = tuple[int, bool]
"""A time, and whether its source is idle."""


def least_watermark(readings: Iterable[Reading]) -> Reading:
    """The least of those that are active. If all are idle none holds time back, so it is the greatest."""
    readings = list(readings)
    active = [time for time, idle in readings if not idle]
    return (min(active), False) if active else (max((time for time, _ in readings), default=NO_TIME), True)


class StreamTime:
    """The largest timestamp so far."""

    is_watermark = False
    delay = 0

    def __init__(self) -> None:
        self.latest = NO_TIME
        self.wake_at = END_OF_TIME
        """The timestamp at which the task must next pass time on to its processors."""

    def read(self) -> Reading:
        return self.latest, False

    def tick(self, wall_clock: int, empty_at: int | None) -> bool:
        """Note when the partition was last known to have nothing to read. Returns whether time moved."""
        return False

    def save(self) -> dict[str, Any]:
        return {"t": self.latest} if self.latest > NO_TIME else {}

    def restore(self, saved: dict[str, Any]) -> None:
        self.latest = saved.get("t", NO_TIME)


class SourceWatermark(StreamTime):
    """The largest timestamp less the delay. While idle, it moves on with the wall clock."""

    is_watermark = True

    def __init__(self, watermark: Watermark) -> None:
        super().__init__()
        self.delay = optional_duration(watermark.delay) or 0
        self._idle_after = optional_duration(watermark.idle_after)
        self._quiet_since: int | None = None
        self._idle_for = 0

    def read(self) -> Reading:
        time = NO_TIME if self.latest == NO_TIME else self.latest - self.delay + self._idle_for
        return time, self._idle_for > 0

    def tick(self, wall_clock: int, empty_at: int | None) -> bool:
        if self._idle_after is None:
            return False
        before = self._idle_for
        if empty_at is None or self._quiet_since is None:
            self._quiet_since = wall_clock
        silence = 0 if empty_at is None else min(empty_at, wall_clock) - self._quiet_since
        self._idle_for = silence if silence >= self._idle_after else 0
        return self._idle_for != before


class UpstreamWatermarks(StreamTime):
    """The least of the watermarks that the tasks above a repartition topic have written into it."""

    is_watermark = True

    def __init__(self, upstreams: int) -> None:
        super().__init__()
        # Its records do not move it, so the task need not look at their timestamps.
        self.latest = END_OF_TIME
        self._upstreams: list[Reading] = [(NO_TIME, False)] * upstreams
        self._reading = least_watermark(self._upstreams)

    def read(self) -> Reading:
        return self._reading

    def hear(self, upstream: int, time: int, idle: bool) -> None:
        # A task for a new partition may write before this one has learnt of it.
        self._upstreams += [(NO_TIME, False)] * (upstream + 1 - len(self._upstreams))
        self._upstreams[upstream] = (max(time, self._upstreams[upstream][0]), idle)
        self._reading = least_watermark(self._upstreams)

    def save(self) -> dict[str, Any]:
        heard = sorted((idle, time, task) for task, (time, idle) in enumerate(self._upstreams))
        kept, rest = heard[:_MAX_SAVED_UPSTREAMS], heard[_MAX_SAVED_UPSTREAMS:]
        saved: dict[str, Any] = {
            "w": [[task, None if t == NO_TIME else t, int(idle)] for idle, t, task in kept]
        }
        if rest:
            saved["rest"] = least_watermark((time, idle) for idle, time, _ in rest)
        return saved

    def restore(self, saved: dict[str, Any]) -> None:
        if "rest" in saved:
            self._upstreams = [tuple(saved["rest"])] * len(self._upstreams)
        for task, time, idle in saved.get("w", ()):
            self.hear(task, NO_TIME if time is None else time, bool(idle))
