"""Figures in a few characters, and their history in a line."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

_BARS = "▁▂▃▄▅▆▇█"
_ASCII_BARS = "_.:-=+*#"


def number(value: float) -> str:
    return _scaled(value, 1000, ("", "k", "M", "G", "T"))


def size(value: float) -> str:
    return _scaled(value, 1024, (" B", " KiB", " MiB", " GiB", " TiB"))


def share(value: float) -> str:
    return f"{value:.0%}"


def duration(seconds: float) -> str:
    for unit, length, least in (("d", 86_400, 2), ("h", 3600, 2), ("min", 60, 2), ("s", 1, 1)):
        if abs(seconds) >= length * least:
            return f"{_digits(seconds / length)} {unit}"
    return f"{seconds * 1000:.0f} ms" if seconds else "0"


def moment(milliseconds: int) -> str:
    try:
        return (
            f"{datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=milliseconds):%Y-%m-%d %H:%M:%S} UTC"
        )
    except OverflowError:
        return "the end of time" if milliseconds > 0 else "the start of time"


def sparkline(values: Sequence[float | None], ascii_only: bool = False) -> str:
    """From 0 to the highest value. Only 0 gets the lowest bar, and an unknown value is a gap."""
    bars = _ASCII_BARS if ascii_only else _BARS
    highest = max(filter(None, values), default=0)

    def bar(value: float) -> str:
        return bars[max(1, round(value / highest * (len(bars) - 1)))] if value > 0 else bars[0]

    return "".join(" " if value is None else bar(value) for value in values)


def _scaled(value: float, step: int, units: tuple[str, ...]) -> str:
    power = 0
    while round(value) >= step and power < len(units) - 1:
        value, power = value / step, power + 1
    return _digits(value) + units[power]


def _digits(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0") if abs(value) < 100 else f"{value:.0f}"
