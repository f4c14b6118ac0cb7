"""Waiting for a condition, in place of sleeping for a guessed time."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_FIRST_PAUSE = 0.02


class GiveUp(Exception):
    """Raised by a condition that can no longer come true, to end the wait at once."""


def wait_for(
    description: str, condition: Callable[[], T | None], timeout: float = 60, longest_pause: float = 0.5
) -> T:
    """Return the first truthy result of `condition`. An exception from it means "not yet"."""
    deadline = time.monotonic() + timeout
    pause = _FIRST_PAUSE
    while True:
        error = None
        try:
            if value := condition():
                return value
            last = f"last value: {value!r}"
        except GiveUp as reason:
            raise AssertionError(f"Gave up waiting for {description}: {reason}") from reason
        except Exception as raised:
            error = raised
            last = f"last error: {type(raised).__name__}: {raised}"
        if time.monotonic() >= deadline:
            raise AssertionError(f"Timed out after {timeout:g}s waiting for {description}; {last}") from error
        time.sleep(pause)
        pause = min(pause * 1.5, longest_pause)
