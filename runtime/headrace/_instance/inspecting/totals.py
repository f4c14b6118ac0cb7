"""Joins what an instance's threads have said of their steps."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar

from headrace.model.inspection import Edge, LargeRow, Step, StepTotals

T = TypeVar("T")
_ByKind = Mapping[str, Mapping[str, float]]

_LARGE_ROWS = 10
# No step's id has one.
_BETWEEN = "\n"


def edge_name(source: str, target: str) -> str:
    return f"{source}{_BETWEEN}{target}"


def edges(totals: _ByKind) -> list[Edge]:
    found = ((name.partition(_BETWEEN), records) for name, records in totals["edge"].items())
    return [Edge(source, target, int(records)) for (source, _, target), records in found]


def step_totals(step: Step, totals: _ByKind) -> StepTotals:
    def by_label(kind: str) -> int:
        return int(sum(totals[kind].get(label, 0) for label in (step.label, *step.includes)))

    return StepTotals(
        int(totals["step_in"].get(step.id, 0)),
        int(totals["step_out"].get(step.id, 0)),
        totals["step_seconds"].get(step.id, 0),
        by_label("outside_microseconds") / 1e6,
        *map(by_label, ("errors", "dropped", "late", "duplicates")),
    )


def largest(rows: Iterable[LargeRow]) -> list[LargeRow]:
    return sorted(rows, key=lambda row: -row.size)[:_LARGE_ROWS]


def joined(parts: Iterable[Mapping[str, list[T]]]) -> dict[str, list[T]]:
    whole: dict[str, list[T]] = defaultdict(list)
    for part in parts:
        for name, items in part.items():
            whole[name] += items
    return whole
