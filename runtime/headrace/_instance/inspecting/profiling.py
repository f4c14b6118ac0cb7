"""Gathers the sampler's stacks for one request."""

import linecache
import sys
import threading
import traceback
from collections import defaultdict
from collections.abc import Callable
from types import FrameType

from headrace._compile.plan.step_map import StepMap
from headrace._meters.code import is_generated, is_users, step_at
from headrace.model.inspection import Frame, Profile, Stack

_BESIDE = "calls and sinks"
_DEEPEST, _LONGEST_LINE = 128, 200


class Profiling:
    def __init__(self, thread: int, steps: StepMap, sampled: int, name_of: Callable[[str], str]) -> None:
        self._thread = thread
        self._steps = steps
        self._sampled = sampled
        self._name_of = name_of
        self._seconds = 0.0
        self._stacks: dict[tuple[str, tuple[Frame, ...]], float] = defaultdict(float)

    def observe(self, doing: str, innermost: FrameType, seconds: float) -> None:
        self._seconds += seconds
        self._stacks[self._name_of(doing), self._frames(innermost)] += seconds
        for ident, frame in sys._current_frames().items():
            frames = () if ident in (self._sampled, threading.get_ident()) else self._frames(frame)
            if any(each.is_users for each in frames):
                self._stacks[_BESIDE, frames] += seconds

    def finish(self) -> Profile:
        stacks = self._stacks.copy().items()
        return Profile(self._seconds, [Stack(self._thread, it[0], [*it[1]], time) for it, time in stacks])

    def _frames(self, innermost: FrameType) -> tuple[Frame, ...]:
        frames = [self._frame(*each) for each in [*traceback.walk_stack(innermost)][:_DEEPEST]]
        return tuple(each for each in reversed(frames) if each is not None)

    def _frame(self, frame: FrameType, line: int | None) -> Frame | None:
        file, line = frame.f_code.co_filename, line or 0
        if is_generated(file):
            step = self._steps.id_of(step_at(file, line) or "")
            return Frame(step, "<topology>", 0) if step else None
        if is_users(frame, self._steps.packages):
            text = linecache.getline(file, line).strip()[:_LONGEST_LINE]
            return Frame(frame.f_code.co_qualname, file, line, True, text or None)
        return Frame(frame.f_code.co_qualname, file, line)
