"""Hot keys, large rows, totals and failures, over threads and instances."""

from collections import defaultdict

import msgspec

from headrace._cli.inspecting.combining.coverage import missing_tasks
from headrace._cli.inspecting.combining.figures import KeyFigures
from headrace.model.inspection import Failure, Inspection, LargeRow, StepTotals

_SHOWN = 10


def hot_keys(step: str, inspections: list[Inspection]) -> list[KeyFigures]:
    # Threads have counted for different lengths of time, so only their rates can be added.
    threads = [thread for each in inspections for thread in each.hot_keys.get(step, ()) if thread.seconds > 0]
    if not (whole := sum(thread.records / thread.seconds for thread in threads)):
        return []
    rates: dict[str, float] = defaultdict(float)
    partitions: dict[str, set[int | None]] = defaultdict(set)
    for thread in threads:
        for hot in thread.keys:
            rates[hot.key] += hot.records / thread.seconds
            partitions[hot.key].add(hot.partition)
    # Among some of the partitions, an ordinary key may have all the records.
    is_whole = not missing_tasks(inspections)
    return [
        KeyFigures(
            key,
            min(1, rate / whole) if is_whole else None,
            rate,
            partitions[key].pop() if len(partitions[key]) == 1 else None,
        )
        for key, rate in sorted(rates.items(), key=lambda item: -item[1])[:_SHOWN]
    ]


def large_rows(step: str, inspections: list[Inspection]) -> list[LargeRow]:
    rows = [row for each in inspections for row in each.large_rows.get(step, ())]
    return sorted(rows, key=lambda row: -row.size)[:_SHOWN]


def totals(step: str, inspections: list[Inspection]) -> StepTotals:
    parts = [msgspec.structs.astuple(each.totals[step]) for each in inspections if step in each.totals]
    return StepTotals(*map(sum, zip(*parts, strict=True)))


def failures(inspections: list[Inspection]) -> list[Failure]:
    merged: dict[tuple[str | None, str], Failure] = {}
    for failure in sorted((f for each in inspections for f in each.failures), key=lambda f: -f.last_at):
        if latest := merged.get((failure.step, failure.kind)):
            failure = msgspec.structs.replace(latest, count=latest.count + failure.count)
        merged[failure.step, failure.kind] = failure
    return list(merged.values())
