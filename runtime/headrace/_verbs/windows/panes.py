"""A pane is a span of time in which no window starts or ends, so that its records share all their windows."""

from headrace._api.windows import Window
from headrace._verbs.windows.bounds import Bounds


def pane_around(timestamp: int, window: Window, bounds: Bounds) -> tuple[int, int]:
    """Its start, and its end, which it excludes."""
    first = bounds.first_start(timestamp)
    end = bounds.end_of(first)
    if window.advance == window.size:
        return first, end
    last = timestamp - (timestamp - first) % window.advance
    return max(last, end - window.advance), min(last + window.advance, end)
