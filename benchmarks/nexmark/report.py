"""The results as a table and a chart. Run by itself, it draws both again from the recorded results."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.chart import ratio_chart
from benchmarks.nexmark.flink_session import FLINK_VERSION
from benchmarks.nexmark.queries import COMMIT_MS
from benchmarks.published import PAGE, machine, rewrite_block

SYSTEMS = ("headrace", "flink")
RECORDED = Path(__file__).with_name("results.json")
_SELDOM_S = 1.5 * COMMIT_MS / 1000
_NOTES = {
    "q6": "Flink cannot run the benchmark's own SQL for q6, so it runs an equivalent.",
    "q10": "Both systems write q10 to files, not to Kafka.",
    "q12": "q12 has windows of the wall clock, so only each bidder's total is checked.",
}
_COLUMNS = {"records_per_cpu_s": "records per CPU-second", "records_per_s": "records per second"}
_COLUMNS |= {"peak_mb": "peak MB"}

Figures = dict[str, Any]
"""One run of one query on one system."""


def ratios(rows: list[Figures]) -> dict[str, list[float]]:
    """Headrace over Flink in records per CPU-second, in each round, of the queries that both got right."""
    found = {}
    for query in _queries(rows):
        ours, theirs = (_runs(rows, query, system) for system in SYSTEMS)
        if ours and theirs and all(run["verified"] for run in ours + theirs):
            pairs = zip(ours, theirs, strict=True)
            found[query] = [a["records_per_cpu_s"] / b["records_per_cpu_s"] for a, b in pairs]
    return found


def summary(rows: list[Figures]) -> str:
    parts = (_headline(rows), _table(rows), "\n".join(f"- {note}" for note in _notes(rows)))
    return "\n\n".join(part for part in parts if part)


def chart(rows: list[Figures]) -> str:
    bars = [
        ("", query, statistics.median(each), min(each), max(each)) for query, each in ratios(rows).items()
    ]
    return ratio_chart("Nexmark: Headrace over Flink, in records per CPU-second", bars)


def record(rows: list[Figures], events: int, seconds: float) -> None:
    run = {"machine": machine(), "flink": FLINK_VERSION, "events": events, "minutes": round(seconds / 60)}
    RECORDED.write_text(json.dumps(run | {"rows": rows}, indent=2) + "\n")
    draw()


def draw(recorded: Path = RECORDED, page: Path = PAGE) -> None:
    """Rewrite the page's block, and the chart beside the page."""
    run = json.loads(recorded.read_text())
    rows = run["rows"]
    rounds = 1 + max(row["run"] for row in rows)
    caption = (
        f"From one run of {run['minutes']} minutes over {run['events']:,} events, "
        f"with Flink {run['flink']} and {run['machine']}.\n"
        + (
            "Each query ran once on each system."
            if rounds == 1
            else f"Figures are medians of {rounds} rounds."
        )
    )
    rewrite_block("bench-nexmark", f"{caption}\n\n{summary(rows)}", page)
    page.with_name("nexmark.svg").write_text(chart(rows), encoding="utf-8")


def _headline(rows: list[Figures]) -> str:
    medians = {query: statistics.median(each) for query, each in ratios(rows).items()}
    if not medians:
        return ""
    mean, lowest = statistics.geometric_mean(medians.values()), min(medians, key=medians.__getitem__)
    count = "1 query" if len(medians) == 1 else f"{len(medians)} queries"
    return (
        f"Headrace over Flink in records per CPU-second, as the geometric mean of {count}: **{mean:.2f}**.\n"
        f"The lowest is {lowest}, at **{medians[lowest]:.2f}**."
    )


def _table(rows: list[Figures]) -> str:
    headings = [each for column in _COLUMNS.values() for each in (f"{column}: Headrace", "Flink")]
    lines = [["query", "ratio per CPU-second", *headings], ["---", *["--:"] * (1 + len(headings))]]
    compared = ratios(rows)
    for query in _queries(rows):
        cells = (_median(_runs(rows, query, system), field) for field in _COLUMNS for system in SYSTEMS)
        lines.append([query, _spread(compared[query]) if query in compared else "", *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _notes(rows: list[Figures]) -> list[str]:
    faults = dict.fromkeys(_fault(row) for row in rows if not row["verified"])
    remarks = [_NOTES[query] for query in _queries(rows) if query in _NOTES]
    verdicts = faults or ["Every query ran, and every output matched SQLite's answer."]
    return [*verdicts, *remarks, *_slow_commits(rows)]


def _slow_commits(rows: list[Figures]) -> Iterator[str]:
    """A system that commits less often than it was told to has saved work."""
    for system in SYSTEMS:
        slow = [row for row in rows if row["system"] == system and _commits_seldom(row)]
        if slow:
            queries = ", ".join(_queries(slow))
            yield f"{system.title()}'s commits were on average over {_SELDOM_S:g} s apart in {queries}."


def _commits_seldom(row: Figures) -> bool:
    return "commits" in row and row["seconds"] / (row["commits"] + 1) > _SELDOM_S


def _fault(row: Figures) -> str:
    system, query = row["system"].title(), row["workload"]
    if "error" in row:
        return f"**{system} could not run {query}**, so it has no ratio: {row['error']}"
    return f"**{system} gave a wrong answer to {query}**, so it has no ratio."


def _median(runs: list[Figures], field: str) -> str:
    values = [run[field] for run in runs if run[field] is not None]
    return f"{statistics.median(values):,.0f}" if values else ""


def _spread(values: list[float]) -> str:
    bounds = f" ({min(values):.2f} to {max(values):.2f})" if len(values) > 1 else ""
    return f"{statistics.median(values):.2f}{bounds}"


def _queries(rows: list[Figures]) -> list[str]:
    return list(dict.fromkeys(row["workload"] for row in rows))


def _runs(rows: list[Figures], query: str, system: str) -> list[Figures]:
    return [row for row in rows if (row["workload"], row["system"]) == (query, system)]


if __name__ == "__main__":
    draw()
