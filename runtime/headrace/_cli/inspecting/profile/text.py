"""A profile to read: the time by step, the user's hottest lines, and the hottest stacks."""

import itertools
from collections.abc import Iterator

from headrace._cli.inspecting.profile.samples import BESIDE, Samples, where
from headrace._instance.logs import printable
from headrace.model.inspection import Frame

_LINES, _STACKS, _FRAMES = 10, 5, 8
_MEANINGS = {
    "fetching": "(fetching, or waiting for records)",
    "sending": "(sending)",
    "committing": "(committing)",
    "restoring": "(restoring)",
    "other": "(work between batches)",
    BESIDE: "(calls and sinks, beside the rest)",
}


def as_text(samples: Samples, heading: list[str]) -> str:
    def share(seconds: float) -> str:
        return f"{seconds / samples.whole:6.1%}"

    lines = [*heading, "", "Time by step"]
    lines += [f"{share(seconds)}  {_named(doing)}" for doing, seconds in samples.doings.items()]
    lines += ["", "Your lines"]
    for (doing, frame), seconds in itertools.islice(users_lines := samples.users_lines().items(), _LINES):
        lines.append(f"{share(seconds)}  {_named(doing)}  {_line(frame)}")
    if not users_lines:
        lines.append("  No sample met your own code.")
    lines += ["", "Stacks, innermost first, with * for your code"]
    working = (item for item in samples.stacks.items() if item[0][0] != "fetching")
    for (doing, frames), seconds in itertools.islice(working, _STACKS):
        lines += [f"{share(seconds)}  {_named(doing)}", *_stack(frames)]
    return "\n".join(map(printable, lines))


def _stack(frames: tuple[Frame, ...]) -> Iterator[str]:
    """The innermost frames, and the user's however deep a library has gone below them."""
    numbered = list(enumerate(reversed(frames)))
    users = [depth for depth, frame in numbered if frame.is_users][:_FRAMES]
    for is_shown, run in itertools.groupby(numbered, lambda each: each[0] < _FRAMES or each[0] in users):
        if is_shown:
            yield from (f"      {'*' if frame.is_users else ' '} {_line(frame)}" for _, frame in run)
        else:
            yield f"        ... {len(list(run))} more"


def _line(frame: Frame) -> str:
    return f"{where(frame)}  {(frame.text or '').strip()}".rstrip()


def _named(doing: str) -> str:
    return _MEANINGS.get(doing, doing)
