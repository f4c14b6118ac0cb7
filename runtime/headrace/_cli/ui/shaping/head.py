"""What every view of an app starts with."""

import time

from headrace._cli.ui.reading.source import AppState
from headrace._cli.ui.reading.watch import Sight
from headrace._cli.ui.views import Head, Notice


def head_of(app: AppState) -> Head:
    sight = app.watch.sight
    no_pods = [Notice(level="info", text="The app has no pods, so there are no steps to show.")]
    return Head(
        now=time.time(),
        app=app.row,
        freshness=app.watch.freshness(),
        notices=app.notices + (no_pods if sight and not sight.now.answers else []),
        locked=why_locked(sight),
        failed_records=_failed_records(sight) if sight else None,
    )


def why_locked(sight: Sight | None) -> str | None:
    """None if any instance has taken the token."""
    if not sight or sight.overview.has_token:
        return None
    return next((each.locked for each in sight.now.answers if each.locked), None)


def _failed_records(sight: Sight) -> int | None:
    if sight.overview.steps:
        return sum(each.totals.errors for each in sight.overview.steps)
    counted = [report.outcomes for report in sight.now.reports if report.outcomes is not None]
    return sum(each.failed for outcomes in counted for each in outcomes.values()) if counted else None
