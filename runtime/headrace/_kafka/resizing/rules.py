"""When a resize takes its next step, and what each stage asks of a task. It has no clock or client.

Tasks answer a step in the metadata of their offsets, and so in the same transaction as the work that it asks
for. Whoever has read those marks may write the next step. The planner does, but safety does not rest on that.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from headrace._compile.evolution.resizes import Resizes, Stage
from headrace._kafka.ownership.records import Profile

Place = tuple[str, int]

_PATIENCE_S = 10


class Mark(NamedTuple):
    """What a task last committed for one of its inputs."""

    step: int = 0
    """The number of the last step that it knew of."""
    is_done: bool = False
    """Whether it has copied its stores and, in a drain, has taken all that it may of its sources."""
    offset: int = 0
    has_work: bool = False
    replayed: int = 0
    """How far it has taken replays. A new task can go on only from where all the old ones agree."""


@dataclass(frozen=True)
class Crew:
    """The app's threads, as the control topic has them."""

    members: Sequence[Profile]
    is_whole: bool
    """Whether the group has no other member, such as one that is just starting, or one of version 1."""


@dataclass(frozen=True)
class Sight:
    marks: Mapping[Place, Mark]
    """Of the inputs that the switch drains, and after it of all but the sinks'."""
    ends: Mapping[Place, int]
    """Of the repartition topics among them, past open transactions too. They are read after the marks."""
    unchanged_s: float = 0
    """For how long the marks have stayed the same."""
    stage_s: float = 0
    setbacks: int = 0
    """How many switches have been given up. Each makes the next one more patient, and later."""


def next_stage(resizes: Resizes, shape: str, crew: Crew, sight: Sight) -> Stage | None:
    """`shape` is that of the resize which the asking thread's spec wants, or empty."""
    stage, number = resizes.stage, resizes.last.number
    agrees = all(member.resize == shape for member in crew.members)
    if stage == "tidied":
        return "copying" if shape and agrees and crew.is_whole else None
    if not resizes.is_under_way:
        return "tidied" if all(mark.step == number for mark in sight.marks.values()) else None
    if not agrees or shape != resizes.shape:
        return "calledOff"
    patience_s = _PATIENCE_S * 2**sight.setbacks
    if all(mark.step == number and mark.is_done for mark in sight.marks.values()):
        if stage == "copying":
            return "following"
        if stage == "following":
            has_waited = not resizes.last.why or sight.stage_s > patience_s / 2
            is_well = crew.is_whole and not any(member.failing for member in crew.members)
            return "stopping" if has_waited and is_well and is_vetted(resizes, crew) else None
        if stage == "stopping":
            return "draining"
        if is_at_rest(resizes, sight.marks, sight.ends):
            return "vetting"
        if stage == "vetting" and is_vetted(resizes, crew):
            return "switched"
    # The sources stand still meanwhile, so one task that is stuck must not hold them for long.
    return "following" if resizes.is_switching and sight.unchanged_s > patience_s else None


def is_vetted(resizes: Resizes, crew: Crew) -> bool:
    """Whether some thread has read each new partition since the last step, and can run it."""
    slots = max((change.after for change in resizes.changes if change.kind == "store"), default=0)
    vetted = (member.vetted[1] for member in crew.members if member.vetted[0] == resizes.last.number)
    return set[int]().union(*vetted).issuperset(range(slots))


def is_at_rest(resizes: Resizes, marks: Mapping[Place, Mark], ends: Mapping[Place, int]) -> bool:
    """Whether these inputs have been drained.

    In a drain nothing but a record makes a task do anything. So if this holds for all inputs, it holds for
    good: the first task to stir would need a record that was sent before its sender's mark, and so lies below
    the ends.
    """
    return resizes.stage == "draining" and not holding_up(resizes, marks, ends)


def holding_up(resizes: Resizes, marks: Mapping[Place, Mark], ends: Mapping[Place, int]) -> Collection[Place]:
    """The inputs that a switch waits for."""

    replayed = max((mark.replayed for mark in marks.values()), default=0)

    def is_through(place: Place, mark: Mark) -> bool:
        end = ends[place] if place in ends else limit_of(resizes, place, is_source=True) or 0
        return resizes.stage != "draining" or (
            mark.offset >= end and not mark.has_work and mark.replayed == replayed
        )

    return [
        place
        for place, mark in marks.items()
        if not (mark.step == resizes.last.number and mark.is_done and is_through(place, mark))
    ]


def must_stay_closed(resizes: Resizes, marks: Mapping[Place, Mark], ends: Mapping[Place, int]) -> bool:
    """For one task. The switch may count on its standing still, and a step can emit just by being started."""
    return resizes.stage == "vetting" or is_at_rest(resizes, marks, ends)


def limit_of(resizes: Resizes, place: Place, is_source: bool) -> int | None:
    """The offset from which a task takes no further record of an input.

    After the drain it takes none at all. Threads hear of the switch one by one, and the last must not pass
    the first one's records on to the old topics.
    """
    if resizes.stage != "vetting" and not (resizes.is_switching and is_source):
        return None
    cut = resizes.last.cut.get(place[0])
    return cut[place[1]] if cut else 0
