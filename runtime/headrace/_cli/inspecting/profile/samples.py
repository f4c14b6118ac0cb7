"""The stacks of many profiles, added up."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from pathlib import PurePath
from typing import TypeVar

from headrace.model.inspection import Frame, Profile, Stack

BESIDE = "calls and sinks"
"""Its time is spent at the same time as the main loop's, and so is no part of the whole."""

_Key = TypeVar("_Key")


class Samples:
    def __init__(self, profiles: Iterable[Profile]) -> None:
        stacks = [stack for profile in profiles for stack in profile.stacks if stack.seconds > 0]
        start = _shared_start(stacks)
        self.stacks = _most_first(((each.doing, _after(start, each.frames)), each.seconds) for each in stacks)
        self.doings = _most_first((doing, seconds) for (doing, _), seconds in self.stacks.items())
        self.whole = sum(seconds for doing, seconds in self.doings.items() if doing != BESIDE)

    def users_lines(self) -> dict[tuple[str, Frame], float]:
        """Each gets the time of the libraries that it calls, but not that of the user's other lines."""
        return _most_first(
            ((doing, line), seconds)
            for (doing, frames), seconds in self.stacks.items()
            if (line := next((frame for frame in reversed(frames) if frame.is_users), None))
        )


def where(frame: Frame) -> str:
    return f"{frame.function} ({'/'.join(PurePath(frame.file).parts[-2:])}:{frame.line})"


def _shared_start(stacks: list[Stack]) -> list[Frame]:
    """The outer frames that only start a thread's main loop, and so say nothing."""
    main = [each for each in stacks if each.doing != BESIDE and each.frames]
    if not main:
        return []
    # A sample may have lost its outer frames, as when its function returned while it was being read.
    root = max(main, key=lambda each: each.seconds).frames[0]
    levels = zip(*(each.frames[:-1] for each in main if each.frames[0] == root), strict=False)
    return [level[0] for level in takewhile(lambda it: len(set(it)) == 1 and not it[0].is_users, levels)]


def _after(start: list[Frame], frames: list[Frame]) -> tuple[Frame, ...]:
    return tuple(frames[len(start) :] if frames[: len(start)] == start else frames)


def _most_first(pairs: Iterable[tuple[_Key, float]]) -> dict[_Key, float]:
    totals: dict[_Key, float] = defaultdict(float)
    for key, seconds in pairs:
        totals[key] += seconds
    return dict(sorted(totals.items(), key=lambda item: -item[1]))
