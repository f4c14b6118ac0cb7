"""Gathers the sampler's stacks for one request."""

import linecache
import sys
import threading
import traceback
from collections import defaultdict
from collections.abc import Callable
from types import FrameType

from msgspec.structs import replace

from headrace._compile.plan.step_map import StepMap
from headrace._instance.inspecting import sampler
from headrace._meters.code import is_generated, is_users, step_at
from headrace._meters.shown import encodable
from headrace.model.inspection import Frame, Profile, Stack

_BESIDE = "calls and sinks"
_DEEPEST, _LONGEST_LINE = 128, 200


class Profiling:
    """`observe` may run in a signal's handler, so it only takes notes, and `finish` reads the source."""

    def __init__(self, thread: int, steps: StepMap, sampled: int, name_of: Callable[[str], str]) -> None:
        self._thread = thread
        self._steps = steps
        self._sampled = sampled
        self._name_of = name_of
        self._seconds = 0.0
        self._stacks: dict[tuple[str, tuple[Frame, ...]], float] = defaultdict(float)

    def observe(self, doing: str, stack: sampler.Stack, seconds: float) -> None:
        self._seconds += seconds
        self._stacks[self._name_of(doing), self._frames(stack)] += seconds
        for ident, frame in sys._current_frames().items():
            is_beside = ident not in (self._sampled, threading.get_ident())
            frames = self._frames([*traceback.walk_stack(frame)]) if is_beside else ()
            if any(each.is_users for each in frames):
                self._stacks[_BESIDE, frames] += seconds

    def finish(self) -> Profile:
        stacks = [
            Stack(self._thread, doing, [*map(_with_text, frames)], seconds)
            for (doing, frames), seconds in self._stacks.copy().items()
        ]
        return Profile(self._seconds, stacks)

    def _frames(self, stack: sampler.Stack) -> tuple[Frame, ...]:
        frames = [self._frame(frame, line or 0) for frame, line in stack[:_DEEPEST]]
        return tuple(each for each in reversed(frames) if each is not None)

    def _frame(self, frame: FrameType, line: int) -> Frame | None:
        if is_generated(file := frame.f_code.co_filename):
            step = self._steps.id_of(step_at(file, line) or "")
            return Frame(step, "<topology>", 0) if step else None
        return Frame(frame.f_code.co_qualname, file, line, is_users(frame, self._steps.packages))


def _with_text(frame: Frame) -> Frame:
    text = linecache.getline(frame.file, frame.line).strip()[:_LONGEST_LINE] if frame.is_users else ""
    return replace(frame, file=encodable(frame.file), text=text or None)
