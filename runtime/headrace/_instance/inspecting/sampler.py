"""Says where the main loop's time goes, by looking at its stack now and then.

A Python thread of its own looks some twenty times a second. Where a RunningSampler can take the time in which
the loop computes, that thread is left with the waits. Elsewhere it takes all the samples.
"""

import contextlib
import logging
import random
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from types import CodeType, FrameType

from headrace._engine.insight.attribution import step_of
from headrace._instance.inspecting.running import RunningSampler
from headrace.model.inspection import Activity

_AT_ONCE_S, _MARGIN_S = 1e-6, 0.002
_PROFILING_PERIOD_S = 0.01

Observer = Callable[[str, FrameType, float], None]
"""Takes what the main loop is doing, its innermost frame, and the seconds that the sample stands for."""

log = logging.getLogger(__name__)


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
            self._running = RunningSampler(self._note)
        self._thread = threading.Thread(target=self._run, name="sampler", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopped.set()
        self._thread.join()
        if self._running is not None:
            self._running.close()
            self._running = None

    def _run(self) -> None:
        jitter, covered_to = random.Random().uniform, time.monotonic()
        while True:
            # The moments are chosen beforehand, so that a long call which keeps the GIL gets all of its own.
            period = min(self._period_s, _PROFILING_PERIOD_S) if self.observers else self._period_s
            due = covered_to + period * jitter(0.5, 1.5)
            early_s = 0 if self._running else sys.getswitchinterval() + _MARGIN_S
            if self._stopped.wait(max(0, due - early_s - time.monotonic())):
                return
            if (wait := due - time.monotonic()) > 0:
                _take_the_gil_after(wait)
            seconds = due - covered_to + (time.monotonic() - due) // period * period
            covered_to += seconds
            self._sample(seconds)

    def _sample(self, seconds: float) -> None:
        if (frame := sys._current_frames().get(self.sampled)) is None:
            return
        if self._running is None:
            self._note(frame, seconds)
        else:
            self._running.see(frame)

    def _note(self, frame: FrameType, seconds: float) -> None:
        # In a signal's handler, an exception would be taken for a failure of the record at hand.
        try:
            doing = self._doing(frame)
            self.seconds[doing] += seconds
            for observe in self.observers:
                observe(doing, frame, seconds)
        except Exception:
            log.debug("A sample of the stack failed", exc_info=True)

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
