"""The tasks of the instances that have answered: whether they are all of the app's, and keep up."""

from collections.abc import Collection

from headrace.model.inspection import Inspection
from headrace.model.report import InputReport

_BACKLOG_FROM_S = 5
"""A record that has waited for less than this is only on its way."""


def has_backlog(source: InputReport) -> bool:
    return source.end > source.offset and source.seconds_behind >= _BACKLOG_FROM_S


def tasks_of(inspections: Collection[Inspection]) -> dict[str, list[InputReport]]:
    """Each with its inputs. A parked one counts: it is known, and known to do nothing."""
    threads = [thread for each in inspections for thread in each.report.threads]
    parked = {task.id: task.inputs for thread in threads for task in thread.parked}
    return parked | {task.id: task.inputs for thread in threads for task in thread.tasks}


def missing_tasks(inspections: Collection[Inspection]) -> str | None:
    wanted = max(
        (thread.total_tasks or 0 for each in inspections for thread in each.report.threads), default=0
    )
    seen = len(tasks_of(inspections))
    return f"This covers only {seen} of the app's {wanted} tasks." if seen < wanted else None
