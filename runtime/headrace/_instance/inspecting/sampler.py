"""Says where the main loop's time goes, by looking at its stack now and then.

A Python thread of its own looks up to twenty times a second. Where a RunningSampler can take the time in
which the loop computes, that thread is left with the waits. Elsewhere it takes all the samples.
"""

import contextlib
import random
import sys
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Mapping
from types import CodeType, FrameType

from headrace._engine.insight.attribution import step_of
from headrace._instance.inspecting.running import Note, RunningSampler
from headrace.model.inspection import Activity

_AT_ONCE_S, _MARGIN_S = 1e-6, 0.002
_PROFILING_PERIOD_S = 0.01
_SIGNALS_IN_A_PERIOD, _PERIODS_WHILE_BUSY = 2, 5
_BUSY_SHARE_OF_WAITS = 0.2

Stack = list[tuple[FrameType, int]]
"""Frames with their lines, the innermost first."""
Observer = Callable[[str, Stack, float], None]
"""Takes what the main loop is doing, its stack, and the seconds that the sample stands for."""


class Sampler:
    """Samples the Python thread that makes it. `activities` says what some functions and their calls do."""

    def __init__(self, activities: Mapping[CodeType, Activity], period_s: float) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        """By a step's label, or by an Activity. Take a copy before walking it."""
        self.observers: tuple[Observer, ...] = ()
        self.sampled = threading.get_ident()
        self._activities = {id(code): activity for code, activity in activities.items()}
        self._period_s = period_s
        self._stopped = threading.Event()
        self._running: RunningSampler | None = None
        with contextlib.suppress(OSError, AttributeError, ValueError):
            self._running = RunningSampler(self._look, period_s / _SIGNALS_IN_A_PERIOD)
        self._thread = threading.Thread(target=self._run, name="sampler", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopped.set()
        self._thread.join()
        if self._running is not None:
            self._running.close()
            self._running = None

    def _run(self) -> None:
        jitter, covered_to, is_busy = random.Random().uniform, time.monotonic(), False
        while True:
            period = min(self._period_s, _PROFILING_PERIOD_S) if self.observers else self._period_s
            if self._running is not None:
                self._running.sample_every(period / _SIGNALS_IN_A_PERIOD)
            # Taking the GIL from a loop that hardly waits costs it much, and finds little.
            period *= _PERIODS_WHILE_BUSY if is_busy else 1
            # The moments are chosen beforehand, so that a long call which keeps the GIL gets all of its own.
            due = covered_to + period * jitter(0.5, 1.5)
            early_s = 0 if self._running else sys.getswitchinterval() + _MARGIN_S
            if self._stopped.wait(max(0, due - early_s - time.monotonic())):
                return
            if (wait := due - time.monotonic()) > 0:
                _take_the_gil_after(wait)
            seconds = due - covered_to + (time.monotonic() - due) // period * period
            covered_to += seconds
            is_busy = self._sample(seconds) < _BUSY_SHARE_OF_WAITS * seconds

    def _sample(self, seconds: float) -> float:
        """Returns how much of that time no signal could sample."""
        if (frame := sys._current_frames().get(self.sampled)) is None:
            return seconds
        note = self._look(frame)
        if self._running is not None:
            return self._running.see(note)
        note(seconds)
        return seconds

    def _look(self, frame: FrameType) -> Note:
        """The stack is read at once, since it moves on as soon as this Python thread lets go of the GIL."""
        try:
            doing, observers = self._doing(frame), self.observers
            stack = [*traceback.walk_stack(frame)] if observers else []
        except Exception:
            # In a signal's handler, it would be taken for a failure of the record at hand.
            doing, observers, stack = "other", (), []

        def note(seconds: float) -> None:
            self.seconds[doing] += seconds
            for observe in observers:
                observe(doing, stack, seconds)

        return note

    def _doing(self, innermost: FrameType) -> str:
        frame: FrameType | None = innermost
        called = None
        while frame is not None:
            if found := self._activities.get(id(frame.f_code)) or step_of(frame, called):
                return found
            frame, called = frame.f_back, frame
        return "other"


def _take_the_gil_after(seconds: float) -> None:
    """Usually a thread gets it when another lets go, which would put all samples at those few places."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_AT_ONCE_S)
    time.sleep(seconds)
    # Python keeps whole microseconds, and rounds down.
    sys.setswitchinterval(usual + _AT_ONCE_S / 2)
