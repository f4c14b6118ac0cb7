"""An app's line in the fleet, from what its instances say."""

from collections.abc import Iterable
from typing import get_args

from msgspec.structs import replace

from headrace._cli.ui.reading.watch import Sight, Watch
from headrace._cli.ui.views import AppRow, Health
from headrace._cli.units import duration
from headrace.model.report import ParkedReport, TaskReport

_BEHIND_WITHOUT_TARGET_S = 60
_BY_SICKNESS = get_args(Health)


def sickest_first(rows: Iterable[AppRow]) -> list[AppRow]:
    return sorted(rows, key=lambda row: (_BY_SICKNESS.index(row.health), row.id))


def with_figures(row: AppRow, sight: Sight) -> AppRow:
    """The row's own figures stand unless the instances that answered run every task."""
    threads = [thread for report in sight.now.reports for thread in report.threads]
    total = max((thread.total_tasks or 0 for thread in threads), default=0)
    # Reports are not taken at one instant, so a task on the move can be in two.
    tasks: dict[str, TaskReport | ParkedReport] = {t.id: t for thread in threads for t in thread.parked}
    tasks |= {task.id: task for thread in threads for task in thread.tasks}
    if sight.rate is not None:
        row = replace(row, rate=sight.rate)
    lags = [task.lag for task in tasks.values() if task.lag is not None]
    if not total or len(lags) < total:
        return row
    behind = max((each.seconds_behind for task in tasks.values() for each in task.inputs), default=0)
    return replace(row, lag=sum(lags), seconds_behind=behind)


def judged_by_lag(row: AppRow) -> AppRow:
    behind, target = row.seconds_behind, row.target_seconds
    if row.health != "healthy" or behind is None or behind <= (target or _BEHIND_WITHOUT_TARGET_S):
        return row
    against = f", against a target of {duration(target)}" if target else ""
    message = f"The oldest record has waited {duration(behind)}{against}"
    return replace(row, health="degraded", reason="Behind", message=message)


def row_of_instances(app_id: str, watch: Watch) -> AppRow:
    """For an app that no operator speaks for."""
    row = AppRow(id=app_id, name=app_id, health="unreachable", reason="NoAnswer", message="")
    row = replace(row, instances=len(watch.answers))
    if not (sight := watch.current):
        # The app's own views give each instance's reason.
        why = "No instance answers" if len(watch.answers) > 1 else watch.freshness().why
        return replace(row, message=why or "It has not answered yet")
    threads = [thread for report in sight.now.reports for thread in report.threads]
    row = replace(
        row,
        ready_instances=sum(report.ready for report in sight.now.reports),
        threads=sum(thread.state in ("running", "restoring") for thread in threads),
        tasks=max((thread.total_tasks or 0 for thread in threads), default=0) or None,
        running_tasks=len({t.id for thread in threads for t in thread.tasks if t.state == "running"}),
    )
    health, reason, message = _verdict(row, sight)
    if watch.is_file_run:
        taken = sum(each.totals.records_in for each in sight.overview.steps if each.step.reads)
        message = message if health == "failed" else f"It has read {taken:,} record{'s' * (taken != 1)}"
        return replace(row, health=health, reason=reason, message=message)
    return judged_by_lag(with_figures(replace(row, health=health, reason=reason, message=message), sight))


def _verdict(row: AppRow, sight: Sight) -> tuple[Health, str, str]:
    threads = [thread for report in sight.now.reports for thread in report.threads]
    problems = [thread.problem for thread in threads if thread.problem]
    if problems := problems + [task.problem for thread in threads for task in thread.parked]:
        return "failed", problems[0].reason, problems[0].message
    if silent := [each.name for each in sight.now.answers if not each.report]:
        return "degraded", "NoAnswer", f"No answer from {', '.join(silent)}"
    if row.ready_instances != row.instances:
        restores = any(task.state == "restoring" for thread in threads for task in thread.tasks)
        ready = f"{row.ready_instances} of {row.instances} instances are ready"
        return "progressing", "Restoring" if restores else "Starting", ready
    if row.tasks and (row.running_tasks or 0) < row.tasks:
        seen = f"These instances run {row.running_tasks} of {row.tasks} tasks"
        return (
            "progressing",
            "TasksElsewhere",
            f"{seen}. The rest are moving, or on an instance with no URL here",
        )
    return "healthy", "Running", f"All {row.tasks} tasks are running" if row.tasks else "It is running"
