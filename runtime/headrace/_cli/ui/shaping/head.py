"""What every view of an app starts with."""

import time
from collections.abc import Iterator

from headrace._cli.ui.reading.source import AppState
from headrace._cli.ui.reading.watch import Sight
from headrace._cli.ui.views import Head, Notice


def head_of(app: AppState) -> Head:
    sight = app.watch.sight
    return Head(
        now=time.time(),
        app=app.row,
        freshness=app.watch.freshness(),
        notices=[*app.notices, *(_notices(sight) if sight else ())],
        locked=why_locked(sight),
        failed_records=_failed_records(sight) if sight else None,
        is_file_run=app.watch.is_file_run,
    )


def why_locked(sight: Sight | None) -> str | None:
    """None if any instance has taken the token."""
    if not sight or sight.overview.has_token:
        return None
    return next((each.locked for each in sight.now.answers if each.locked), None)


def _notices(sight: Sight) -> Iterator[Notice]:
    if not sight.now.answers:
        yield Notice(level="info", text="The app has no pods, so there are no steps to show.")
    # A pod that has just started holds nothing yet, and its first forward often fails.
    locked = [each for each in sight.now.answers if each.locked and each.inspection and each.inspection.steps]
    if locked and sight.overview.has_token:
        names = ", ".join(each.name for each in locked)
        yield Notice(level="warning", text=f"Keys, records and causes leave out {names}. {locked[0].locked}")


def _failed_records(sight: Sight) -> int | None:
    if sight.overview.steps:
        return sum(each.totals.errors for each in sight.overview.steps)
    counted = [report.outcomes for report in sight.now.reports if report.outcomes is not None]
    return sum(each.failed for outcomes in counted for each in outcomes.values()) if counted else None
