"""What the runs add up to: a row for each system, and ratios with their spreads."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass

from benchmarks.throughput.measurements import Figures

Entrant = tuple[str, str]
"""A workload's name and a system's."""
FEWEST_ROUNDS = 3
_RATES = ("records_per_cpu_s", "records_per_s")


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float
    rounds: int

    @classmethod
    def of(cls, values: Iterable[float]) -> "Spread":
        """Rounded as it is printed, so that "1.00 to 1.20" is never called a win."""
        each = list(values)
        return cls(*(round(pick(each), 2) for pick in (statistics.median, min, max)), len(each))

    @property
    def includes_one(self) -> bool:
        return self.low <= 1 <= self.high


def by_entrant(runs: Iterable[Figures]) -> dict[Entrant, list[Figures]]:
    groups: dict[Entrant, list[Figures]] = {}
    for run in runs:
        groups.setdefault((run["workload"], run["system"]), []).append(run)
    return groups


def ratio(
    runs: Iterable[Figures], over: Entrant, under: Entrant, figure: str = "records_per_cpu_s"
) -> Spread | None:
    """Taken within each round, since the machine's speed drifts. A wrong output gives no ratio."""
    groups = by_entrant(runs)
    sides = [groups.get(entrant, []) for entrant in (over, under)]
    if not all(run.get("verified", True) for side in sides for run in side):
        return None
    above, below = ({run["round"]: run[figure] for run in side} for side in sides)
    rounds = above.keys() & below.keys()
    return Spread.of(above[number] / below[number] for number in rounds) if rounds else None


def summaries(runs: Iterable[Figures]) -> list[Figures]:
    """One row for each workload and system: the median round, or the whole of a run in stretches."""
    return [_summary(each) for each in by_entrant(runs).values()]


def _summary(runs: list[Figures]) -> Figures:
    columns = {name: [run[name] for run in runs] for name in runs[0] if name != "round"}
    row = {
        name: values[0] if len({*values}) == 1 else _middle(name, values) for name, values in columns.items()
    }
    if runs[0].get("stretches", 1) > 1:
        row |= {name: round(statistics.harmonic_mean(columns[name], columns["records"])) for name in _RATES}
        row |= {"records": sum(columns["records"]), "peak_rss_mb": max(columns["peak_rss_mb"])}
    return row


def _middle(name: str, values: list[float]) -> float:
    return all(values) if name == "verified" else round(statistics.median(values))
