"""Which step limits the app, if any does."""

from operator import itemgetter

from headrace._cli.inspecting.combining.coverage import has_backlog, tasks_of
from headrace._cli.inspecting.combining.figures import Verdict
from headrace._cli.inspecting.combining.intervals import Interval
from headrace.model.inspection import Activity, Step
from headrace.model.report import TaskReport

_BUSY_FROM = 0.6
"""A thread that works for less of its time than this has time to spare."""
_FULL_FROM = 0.8
"""Below this, nothing limits an app that keeps up."""
_TOPICS_NAMED = 3
_CHORES: dict[Activity, str] = {
    "sending": "sending records to the brokers",
    "committing": "committing",
    "restoring": "restoring stores",
    "other": "work between batches",
}


def judge(steps: list[Step], intervals: list[Interval]) -> Verdict | None:
    has_silent_threads = any(each.silent_threads for each in intervals)
    if not steps or not (intervals := [each for each in intervals if each.threads]):
        return None
    shares = _shares(steps, intervals)
    slowest = max(shares, key=shares.__getitem__) if any(shares.values()) else None
    inputs = (it for task in tasks_of([each.now for each in intervals]).values() for it in task)
    limit = _BUSY_FROM if any(map(has_backlog, inputs)) else _FULL_FROM
    is_limited = any(_load(each) >= limit for each in intervals)
    busy = [each for each in intervals if is_limited and _load(each) >= _BUSY_FROM]
    used, caller = max((max(_outside(each, step) for each in intervals), step.id) for step in steps)
    if used >= max([limit, *map(_load, busy)]):
        sentence = f"The bottleneck is {caller}: its calls or writes use {used:.0%} of their concurrency."
        return Verdict(caller, caller, sentence)
    if not busy and has_silent_threads:
        return None
    if not busy:
        waiting = _share_of("fetching", intervals)
        most = f" The slowest step is {slowest}, with {shares[slowest]:.0%}." if slowest else ""
        sentence = f"No bottleneck: the threads wait for records {waiting:.0%} of the time.{most}"
        return Verdict(None, slowest, sentence)
    return _among_busy(steps, busy, slowest, len(busy) == len(intervals))


def _among_busy(steps: list[Step], busy: list[Interval], slowest: str | None, is_all: bool) -> Verdict:
    shares = _shares(steps, busy)
    step = max(shares, key=shares.__getitem__)
    where = "" if is_all else " on " + ", ".join(each.now.report.name for each in busy)
    chore = max(_CHORES, key=lambda each: _share_of(each, busy))
    if (spent := _share_of(chore, busy)) >= sum(shares.values()):
        sentence = f"No step is the bottleneck: {_CHORES[chore]} takes {spent:.0%} of the time{where}."
        return Verdict(None, slowest, sentence)
    sentence = f"The bottleneck is {step}: it takes {shares[step]:.0%} of the threads' time{where}."
    if not is_all or _share_of("fetching", busy) > 1 - _BUSY_FROM:
        sentence += " Other threads have time to spare, so look for a hot key or partition."
        if (task := _busiest_task(busy)) and task.inputs:
            topics = ", ".join(each.topic for each in task.inputs[:_TOPICS_NAMED])
            sentence += f" The busiest task reads partition {task.id.rpartition('_')[2]} of {topics}."
    return Verdict(step, slowest, sentence)


def _busiest_task(intervals: list[Interval]) -> TaskReport | None:
    loads = []
    for each in intervals:
        earlier = {task.id: task.busy_seconds for it in each.before.report.threads for task in it.tasks}
        tasks = (task for it in each.now.report.threads for task in it.tasks if task.id in earlier)
        loads += [((task.busy_seconds - earlier[task.id]) / each.seconds, task) for task in tasks]
    return max(loads, key=itemgetter(0))[1] if loads else None


def _shares(steps: list[Step], intervals: list[Interval]) -> dict[str, float]:
    threads = sum(each.threads for each in intervals)
    return {step.id: sum(each.of_step(step.id, "seconds") for each in intervals) / threads for step in steps}


def _share_of(activity: Activity, intervals: list[Interval]) -> float:
    return sum(each.of_activity(activity) for each in intervals) / sum(each.threads for each in intervals)


def _load(interval: Interval) -> float:
    """Of the instance's busiest thread. It cannot have worked for longer than all of them together."""
    working = interval.threads - interval.of_activity("fetching")
    busiest = interval.highest_of_threads(lambda thread: thread.busy_seconds)
    return max(working / interval.threads, min(busiest, working))


def _outside(interval: Interval, step: Step) -> float:
    if not (used := interval.of_step(step.id, "outside_seconds")):
        return 0
    busiest = interval.highest_of_threads(
        lambda thread: thread.outside[step.label].seconds if step.label in thread.outside else 0
    )
    return min(1, max(used / interval.threads, busiest))
