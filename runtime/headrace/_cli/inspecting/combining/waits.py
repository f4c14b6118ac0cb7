"""Why a window has not closed: a step's earliest clock, followed upstream to the input that holds it."""

import math
from collections import defaultdict
from itertools import pairwise

from headrace._cli.inspecting.combining.coverage import has_backlog, missing_tasks, tasks_of
from headrace._cli.inspecting.combining.figures import Wait, WaitCause
from headrace._cli.units import duration, moment, number
from headrace.model.inspection import Clock, Inspection
from headrace.model.report import InputReport


class Clocks:
    """Of every instance at one moment."""

    def __init__(self, inspections: list[Inspection]) -> None:
        self.taken_at = max((each.taken_at for each in inspections), default=0)
        self.of_steps: dict[str, list[Clock]] = defaultdict(list)
        self.senders: dict[str, list[Clock]] = defaultdict(list)
        self.inputs: dict[tuple[str | None, int], InputReport] = {}
        self.repartitions = {t for each in inspections for step in each.steps for t in step.repartitions}
        self._lacks_tasks = bool(missing_tasks(inspections))
        self._partitions: dict[str, set[int]] = defaultdict(set)
        self._sub_topologies: dict[str | None, str] = {}
        for each in inspections:
            for step, clocks in each.clocks.items():
                self.of_steps[step] += clocks
            for topic, clocks in each.senders.items():
                self.senders[topic] += clocks
        for task, inputs in tasks_of(inspections).items():
            sub_topology, _, partition = task.rpartition("_")
            self._partitions[sub_topology].add(int(partition))
            for one in inputs:
                self.inputs[one.topic, int(partition)] = one
                self._sub_topologies[one.topic] = sub_topology

    def backlog(self, clock: Clock) -> InputReport | None:
        found = self.inputs.get((clock.topic, clock.partition))
        return found if found and has_backlog(found) else None

    def path(self, clock: Clock) -> list[Clock]:
        """From a task's clock to that of the input that holds it."""
        path = [clock]
        while clock.is_watermark and (senders := self.senders.get(clock.topic or "")):
            least = min(senders, key=lambda each: (each.is_idle, _earliest(each)))
            if least in path:
                break
            path.append(clock := least)
        for above_at, (below, above) in enumerate(pairwise(path), 1):
            # Records also wait in a repartition topic for a sender that is itself behind.
            is_slow = self.backlog(below) and not any(map(self.backlog, path[above_at:]))
            if _earliest(above)[0] > _earliest(below)[0] and (is_slow or self.lacks_senders(below)):
                return path[:above_at]
        return path

    def lacks_senders(self, clock: Clock) -> bool:
        """A task that is parked, restores or has just moved shows no clock, and may well be the earliest."""
        senders = self.senders.get(clock.topic or "", [])
        sub_topologies = {self._sub_topologies.get(each.topic, "") for each in senders}
        wanted = {partition for each in sub_topologies for partition in self._partitions.get(each, ())}
        return not senders or self._lacks_tasks or not wanted <= {each.partition for each in senders}

    def awaits_unheard(self, clock: Clock) -> bool:
        return clock.is_watermark and clock.topic in self.repartitions and self.lacks_senders(clock)


def wait_of(step: str, now: Clocks, before: Clocks) -> Wait | None:
    if not (clocks := sorted(now.of_steps.get(step, ()), key=lambda each: each.partition)):
        return None
    # A task with nothing due keeps nobody waiting, and nor does stream time that no record has started.
    started = [each for each in clocks if each.is_watermark or each.time is not None]
    clock = min([each for each in clocks if each.due is not None] or started or clocks, key=_earliest)
    path = now.path(clock)
    holder = path[-1]
    cause = _cause(holder, now, before)
    sentences = [_standing(clock), _holding(holder, cause, now)]
    if above := next((each.step for each in path if each.step), None):
        sentences.append(f"It also waits for the results that are still open in {above}.")
    behind = None if clock.time is None else now.taken_at - clock.time / 1000
    return Wait(clock, holder, cause, behind, " ".join(filter(None, sentences)), clocks)


def _earliest(clock: Clock) -> tuple[float, int]:
    return -math.inf if clock.time is None else clock.time, clock.partition


def _cause(holder: Clock, now: Clocks, before: Clocks) -> WaitCause:
    if holder.topic is None:
        return "unknown"
    if now.awaits_unheard(holder):
        return "unheard"
    if now.backlog(holder):
        return "backlog"
    if holder.is_idle:
        return "idle"
    if holder.time is None:
        return "empty"
    place = holder.topic, holder.partition
    if place not in now.inputs or place not in before.inputs:
        return "unknown"
    current = now.inputs[place]
    return "quiet" if before.inputs[place].offset == current.offset >= current.end else "moving"


def _standing(clock: Clock) -> str:
    kind = "The watermark" if clock.is_watermark else f"Stream time in partition {clock.partition}"
    if clock.time is None:
        return f"{kind} has not started, so nothing can close."
    if clock.due is None or clock.due <= clock.time:
        return f"{kind} is at {moment(clock.time)}."
    missing = duration((clock.due - clock.time) / 1000)
    return f"{kind} is at {moment(clock.time)}, {missing} short of the next close or expiry."


def _holding(holder: Clock, cause: WaitCause, now: Clocks) -> str:
    source = f"partition {holder.partition} of {holder.topic}"
    if cause == "unheard":
        return (
            f"It follows the tasks that write {holder.topic}, and not all of those show a clock. "
            "Look for a task that is parked, restores or moves, or an instance that has not answered."
        )
    if backlog := now.backlog(holder):
        waiting = f"{number(backlog.end - backlog.offset)} records ({duration(backlog.seconds_behind)})"
        return (
            f"It is held back by {source}, where the app is {waiting} behind. It moves as the app catches up."
        )
    if not holder.is_watermark:
        return (
            "It moves only when that partition gets a record with a later timestamp, and a window closes at "
            "its end plus grace. To close windows in silence, give the source a watermark with idleAfter."
        )
    if holder.topic is None:
        return ""
    remedy = (
        "It moves on once that partition has been silent for idleAfter."
        if holder.has_idle_after
        else "Write to that partition, or set watermark.idleAfter on its source."
    )
    if cause == "idle":
        return f"It follows the wall clock, since {source} is idle."
    if cause == "empty":
        return f"It is held back by {source}, which has had no record. {remedy}"
    if cause == "quiet":
        return f"It is held back by {source}, which has no new records. {remedy}"
    delay = f", less the delay of {duration(holder.delay / 1000)}" if holder.delay else ""
    return f"It follows the latest timestamp in {source}{delay}."
