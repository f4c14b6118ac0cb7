"""Turns the running totals in threads' reports into a Load."""

import statistics
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from headrace.model.report import InputReport, OutsideReport, TaskReport, ThreadReport
from headrace_operator.autoscale.load import Load, ServiceLoad, SlotLoad
from headrace_operator.autoscale.pace import Pace, Pair
from headrace_operator.autoscale.policy import Policy

Reading = Mapping[tuple[str, int], ThreadReport]
"""By pod and thread number. Every task is running, and knows its lag."""

_READINGS_PER_WINDOW = 4
_SHORTEST_SPAN = 0.1


class _Flow(NamedTuple):
    """One input of one task. Rates are a second."""

    holder: int
    stage: str
    partition: int
    input: InputReport
    arriving: float
    processed: float
    cost: float | None
    """Thread-seconds a record, if the task processed any."""


class Meter:
    def __init__(self) -> None:
        self._readings: deque[tuple[float, Reading]] = deque()
        self._stage_costs: dict[str, float] = {}
        self._pace = Pace()

    def reset(self) -> None:
        self._readings.clear()

    def measure(self, reading: Reading, now: float, policy: Policy) -> Load | None:
        """None until the same threads have run the same tasks for a whole window."""
        readings, window = self._readings, policy.window
        if readings and (now < readings[-1][0] or not _continues(readings[-1][1], reading)):
            self.reset()
        if not readings or now - readings[-1][0] >= window / _READINGS_PER_WINDOW:
            readings.append((now, reading))
        while len(readings) > 1 and now - readings[1][0] >= window:
            readings.popleft()
        taken_at, first = readings[0]
        pairs = [(first[key], thread) for key, thread in reading.items()]
        if now - taken_at < window or any(new.uptime_seconds <= old.uptime_seconds for old, new in pairs):
            return None
        latest = next(each for at, each in reversed(readings) if now - at >= window / _READINGS_PER_WINDOW)
        lately = sum(_arriving(latest[key], thread) for key, thread in reading.items())
        return self._load(self._pace.discounted(pairs, window), lately, policy.commit_interval)

    def _load(self, pairs: list[Pair], lately: float, commit_interval: float) -> Load | None:
        flows = [flow for holder, pair in enumerate(pairs) for flow in _flows(holder, *pair)]
        if not flows:
            return None
        external = [flow for flow in flows if not flow.input.internal]
        rates: dict[str, float] = defaultdict(float)
        work: dict[str, float] = defaultdict(float)
        for flow in flows:
            rates[flow.stage] += flow.processed
            work[flow.stage] += flow.processed * (flow.cost or 0)
        self._stage_costs |= {stage: work[stage] / rate for stage, rate in rates.items() if rate}
        threads = [new for _, new in pairs]
        arriving = sum(flow.arriving for flow in external)
        return Load(
            threads=self._slots(flows, external, threads),
            arriving=arriving,
            trend=lately / arriving if arriving else 1,
            processed=sum(flow.processed for flow in external),
            waiting_records=sum(flow.input.end - flow.input.offset for flow in flows),
            input_position=sum(flow.input.end for flow in external),
            has_timers=any(task.waiting for thread in threads for task in thread.tasks),
            work=sum(_work(old, new) / _elapsed(old, new) for old, new in pairs),
            cpu_wait=sum(
                max(0, new.cpu_wait_seconds - old.cpu_wait_seconds) / _elapsed(old, new) for old, new in pairs
            ),
            room=_room(pairs, commit_interval),
            cpu=sum((new.cpu_seconds - old.cpu_seconds) / _elapsed(old, new) for old, new in pairs),
            stage_rates=rates,
            stage_costs=dict(self._stage_costs),
            service=_service(pairs, flows),
            partitions=Counter(flow.input.topic for flow in flows),
            widenings={topic: edit for thread in threads for topic, edit in thread.widenings.items()},
            is_resizing=_is_resizing(threads),
        )

    def _slots(
        self, flows: list[_Flow], external: list[_Flow], threads: list[ThreadReport]
    ) -> list[list[SlotLoad]]:
        # A repartition topic fills only as fast as the user's topics are read. So it is charged with
        # its share of what arrives and waits in those, however little of that has reached it yet.
        processed = sum(flow.processed for flow in external)
        pace = sum(flow.arriving for flow in external) / processed if processed else 1
        to_come = sum(f.input.end - f.input.offset for f in external) / processed if processed else 0
        held: list[dict[int, SlotLoad]] = [{} for _ in threads]
        heaviest: dict[int, float] = {}
        for holder, stage, partition, source, arriving, _, own_cost in flows:
            cost = self._stage_costs.get(stage, 0) if own_cost is None else own_cost
            demand = cost * arriving * (pace if source.internal else 1)
            slot = held[holder].setdefault(partition, SlotLoad(partition))
            slot.demand += demand
            slot.backlog += cost * (source.end - source.offset + source.internal * arriving * to_come)
            slot.seconds_behind = max(slot.seconds_behind, source.seconds_behind)
            if demand >= heaviest.get(partition, 0):
                heaviest[partition], slot.topic = demand, source.topic
        return [list(slots.values()) for slots in held]


def _is_resizing(threads: list[ThreadReport]) -> bool:
    resizes = [thread.resize for thread in threads if thread.resize]
    return bool(resizes) and not any(resize.blocked for resize in resizes)


def _elapsed(old: ThreadReport, new: ThreadReport) -> float:
    """By the thread's own clock, which a slow answer to the operator does not disturb."""
    return new.uptime_seconds - old.uptime_seconds


def _between_ends(old: ThreadReport, new: ThreadReport) -> float:
    """The time in which the inputs grew as reported."""
    return max(_elapsed(old, new) - new.ends_age_seconds + old.ends_age_seconds, _SHORTEST_SPAN)


def _arriving(old: ThreadReport, new: ThreadReport) -> float:
    before, after = (
        sum(it.end for task in each.tasks for it in task.inputs if not it.internal) for each in (old, new)
    )
    return max(0, after - before) / _between_ends(old, new)


def _work(old: ThreadReport, new: ThreadReport) -> float:
    """Calls go on beside the main loop, so a thread is as busy as the fuller of the two."""
    return max([_own_work(old, new), *(each.seconds for each in _outside(old, new).values())])


def _outside(old: ThreadReport, new: ThreadReport) -> dict[str, OutsideReport]:
    """What each step that calls or writes has done in between."""
    return {
        step: OutsideReport(now.records - was.records, now.retries - was.retries, now.seconds - was.seconds)
        for step, now in new.outside.items()
        if (was := old.outside.get(step)) is not None
    }


def _service(pairs: list[Pair], flows: list[_Flow]) -> ServiceLoad | None:
    steps: dict[str, list[OutsideReport]] = defaultdict(list)
    for pair in pairs:
        for step, done in _outside(*pair).items():
            steps[step].append(done)
    if not steps:
        return None
    records = {step: sum(each.records for each in done) for step, done in steps.items()}
    # A call's time is counted when it ends, so a service that hangs shows only as input that stands still.
    if not records[quietest := min(records, key=records.__getitem__)] and _has_stalled_stage(flows):
        return ServiceLoad(quietest, retries=0, is_silent=True)
    seconds = {step: sum(each.seconds for each in done) for step, done in steps.items()}
    if seconds[slowest := max(seconds, key=seconds.__getitem__)] <= sum(_own_work(*pair) for pair in pairs):
        return None
    return ServiceLoad(slowest, sum(each.retries for each in steps[slowest]) / max(1, records[slowest]))


def _has_stalled_stage(flows: list[_Flow]) -> bool:
    waiting = {flow.stage for flow in flows if flow.input.end > flow.input.offset}
    return bool(waiting - {flow.stage for flow in flows if flow.processed})


def _own_work(old: ThreadReport, new: ThreadReport) -> float:
    """It includes the part of a commit that grows with the records, such as writing changed rows."""
    before, after = (
        each.busy_seconds - each.commit_wait_seconds - each.cpu_wait_seconds for each in (old, new)
    )
    return max(0, after - before)


def _room(pairs: list[Pair], interval: float) -> float:
    """Under a backlog a thread works for an interval, or until its cache is full, and then commits."""
    rooms = []
    for old, new in pairs:
        if (commits := new.commits - old.commits) > 0:
            works = min(interval, _elapsed(old, new) / commits)
            rooms.append(
                works / (works + max(0, new.commit_wait_seconds - old.commit_wait_seconds) / commits)
            )
    return statistics.median(rooms) if rooms else 1


def _place(task: TaskReport) -> tuple[str, int]:
    stage, _, partition = task.id.partition("_")
    return stage, int(partition)


def _continues(before: Reading, after: Reading) -> bool:
    if before.keys() != after.keys():
        return False
    for key, new in after.items():
        old = before[key]
        if _elapsed(old, new) < 0 or len(old.tasks) != len(new.tasks):
            return False
        for was, task in zip(old.tasks, new.tasks, strict=True):
            if was.id != task.id or was.records > task.records or len(was.inputs) != len(task.inputs):
                return False
    return True


def _task_work(was: TaskReport, task: TaskReport) -> float:
    return max(task.busy_seconds - was.busy_seconds, task.outside_seconds - was.outside_seconds)


def _flows(holder: int, old: ThreadReport, new: ThreadReport) -> Iterator[_Flow]:
    elapsed = _elapsed(old, new)
    tasks = list(zip(old.tasks, new.tasks, strict=True))
    in_tasks = sum(_task_work(was, task) for was, task in tasks)
    share_of_work = _work(old, new) / in_tasks if in_tasks > 0 else 1
    for was, task in tasks:
        inputs = list(zip(was.inputs, task.inputs, strict=True))
        done = [max(0, last.offset - first.offset) for first, last in inputs]
        work = _task_work(was, task) * share_of_work
        cost = work / sum(done) if any(done) else None
        stage, partition = _place(task)
        for (first, last), count in zip(inputs, done, strict=True):
            arriving = max(0, last.end - first.end) / _between_ends(old, new)
            yield _Flow(holder, stage, partition, last, arriving, count / elapsed, cost)
