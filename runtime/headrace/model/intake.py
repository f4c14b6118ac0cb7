"""How many records an app has taken from the user's topics, by its instances' reports."""

from collections.abc import Iterable

from headrace.model.report import InstanceReport, TaskReport

Positions = dict[tuple[str, int, str, int], int]
"""By instance, thread, task and how many inputs it reads now: when one changes, the count starts again."""


def positions_in(reports: Iterable[InstanceReport]) -> Positions | None:
    """None unless they cover every task of the app. A task that restores or is parked takes nothing."""
    positions: Positions = {}
    total = 0
    for report in reports:
        for thread in report.threads:
            total = max(total, thread.total_tasks or 0)
            running = [task for task in thread.tasks if task.state == "running"]
            at_rest = [t.id for t in thread.parked] + [t.id for t in thread.tasks if t.state != "running"]
            positions |= {(report.name, thread.number, task, 0): 0 for task in at_rest}
            positions |= {(report.name, thread.number, t.id, len(t.inputs)): _position(t) for t in running}
    return positions if total and len({task for _, _, task, _ in positions}) >= total else None


def taken_between(before: Positions | None, after: Positions | None) -> int | None:
    """None if a task has moved or started again meanwhile."""
    if before is None or after is None or before.keys() != after.keys():
        return None
    gains = [after[task] - before[task] for task in after]
    return sum(gains) if min(gains) >= 0 else None


def _position(task: TaskReport) -> int:
    # A task's own count would take a record again after each repartition. Offsets count markers too.
    if any(each.internal for each in task.inputs):
        return sum(each.offset for each in task.inputs if not each.internal)
    return task.records
