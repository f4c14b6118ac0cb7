"""The event time of one input partition. Its state travels in the metadata of the committed offset."""

from collections.abc import Iterable
from typing import Any

from headrace._api.windows import Watermark, optional_duration
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME

Reading = tuple[int, bool]
"""A time, and whether its source is idle."""


def least_watermark(readings: Iterable[Reading]) -> Reading:
    """The least of those that are active. If all are idle none holds time back, so it is the greatest."""
    least, greatest = None, NO_TIME
    for time, idle in readings:
        if idle:
            greatest = max(greatest, time)
        elif least is None or time < least:
            least = time
    return (greatest, True) if least is None else (least, False)


class StreamTime:
    """The largest timestamp so far."""

    is_watermark = needs_surveys = can_idle = False
    delay = 0

    def __init__(self) -> None:
        self.latest = NO_TIME
        self.wake_at = END_OF_TIME
        """The timestamp at which the task must next pass time on to its processors."""

    def read(self) -> Reading:
        return self.latest, False

    def rise_to(self, watermark: int) -> bool:
        """Take a watermark that came with a record. Returns whether the task must pass time on."""
        return False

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
        self.needs_surveys = self.can_idle = self._idle_after is not None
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


class UpstreamWatermark(StreamTime):
    """The least of the watermarks of the tasks above a repartition topic."""

    is_watermark = needs_surveys = True

    def __init__(self) -> None:
        super().__init__()
        # Its records do not move it, so the task need not look at their timestamps.
        self.latest = END_OF_TIME
        self.idle = False
        """Never saved: the inputs may be written to while the app is stopped."""
        self.time = NO_TIME

    def read(self) -> Reading:
        return self.time, self.idle

    def rise_to(self, watermark: int) -> bool:
        if watermark <= self.time:
            return False
        self.time = watermark
        return watermark >= self.wake_at

    def hear(self, time: int, idle: bool) -> None:
        self.time, self.idle = max(time, self.time), idle

    def save(self) -> dict[str, Any]:
        return {"wm": self.time} if self.time > NO_TIME else {}

    def restore(self, saved: dict[str, Any]) -> None:
        # Format 1 kept each sender's time, those furthest behind first.
        times = [NO_TIME if time is None else time for _, time, _ in saved.get("w", ())]
        self.time = saved.get("wm", min([*times, *saved.get("rest", ())[:1]], default=NO_TIME))
