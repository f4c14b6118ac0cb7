"""What one app's instances have said lately."""

import time
from collections import deque
from dataclasses import dataclass
from functools import cached_property

from headrace._cli.inspecting.combining.figures import Overview
from headrace._cli.inspecting.combining.overview import Readings, combine, earliest_since_restart
from headrace._cli.ui.reading.answers import Answer
from headrace._cli.ui.reading.file_run import whole_run
from headrace._cli.ui.reading.history import Timeline
from headrace._cli.ui.views import Freshness, StepHistory
from headrace.model.inspection import Inspection
from headrace.model.intake import positions_in, taken_between
from headrace.model.report import InstanceReport

READ_EVERY_S = 2.0
STALE_AFTER_S = 30
_ROUNDS_FOR_RATES = 5
_STEP_POINTS = 300
_GAPS_SHOWN = 3
_OLDER = "The app runs an older release of Headrace, which does not show its steps: upgrade its image."


@dataclass(frozen=True)
class Round:
    at: float
    answers: list[Answer]

    @cached_property
    def reports(self) -> list[InstanceReport]:
        return [each.report for each in self.answers if each.report]

    @cached_property
    def inspections(self) -> list[Inspection]:
        return [each.inspection for each in self.answers if each.inspection]

    @property
    def readings(self) -> Readings:
        return {each.name: each.inspection or each.why for each in self.answers}


@dataclass(frozen=True)
class Sight:
    now: Round
    before: Round
    overview: Overview

    @property
    def rate(self) -> float | None:
        """Of the whole app's input."""
        rates = [each.in_rate for each in self.overview.steps if each.step.reads]
        if rates and None not in rates and not self.overview.gaps:
            return sum(filter(None, rates))
        taken = taken_between(positions_in(self.before.reports), positions_in(self.now.reports))
        seconds = self.now.at - self.before.at
        return taken / seconds if taken is not None and seconds > 0 else None


class Watch:
    """One thread adds rounds, and any may read."""

    def __init__(self, is_file_run: bool = False) -> None:
        self.is_file_run = is_file_run
        self.answers: list[Answer] = []
        """The latest, even if none holds anything."""
        self.sight: Sight | None = None
        """From the last round that did."""
        self._trouble: str | None = None
        self._rounds: deque[Round] = deque(maxlen=_ROUNDS_FOR_RATES)
        self._steps: dict[str, Timeline] = {}

    def add(self, answers: list[Answer]) -> None:
        latest = Round(time.time(), answers)
        if answers and not latest.reports:
            self.fail(_in_short([f"{each.name}: {each.why.rstrip('.')}." for each in answers]), answers)
            return
        if self.is_file_run:
            self.answers, self._trouble = answers, None
            self.sight = Sight(latest, Round(latest.at, []), whole_run(latest.readings))
            return
        before = self._rounds[0] if self._rounds else Round(latest.at, [])
        earliest = earliest_since_restart((each.readings for each in self._rounds), latest.readings)
        overview = combine(latest.readings, earliest)
        self._rounds.append(latest)
        known = self._steps
        self._steps = {s.step.id: known.get(s.step.id) or Timeline(4, _STEP_POINTS) for s in overview.steps}
        for each in overview.steps:
            figures = (each.in_rate, each.out_rate, each.share, each.error_rate)
            # A chart has no room to say that a point is only part of the whole.
            self._steps[each.step.id].add(latest.at, *((None,) * 4 if overview.gaps else figures))
        self.answers, self.sight, self._trouble = answers, Sight(latest, before, overview), None

    def fail(self, why: str, answers: list[Answer] | None = None) -> None:
        self._rounds.clear()
        for timeline in self._steps.values():
            timeline.add(time.time(), None, None, None, None)
        self.answers, self._trouble = answers or [], why

    @property
    def current(self) -> Sight | None:
        return self.sight if self.freshness().state in ("live", "partial") else None

    def freshness(self) -> Freshness:
        sight = self.sight
        if sight and sight.now.answers and all(each.report and each.why for each in sight.now.answers):
            return freshness_of(sight.now.at, self._trouble, _OLDER)
        if sight and sight.overview.gaps:
            return freshness_of(sight.now.at, self._trouble, _in_short(sight.overview.gaps))
        return freshness_of(sight.now.at if sight else None, self._trouble)

    def step_history(self, step: str) -> StepHistory:
        if not (timeline := self._steps.get(step)):
            return StepHistory()
        times, (rate_in, rate_out, share, errors) = timeline.read()
        return StepHistory(times=times, rate_in=rate_in, rate_out=rate_out, share=share, error_rate=errors)


def freshness_of(read_at: float | None, trouble: str | None, gaps: str | None = None) -> Freshness:
    if read_at is None:
        return Freshness(state="unreachable" if trouble else "loading", why=trouble)
    if trouble or time.time() - read_at > STALE_AFTER_S:
        return Freshness(state="stale", read_at=read_at, why=trouble or "The next reading is overdue.")
    return Freshness(state="partial" if gaps else "live", read_at=read_at, why=gaps)


def _in_short(sentences: list[str]) -> str:
    more = [f"And {len(sentences) - _GAPS_SHOWN} more."] if len(sentences) > _GAPS_SHOWN else []
    return " ".join(sentences[:_GAPS_SHOWN] + more)
