"""What a thread's tasks show of their load and their faults, for the planner."""

from collections import defaultdict

from headrace._kafka.ownership.events import Observed
from headrace._kafka.tasks.load_meter import Usage
from headrace._kafka.tasks.owned_task import OwnedTask
from headrace._kafka.tasks.task_set import TaskSet
from headrace._kafka.topics.monitor import Monitor

# A timer that fails needs no input, so a task with no lag must also have lasted this long.
_PROVEN_AFTER_S = 2


def observe(tasks: TaskSet, monitor: Monitor, has_global_tables: bool, now: float) -> Observed:
    """Also clears the failures of tasks that have got past them with nothing to commit."""
    parking, warm = tasks.parking, tasks.warm_slots()
    if parking.failures:
        parking.forget_others({*tasks.hold.running, *tasks.hold.copies}, now)
        idle = [
            task for task in tasks if now - task.running_since > _PROVEN_AFTER_S and lag(task, monitor) == 0
        ]
        for task in (*idle, *(copy for copy in tasks.copies() if copy.partition in warm)):
            parking.failures.pop(task.id, None)
    return Observed(warm if has_global_tables else None, parking.failing_slots(now))


def usages(tasks: TaskSet, monitor: Monitor) -> dict[int, Usage]:
    """Of the slots whose tasks are all running."""
    by_slot: dict[int, list[OwnedTask]] = defaultdict(list)
    for task in tasks:
        by_slot[task.partition].append(task)
    return {
        slot: Usage(
            sum(task.load_seconds for task in held),
            sum(
                (lag(task, monitor) or 0) * task.load_seconds / task.records for task in held if task.records
            ),
        )
        for slot, held in by_slot.items()
        if all(task.running is not None for task in held)
    }


def lag(task: OwnedTask, monitor: Monitor) -> int | None:
    if task.running is None:
        return None
    total = 0
    for topic, source in task.running.inputs.items():
        if (end := monitor.end_of((topic, task.partition))) is None:
            return None
        total += max(0, end - source.lag_from)
    return total
