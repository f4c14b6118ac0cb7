"""Adds up what threads say of stores that are on their way to another number of partitions."""

from collections.abc import Sequence
from typing import get_args

from headrace.model.report import Problem, ResizeReport
from headrace_operator.observed import Instance
from headrace_operator.status import MAX_CHANGES, Change, Resize, ResizeStage

_STAGES: tuple[ResizeStage, ...] = get_args(ResizeStage)
_MOST_NAMED = 3


def resize_of(instances: Sequence[Instance]) -> Resize | None:
    reports = [thread.resize for each in instances for thread in each.threads if thread.resize]
    if not reports:
        return None
    # Threads hear of each stage in their own time, and one that has just started may know of none.
    ahead = max(reports, key=lambda report: _STAGES.index(report.stage.title()))
    stage = _STAGES[_STAGES.index(ahead.stage.title())]
    changes = sorted(ahead.changes, key=lambda change: (change.kind != "store", change.name))
    return Resize(
        stage=stage,
        changes=[
            Change(kind=each.kind, name=each.name, before=each.before, after=each.after)
            for each in changes[:MAX_CHANGES]
        ],
        percent=_percent(reports) if stage == "Copying" else None,
        behind=sum(report.behind for report in reports) if stage == "Following" else None,
        blocked=next((report.blocked[:1000] for report in reports if report.blocked), None),
    )


def describe(resize: Resize) -> Problem:
    """As the reason and the message of the condition Ready."""
    what = _what(resize.changes)
    if resize.blocked:
        return Problem("ResizeBlocked", f"The app runs on its old partitions, since {resize.blocked}")
    messages = {
        "Waiting": f"Moving {what}, once every thread has the spec that asks for it",
        "Copying": f"Moving {what}: about {resize.percent}% of the rows are copied",
        "Following": f"Moving {what}: the rows are copied, and their next owners are catching up",
        "Switching": f"Moving {what}: output pauses for the switch",
        "Finishing": "Deleting the topics that a move of partitions has left unused",
    }
    return Problem("Resizing", messages[resize.stage])


def _percent(reports: Sequence[ResizeReport]) -> int:
    copied, total = sum(each.copied_rows for each in reports), sum(each.total_rows for each in reports)
    # The total is an estimate, and the copy is done only when the stage says so.
    return min(99, 100 * copied // total) if total else 0


def _what(changes: Sequence[Change]) -> str:
    shown = [change for change in changes if change.kind == "store"] or changes
    by_counts: dict[tuple[int, int], list[str]] = {}
    for change in shown[:_MOST_NAMED]:
        by_counts.setdefault((change.before, change.after), []).append(change.name)
    parts = [f"{', '.join(names)} from {old} to {new} partitions" for (old, new), names in by_counts.items()]
    return " and ".join(parts + ["others"] * (len(shown) > _MOST_NAMED)) or "partitions"
