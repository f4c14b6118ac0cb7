"""Whether the instances that have answered run all of the app's tasks."""

from collections.abc import Collection

from headrace.model.inspection import Inspection


def tasks_of(inspections: Collection[Inspection]) -> set[str]:
    return {task.id for each in inspections for thread in each.report.threads for task in thread.tasks}


def missing_tasks(inspections: Collection[Inspection]) -> str | None:
    wanted = max(
        (thread.total_tasks or 0 for each in inspections for thread in each.report.threads), default=0
    )
    seen = len(tasks_of(inspections))
    return f"This covers only {seen} of the app's {wanted} tasks." if seen < wanted else None
