"""Where tumbling and hopping windows start and end. A window is known by its start, and excludes its end."""

import bisect
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from headrace._api.windows import Window
from headrace._serdes.values.event_time import EPOCH, NO_TIME, YEAR_10000

_MILLISECOND = timedelta(milliseconds=1)
_DAY = 86_400_000
# No zone has moved its clocks by more than a day, or twice within six days.
_NEARBY = 3 * _DAY
_REMEMBERED = 1 << 14


def window_bounds(window: Window) -> "Bounds":
    return Bounds(window) if window.time_zone is None else LocalBounds(window, ZoneInfo(window.time_zone))


class Bounds:
    """Windows that are all of one length."""

    def __init__(self, window: Window) -> None:
        self._size, self._advance, self._offset = window.size, window.advance, window.offset
        # As in Kafka Streams, none starts before 1970. Shifted ones must, to hold the first records.
        self._earliest = NO_TIME if window.offset else 0

    def starts(self, timestamp: int, closed_to: int = NO_TIME) -> Sequence[int]:
        """Those of the windows that hold a timestamp and end after `closed_to`, in order."""
        # This is `first_start`, written out to spare each record a call.
        start = (timestamp if timestamp > closed_to else closed_to) - self._size + self._advance
        start -= (start - self._offset) % self._advance
        return range(start if start > self._earliest else self._earliest, timestamp + 1, self._advance)

    def first_start(self, time: int) -> int:
        """That of the earliest window that ends after this time."""
        return self._round_down(time - self._size + self._advance)

    def end_of(self, start: int) -> int:
        return start + self._size

    def _round_down(self, time: int) -> int:
        return time - (time - self._offset) % self._advance


class LocalBounds(Bounds):
    """A window runs from when a zone's clocks first reach its start to when they first reach its end.

    Of several windows whose starts the clocks jump over, only the last exists. Short windows, which a change
    of the clocks leaves aligned, ignore it: so an hour that is repeated has its hourly window twice.
    """

    def __init__(self, window: Window, zone: ZoneInfo) -> None:
        super().__init__(window)
        self._zone = zone
        self._later = lru_cache(_REMEMBERED)(self._find_later)
        self._answered, self._answer = range(0), 0

    def starts(self, timestamp: int, closed_to: int = NO_TIME) -> Sequence[int]:
        found, start = [], self.first_start(max(timestamp, closed_to))
        while start <= timestamp:
            found.append(start)
            start = self._later(start, self._advance)
        return found

    def first_start(self, time: int) -> int:
        if time not in self._answered:
            if (ahead := self._steady_offset(time)) is not None:
                self._answer = super().first_start(time + ahead) - ahead
            else:
                self._answer = self._first_reaching(super().first_start(self._highest_reading(time)))
            self._answered = range(time, self.end_of(self._answer))
        return self._answer

    def end_of(self, start: int) -> int:
        return self._later(start, self._size)

    def _find_later(self, start: int, length: int) -> int:
        if self._steady_offset(start) is not None:
            return start + length
        return self._first_reaching(self._round_down(self._highest_reading(start)) + length)

    def _steady_offset(self, time: int) -> int | None:
        """The zone's offset, if the clocks change near this time in a way that these windows ignore."""
        before = self._offset_at(time - _NEARBY)
        change = abs(self._offset_at(time + _NEARBY) - before)
        return before if self._size <= change and change % self._advance == 0 else None

    def _highest_reading(self, time: int) -> int:
        """The latest local time that the clocks have shown. It stands still while they repeat themselves."""
        before, now = self._offset_at(time - _NEARBY), self._offset_at(time)
        if before <= now:
            return time + now
        return max(time + now, self._change_between(time - _NEARBY, time) - 1 + before)

    def _first_reaching(self, reading: int) -> int:
        local = _as_datetime(reading).replace(tzinfo=self._zone)
        before, after = (_utc_offset(local.replace(fold=fold)) for fold in (0, 1))
        return (
            reading - before if before >= after else self._change_between(reading - after, reading - before)
        )

    def _change_between(self, low: int, high: int) -> int:
        """The first time that has the offset of `high`."""
        offset = self._offset_at(high)
        return low + bisect.bisect(range(low, high), False, key=lambda time: self._offset_at(time) == offset)

    def _offset_at(self, time: int) -> int:
        return _utc_offset(_as_datetime(time).astimezone(self._zone))


def _as_datetime(time: int) -> datetime:
    """The times before the first record and after the last are far outside what a datetime holds."""
    return EPOCH + min(max(time, -1000 * 365 * _DAY), YEAR_10000 - _NEARBY) * _MILLISECOND


def _utc_offset(moment: datetime) -> int:
    return (moment.utcoffset() or timedelta()) // _MILLISECOND
