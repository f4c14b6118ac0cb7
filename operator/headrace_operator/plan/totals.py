"""Adds up the reports of an app's instances."""

from collections.abc import Sequence
from dataclasses import dataclass

from headrace.model.report import ParkedReport, TaskReport
from headrace_operator.observed import Instance


@dataclass(frozen=True)
class Totals:
    threads: int
    tasks: int | None
    running_tasks: int
    restoring_tasks: int
    restore_remaining: int
    lag: int | None
    seconds_behind: int | None
    parked_tasks: int
    moving_slots: int
    warming_tasks: int
    """Those that move as soon as their copy has caught up."""

    @property
    def all_running(self) -> bool:
        return self.tasks is not None and self.running_tasks >= self.tasks


def add_up(instances: Sequence[Instance]) -> Totals:
    threads = [thread for each in instances for thread in each.threads]
    working = [thread for thread in threads if thread.state in ("running", "restoring")]
    retiring = [t for each in instances if each.hands_over for t in each.threads if t.state == "stopping"]
    # Reports are not taken at one instant, so a task on the move can be in two.
    tasks = {task.id: task for thread in (*retiring, *working) for task in thread.tasks}.values()
    total = max((thread.total_tasks for thread in threads if thread.total_tasks is not None), default=None)
    copies = [copy for thread in threads for copy in thread.copies]
    parked = {task.id: task for thread in threads for task in thread.parked}
    every_task: dict[str, TaskReport | ParkedReport] = {**parked, **{task.id: task for task in tasks}}
    lags = [task.lag for task in every_task.values() if task.lag is not None]
    running = sum(task.state == "running" for task in tasks)
    behind = max((source.seconds_behind for task in every_task.values() for source in task.inputs), default=0)
    # A partial sum would pass for an app that has caught up.
    known = total is not None and len(lags) >= total
    return Totals(
        threads=len(working),
        tasks=total,
        running_tasks=running,
        restoring_tasks=len(tasks) - running,
        restore_remaining=sum(task.restore_remaining for task in tasks),
        lag=sum(lags) if known else None,
        seconds_behind=round(behind) if known else None,
        parked_tasks=len(parked),
        moving_slots=max((thread.moving_slots for thread in threads), default=0),
        warming_tasks=len({copy.id for copy in copies if copy.role == "incoming" and not copy.warm}),
    )
