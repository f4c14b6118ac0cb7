"""The stacks of many profiles, added up."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePath
from typing import TypeVar

from headrace.model.inspection import Frame, Profile

BESIDE = "calls and sinks"
"""Its time is spent at the same time as the main loop's, and so is no part of the whole."""

_Key = TypeVar("_Key")


class Samples:
    def __init__(self, profiles: Iterable[Profile]) -> None:
        stacks = [stack for profile in profiles for stack in profile.stacks if stack.seconds > 0]
        shared = _shared_depth([each.frames for each in stacks if each.doing != BESIDE])
        self.stacks = _most_first(
            ((each.doing, tuple(each.frames[0 if each.doing == BESIDE else shared :])), each.seconds)
            for each in stacks
        )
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


def _shared_depth(stacks: list[list[Frame]]) -> int:
    """How many outer frames all have in common. Those only start the thread, and say nothing."""
    depth = 0
    for level in zip(*(frames[:-1] for frames in stacks), strict=False):
        if level[0].is_users or len({(frame.function, frame.file) for frame in level}) > 1:
            break
        depth += 1
    return depth


def _most_first(pairs: Iterable[tuple[_Key, float]]) -> dict[_Key, float]:
    totals: dict[_Key, float] = defaultdict(float)
    for key, seconds in pairs:
        totals[key] += seconds
    return dict(sorted(totals.items(), key=lambda item: -item[1]))
