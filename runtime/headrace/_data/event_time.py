"""Event time, in epoch milliseconds."""

import re
from datetime import UTC, date, datetime, timedelta
from time import time_ns
from typing import Any

NO_TIME = -(2**62)
"""Time before the first record."""
UNTIMED = -2
"""The timestamp of a decoded record that has no event time of its own, such as a tombstone."""
END_OF_TIME = 2**62
"""Time at the end of a finite input, when every window closes."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_YEAR_10000 = 253_402_300_800_000
# Eight digits are a date, such as 20240131.
_EPOCH_TEXT = re.compile(r"(?![0-9]{8}$)[0-9]+")


def wall_clock() -> int:
    return time_ns() // 1_000_000


def to_timestamp(time: Any) -> int:
    """Read epoch milliseconds, ISO 8601 text, a datetime or a date. With no zone, a time is in UTC."""
    timestamp = time if type(time) is int else _milliseconds(time)
    if not 0 <= timestamp < _YEAR_10000:
        raise ValueError(f"{time!r} is not from 1970 to 9999, taking a number as epoch milliseconds")
    return timestamp


def _milliseconds(time: Any) -> int:
    if isinstance(time, str):
        text = time.strip()
        time = float(text) if _EPOCH_TEXT.fullmatch(text) else datetime.fromisoformat(text)
    if isinstance(time, float):
        # Seconds times 1000 can fall a hair short of the whole number that was meant.
        return int(round(time, 2))
    if isinstance(time, datetime):
        return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // _MILLISECOND
    if isinstance(time, date):
        return (time - _EPOCH.date()) // _MILLISECOND
    raise TypeError(f"expected epoch milliseconds, ISO 8601 text or a datetime, and got {time!r:.60}")
