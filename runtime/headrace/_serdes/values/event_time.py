"""Event time, in epoch milliseconds."""

import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from time import time_ns
from typing import Any, Literal

from headrace._serdes.values.plain import plain

NO_TIME = -(2**62)
"""Time before the first record."""
UNTIMED = -2
"""The timestamp of a decoded record that has no event time of its own, such as a tombstone."""
END_OF_TIME = 2**62
"""Time at the end of a finite input, when every window closes."""

TimeUnit = Literal["s", "ms", "us", "ns"]
PER_SECOND: dict[TimeUnit, int] = {"s": 1, "ms": 1000, "us": 1_000_000, "ns": 1_000_000_000}
UNIT_NAMES: dict[TimeUnit, str] = {
    "s": "seconds",
    "ms": "milliseconds",
    "us": "microseconds",
    "ns": "nanoseconds",
}

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
YEAR_10000 = 253_402_300_800_000
# Eight digits are a date, such as 20240131.
_EPOCH_TEXT = re.compile(r"(?![0-9]{8}$)[0-9]{1,30}(\.[0-9]+)?")


def wall_clock() -> int:
    return time_ns() // 1_000_000


def to_timestamp(time: Any, unit: TimeUnit = "ms") -> int:
    """Read a number of `unit` since 1970, ISO 8601 text, a datetime or a date. With no zone, it is UTC."""
    timestamp = time if type(time) is int and unit == "ms" else _milliseconds(plain(time), unit)
    if not 0 <= timestamp < YEAR_10000:
        raise ValueError(f"{time!r} is not from 1970 to 9999, taking a number as epoch {UNIT_NAMES[unit]}")
    return timestamp


def as_number(time: Any) -> int | float | None:
    """The number that a time is given as, if it is, even in digits."""
    if type(time) is int:
        return time
    if isinstance(time, str):
        found = _EPOCH_TEXT.fullmatch(time.strip())
        return None if found is None else float(time) if found[1] else int(time)
    return float(time) if isinstance(time, float | Decimal) else None


def _milliseconds(time: Any, unit: TimeUnit) -> int:
    number = as_number(time)
    if isinstance(number, int):
        return number * 1000 // PER_SECOND[unit]
    if number is not None:
        # Seconds times 1000 can fall a hair short of the whole number that was meant.
        milliseconds = round(number * (1000 / PER_SECOND[unit]), 2)
        return int(milliseconds) if abs(milliseconds) < END_OF_TIME else NO_TIME
    if isinstance(time, str):
        time = datetime.fromisoformat(time.strip())
    if isinstance(time, datetime):
        return (time.replace(tzinfo=time.tzinfo or UTC) - EPOCH) // _MILLISECOND
    if isinstance(time, date):
        return (time - EPOCH.date()) // _MILLISECOND
    raise TypeError(f"expected epoch {UNIT_NAMES[unit]}, ISO 8601 text or a datetime, and got {time!r:.60}")
