"""Windows and watermarks, as users describe them."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from headrace.model.durations import parse_duration

Duration = str | timedelta
WindowType = Literal["tumbling", "hopping", "sliding", "session", "count"]
MAX_WINDOWS_PER_RECORD = 10_000

_OPTIONS = {
    "tumbling": ({"size"}, {"grace"}),
    "hopping": ({"size", "advance"}, {"grace"}),
    "sliding": ({"size"}, {"grace"}),
    "session": ({"gap"}, {"grace"}),
    "count": ({"size"}, {"advance"}),
}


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

    @classmethod
    def checked(cls, type: WindowType, **given: object) -> "Window":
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
        return cls(type, size, advance, optional_duration(given["grace"]))


def _records(count: object) -> int:
    if type(count) is not int or count >= 2**31:
        raise ValueError(f"a count window is measured in records, such as 100, not {count!r}")
    return count
