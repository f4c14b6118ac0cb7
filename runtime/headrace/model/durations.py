"""Durations such as `500ms`, `30s`, `5m`, `2h` and `7d`."""

import re
from datetime import timedelta

DURATION_PATTERN = r"^([0-9]{1,10})(ms|s|m|h|d)$"
_MILLISECONDS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}


def parse_duration(duration: object) -> int:
    """Return the milliseconds in a duration."""
    if isinstance(duration, timedelta) and duration >= timedelta(0):
        return duration // timedelta(milliseconds=1)
    match = re.fullmatch(DURATION_PATTERN, duration) if isinstance(duration, str) else None
    if match is None:
        raise ValueError(
            f"{duration!r} is not a duration: write a whole number and a unit, "
            "such as 500ms, 30s, 5m, 2h or 7d"
        )
    return int(match[1]) * _MILLISECONDS[match[2]]


def check_duration_between(field: str, duration: str, low: str, high: str) -> None:
    if not parse_duration(low) <= parse_duration(duration) <= parse_duration(high):
        raise ValueError(f"{field} must be from {low} to {high}, not {duration}")


def format_duration(milliseconds: int) -> str:
    """Write a duration in the largest unit that divides it."""
    unit, size = next(item for item in _MILLISECONDS.items() if milliseconds % item[1] == 0)
    return f"{milliseconds // size}{unit}" if milliseconds else "0s"
