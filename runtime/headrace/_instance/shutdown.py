"""What the signals so far ask of an instance's threads. It is given the time."""

import math

from headrace._kafka.ownership.events import Intent

# How long a lone instance works on for a successor that nobody has promised, and after each promise.
_FIRST_WAIT_S, _WAIT_AFTER_A_PROMISE_S = 3, 10


class Shutdown:
    """With `hand_over_s`, SIGTERM hands over within that time. Without, the instance expects a restart."""

    def __init__(self, hand_over_s: float | None) -> None:
        self._hand_over_s = hand_over_s
        self._intent = Intent.WORK
        self._deadline = math.inf
        self._successor_by = 0.0

    @property
    def has_begun(self) -> bool:
        return self._intent is not Intent.WORK

    def terminate(self, now: float) -> None:
        if self.has_begun:
            self._deadline = now
        elif self._hand_over_s is None:
            self._intent = Intent.STOP
        else:
            self._intent, self._deadline = Intent.RETIRE, now + self._hand_over_s
            self._successor_by = max(self._successor_by, now + _FIRST_WAIT_S)

    def interrupt(self) -> None:
        if self.has_begun:
            self._deadline = 0
        else:
            self._intent = Intent.RETIRE

    def fail(self) -> None:
        self._intent = Intent.STOP

    def expect_successor(self, now: float) -> None:
        if self._hand_over_s is not None:
            self._successor_by = now + _WAIT_AFTER_A_PROMISE_S

    def intent(self, now: float) -> Intent:
        if self._intent is not Intent.RETIRE:
            return self._intent
        if now >= self._deadline:
            return Intent.QUIT
        return Intent.AWAIT_HEIR if now < self._successor_by else Intent.RETIRE
