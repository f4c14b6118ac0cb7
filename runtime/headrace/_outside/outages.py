"""What a step waits for, and since when."""

import logging
import random
import threading
import time

from headrace._errors import ServiceUnavailable

_FIRST_BACKOFF_S, _LONGEST_BACKOFF_S = 0.1, 5
_MAX_CAUSE_LENGTH = 500

log = logging.getLogger(__name__)

Outage = tuple[float, ServiceUnavailable]
"""When it began, by the monotonic clock, and what it is."""


def backoff_s(failures: int) -> float:
    """With jitter, so that calls which failed together do not return together."""
    return float(min(_LONGEST_BACKOFF_S, _FIRST_BACKOFF_S * 2 ** min(failures - 1, 10))) * random.uniform(
        0.5, 1
    )


def described(error: BaseException) -> str:
    name = "" if isinstance(error, ServiceUnavailable) else f"{type(error).__name__}: "
    text = " ".join(f"{name}{error}".split()).removesuffix(":")[:_MAX_CAUSE_LENGTH]
    return text.encode(errors="backslashreplace").decode()


class Outages:
    """Of the calls or writes of one step that wait for something. Any thread may use it."""

    def __init__(self, step: str) -> None:
        self._step = step
        self._waiting: dict[object, Outage] = {}
        self._lock = threading.Lock()
        self._logged_at = -float("inf")

    def note(self, waiter: object, where: str, error: BaseException, reason: str) -> None:
        reason = error.reason if isinstance(error, ServiceUnavailable) else reason
        outage, now = (
            ServiceUnavailable(f"{self._step} waits{where}: {described(error)}", reason),
            time.monotonic(),
        )
        with self._lock:
            self._waiting[waiter] = (self._waiting.get(waiter, (now,))[0], outage)
        # Hundreds of calls meet the same outage, again and again.
        if now - self._logged_at > 6 * _LONGEST_BACKOFF_S:
            self._logged_at = now
            log.warning("%s", outage, exc_info=None if isinstance(error, ServiceUnavailable) else error)

    def end(self, waiter: object) -> None:
        with self._lock:
            self._waiting.pop(waiter, None)

    @property
    def oldest(self) -> Outage | None:
        with self._lock:
            return next(iter(self._waiting.values()), None)
