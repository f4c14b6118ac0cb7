"""What instances did between two readings."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from headrace.model.inspection import Activity, Inspection, StepTotals
from headrace.model.report import ThreadReport

_NOTHING = StepTotals()
_SILENT_FROM_S = 3
"""A thread reports between batches, at least once a second."""


@dataclass(frozen=True)
class Interval:
    before: Inspection
    now: Inspection

    @classmethod
    def between(cls, before: Inspection | None, now: Inspection) -> "Interval | None":
        """None across a restart, when totals start again."""
        if before and before.steps and before.started_at == now.started_at and before.taken_at < now.taken_at:
            return cls(before, now)
        return None

    @property
    def seconds(self) -> float:
        return self.now.taken_at - self.before.taken_at

    def rate(self, total: Callable[[Inspection], float]) -> float:
        return max(0, total(self.now) - total(self.before)) / self.seconds

    def of_step(self, step: str, counter: str) -> float:
        return self.rate(lambda each: getattr(each.totals.get(step, _NOTHING), counter))

    def of_activity(self, activity: Activity) -> float:
        return self.rate(lambda each: each.activities.get(activity, 0))

    @cached_property
    def of_edges(self) -> dict[tuple[str, str], float]:
        earlier = {(edge.source, edge.target): edge.records for edge in self.before.edges}
        return {
            (edge.source, edge.target): max(0, edge.records - earlier.get((edge.source, edge.target), 0))
            / self.seconds
            for edge in self.now.edges
        }

    @cached_property
    def threads(self) -> float:
        """Seconds of thread time in a second, which is about how many threads ran."""
        in_steps = sum(self.of_step(step, "seconds") for step in self.now.totals)
        return in_steps + sum(map(self.of_activity, self.now.activities))

    @cached_property
    def silent_threads(self) -> list[int]:
        """Those that made no report, as when one record holds them. Their time is in no total yet."""
        running = [thread for thread in self.now.report.threads if thread.state == "running"]
        is_time_missing = round(self.threads) < len(running)
        if not is_time_missing or self.seconds < _SILENT_FROM_S:
            return []
        earlier = {thread.number: thread.uptime_seconds for thread in self.before.report.threads}
        return [each.number for each in running if 0 < each.uptime_seconds == earlier.get(each.number)]

    def highest_of_threads(self, seconds: Callable[[ThreadReport], float]) -> float:
        """The greatest share of its time that any one thread spent so. A mean would hide a hot partition."""
        earlier = {thread.number: thread for thread in self.before.report.threads}
        shares = [
            (seconds(thread) - seconds(old)) / (thread.uptime_seconds - old.uptime_seconds)
            for thread in self.now.report.threads
            if (old := earlier.get(thread.number)) and thread.uptime_seconds > old.uptime_seconds
        ]
        return min(1, max([0, *shares]))


def total(values: Iterable[float]) -> float | None:
    known = list(values)
    return sum(known) if known else None


def ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None
