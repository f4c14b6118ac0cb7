"""Turns the running totals of an app's pods into those of spans of time. Belongs to one app."""

from dataclasses import dataclass, field, replace

from headrace.model.report import Outcome
from headrace_operator.observed import Observed, revision_of
from headrace_operator.rollouts.errors import Outcomes, added, of_stages
from headrace_operator.status import last_good

_LONG_SECONDS, _SHORT_SECONDS = 300, 5
# With fewer in the long span, all that the pod has seen says more.
_ENOUGH_RECORDS = 1000
_ID_LENGTH = 12


class _Span:
    """It reaches back between once and twice its length, and at first to the pod's start."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._older: Outcomes = {}
        self._newer: Outcomes = {}
        self._newer_at: float | None = None

    def up_to(self, totals: Outcomes, now: float) -> dict[str, Outcome]:
        if self._newer_at is None or now - self._newer_at >= self._seconds:
            self._older, self._newer, self._newer_at = self._newer, totals, now
        return _since(self._older, totals)


@dataclass
class _Marks:
    before_canary: Outcomes
    long: _Span = field(default_factory=lambda: _Span(_LONG_SECONDS))
    short: _Span = field(default_factory=lambda: _Span(_SHORT_SECONDS))


class Tallies:
    """A new operator finds in the status where the canary began. Its other spans start with each pod."""

    def __init__(self) -> None:
        self._marks: dict[str, _Marks] = {}

    def add_to(self, observed: Observed, now: float) -> Observed:
        good, attempt = last_good(observed.status.rollouts or ()), observed.status.rollout
        revision = good.revision if good else revision_of(observed.template)
        canary_works = any(each.outcomes for each in observed.instances if each.revision != revision)
        stored = (attempt and attempt.before_canary) or {}
        earlier, self._marks = self._marks, {}
        recent, beside_canary, latest, before_canary = [], [], [], {}
        for instance in (each for each in observed.instances if each.revision == revision and each.running):
            container, totals = instance.container_status["containerID"][-_ID_LENGTH:], instance.outcomes
            marks = self._marks[container] = earlier.get(container) or _Marks(
                {topic: Outcome(*counts) for topic, counts in stored.get(container, {}).items()}
            )
            if instance.report is None:
                continue
            stages = of_stages(totals)
            if not canary_works:
                marks.before_canary = stages
            before_canary[container] = {
                topic: [each.records, each.failed] for topic, each in marks.before_canary.items()
            }
            long = marks.long.up_to(totals, now)
            recent.append(long if sum(each.records for each in long.values()) >= _ENOUGH_RECORDS else totals)
            beside_canary.append(_since(marks.before_canary, stages))
            latest.append(marks.short.up_to(stages, now))
        return replace(
            observed,
            recent_outcomes=added(recent),
            concurrent_outcomes=(added(beside_canary), added(latest)),
            before_canary=before_canary,
        )


def _since(then: Outcomes, now: Outcomes) -> dict[str, Outcome]:
    pairs = ((task, then.get(task, Outcome()), total) for task, total in now.items())
    return {
        task: Outcome(new.records - old.records, new.failed - old.failed)
        for task, old, new in pairs
        if new != old
    }
