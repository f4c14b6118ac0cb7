"""Windows and watermarks, as users describe them."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Literal
from zoneinfo import available_timezones

from headrace._errors import BadValueError
from headrace.model.durations import format_duration, parse_duration
from headrace.model.spelling import suggestion

Duration = str | timedelta
WindowType = Literal["tumbling", "hopping", "sliding", "session", "count"]
ResultTime = Literal["latest", "end"]
MAX_WINDOWS_PER_RECORD = 10_000

_OPTIONS = {
    "tumbling": ({"size"}, {"grace"}),
    "hopping": ({"size", "advance"}, {"grace"}),
    "sliding": ({"size"}, {"grace"}),
    "session": ({"gap"}, {"grace"}),
    "count": ({"size"}, {"advance"}),
}
_ALIGNED = ("tumbling", "hopping")


def optional_duration(duration: object) -> int | None:
    return None if duration is None else parse_duration(duration)


@dataclass(frozen=True)
class Watermark:
    """Says that each partition's records are at most `delay` out of order."""

    delay: Duration
    idle_after: Duration | None = None
    """After this long without records, a partition holds nothing back, and time follows the clock."""
    max_ahead: Duration | None = None
    """A record stamped further than this into the future follows the error policy."""


@dataclass(frozen=True)
class Window:
    type: WindowType
    size: int
    """Milliseconds, or records for a count window. For a session, its gap."""
    advance: int
    grace: int | None
    """None if it never closes."""
    time_zone: str | None = None
    """None for UTC."""
    offset: int = 0
    result_time: ResultTime = "latest"

    @classmethod
    def checked(
        cls,
        type: WindowType,
        *,
        time_zone: object = None,
        offset: object = None,
        result_time: ResultTime = "latest",
        **given: object,
    ) -> "Window":
        required, optional = _OPTIONS[type]
        named = {name for name, value in given.items() if value is not None}
        if missing := sorted(required - named):
            raise ValueError(f"a {type} window needs {missing[0]}")
        if extra := sorted(named - required - optional):
            takes = " and ".join(sorted(required | optional))
            raise ValueError(f"a {type} window takes {takes}, not {extra[0]}")
        measure = _records if type == "count" else parse_duration
        size = measure(given["gap" if type == "session" else "size"])
        advance = size if given["advance"] is None else measure(given["advance"])
        if size <= 0 or advance <= 0:
            raise ValueError("a window's size, advance and gap must be more than 0")
        if advance > size:
            raise ValueError("advance is larger than size, so some records would be in no window")
        if size > advance * MAX_WINDOWS_PER_RECORD:
            raise ValueError(f"a record may be in {MAX_WINDOWS_PER_RECORD} windows: raise advance")
        if type not in _ALIGNED and (time_zone, offset) != (None, None):
            raise ValueError(
                f"a {type} window starts with a record, so timeZone and offset cannot align it: "
                "they are for tumbling and hopping windows"
            )
        if (shift := optional_duration(offset) or 0) >= advance:
            raise ValueError(f"a window starts every {format_duration(advance)}, so offset must be less")
        if type == "count" and result_time == "end":
            raise ValueError("a count window ends at a number of records, so resultTime cannot be its end")
        grace = optional_duration(given["grace"])
        return cls(type, size, advance, grace, _time_zone(time_zone), shift, result_time)

    def last_millisecond(self, end: int) -> int:
        return end - 1 if self.type in _ALIGNED else end


def _time_zone(zone: object) -> str | None:
    if zone is None or (name := str(zone)) == "UTC":
        return None
    if name not in _time_zones():
        hint = suggestion(name, _time_zones())
        raise BadValueError(
            f"{name!r} is not the IANA name of a time zone, such as Europe/Berlin{hint}", name
        )
    return name


@cache
def _time_zones() -> list[str]:
    # Some systems list their own zone, which may differ from pod to pod.
    return sorted(available_timezones() - {"localtime"})


def _records(count: object) -> int:
    if type(count) is not int or count >= 2**31:
        raise ValueError(f"a count window is measured in records, such as 100, not {count!r}")
    return count
