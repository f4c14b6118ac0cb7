"""The results as Markdown tables and as a chart."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

from benchmarks.chart import ratio_chart
from benchmarks.throughput.measurements import Figures
from benchmarks.throughput.ratios import FEWEST_ROUNDS, Spread, by_entrant, ratio, summaries
from benchmarks.throughput.workloads import WORKLOADS

_NAMES = {
    "headrace": "Headrace, YAML",
    "headrace-python": "Headrace, Python",
    "headrace-2-threads": "Headrace, YAML, two threads",
    "kafka-streams": "Kafka Streams",
    "quix": "Quix Streams",
    "bare": "bare loop",
}
_OURS = {"headrace": "YAML", "headrace-python": "Python"}
_PAIRS = {
    "YAML ÷ Kafka Streams": ("headrace", "kafka-streams"),
    "Python ÷ Kafka Streams": ("headrace-python", "kafka-streams"),
    "Python ÷ YAML": ("headrace-python", "headrace"),
}
_Row = Sequence[str]


class Results(TypedDict):
    machine: str
    peers: str
    scale: float
    rounds: int
    seconds: int
    runs: list[Figures]
    """Every run of every round, in the order in which they were made."""


def report(results: Results) -> str:
    runs = results["runs"]
    parts = (
        _caption(results),
        _table(("workload", *_PAIRS), _main_ratios(runs)),
        _stretches_note(runs),
        _table(("comparison", "ratio"), _other_ratios(runs)),
        _table(
            ("latency", _NAMES["headrace"], "Kafka Streams", "Kafka Streams ÷ Headrace"), _latencies(runs)
        ),
        _table(
            ("workload", "system", "records per CPU-second", "records per second", "peak MB"), _rates(runs), 2
        ),
        "\n".join(_notes(runs)),
    )
    return "\n\n".join(filter(None, parts))


def chart(runs: list[Figures]) -> str:
    """Ratios, because they move less between machines than speeds do."""
    bars = [
        (workload, label, spread.median, spread.low, spread.high)
        for workload in WORKLOADS
        for system, label in _OURS.items()
        if (spread := ratio(runs, (workload, system), (workload, "kafka-streams")))
    ]
    return ratio_chart("Headrace's records per CPU-second, as a multiple of Kafka Streams'", bars)


def _caption(results: Results) -> str:
    sizes = "" if results["scale"] == 1 else f", at {results['scale']:g} times the usual sizes"
    rounds = "1 round" if results["rounds"] == 1 else f"{results['rounds']} rounds"
    return (
        f"From one run of {results['seconds'] / 60:.0f} minutes with {results['machine']}{sizes}.\n"
        f"The peers are {results['peers']}.\n"
        "A ratio is of records per CPU-second, or of delays for latency, and is taken within a round.\n"
        f"Each is the median of {rounds}, with the least and the most. "
        "**Where that range includes 1, there is no winner.**"
    )


def _main_ratios(runs: list[Figures]) -> Iterator[_Row]:
    for name in WORKLOADS:
        spreads = [ratio(runs, (name, over), (name, under)) for over, under in _PAIRS.values()]
        if any(spreads):
            yield f"`{name}`", *map(_judged, spreads)


def _stretches_note(runs: list[Figures]) -> str:
    return "\n".join(
        f"The rounds of `{name}` are {count} stretches of one run, so its state grows between them."
        for name, count in {
            run["workload"]: run.get("stretches", 1) for run in runs if "stretches" in run
        }.items()
        if count > 1
    )


def _other_ratios(runs: list[Figures]) -> Iterator[_Row]:
    pairs = {
        f"`map`: {ours} ÷ bare loop": (("map", system), ("map", "bare")) for system, ours in _OURS.items()
    }
    pairs["`window`: ten times the keys ÷ the usual keys"] = (
        ("window-10x-keys", "headrace"),
        ("window", "headrace"),
    )
    for label, entrants in pairs.items():
        if spread := ratio(runs, *entrants):
            yield label, _judged(spread)


def _latencies(runs: list[Figures]) -> Iterator[_Row]:
    ours, theirs, groups = ("latency", "headrace"), ("latency", "kafka-streams"), by_entrant(runs)
    for name in ("p50", "p99"):
        if spread := ratio(runs, theirs, ours, f"{name}_ms"):
            load = Spread.of(run["records_per_s"] for run in groups[ours] + groups[theirs]).median
            delays = (Spread.of(run[f"{name}_ms"] for run in groups[each]) for each in (ours, theirs))
            label = f"{name} in ms, at {load:,.0f} records a second"
            yield label, *(_ranged(each, ",.0f") for each in delays), _judged(spread)


def _rates(runs: list[Figures]) -> Iterator[_Row]:
    rows = [row for row in summaries(runs) if "records_per_cpu_s" in row]
    workloads, groups = [row["workload"] for row in rows], by_entrant(runs)
    rows.sort(key=lambda row: (workloads.index(row["workload"]), [*_NAMES].index(row["system"])))
    for row in rows:
        each = Spread.of(run["records_per_cpu_s"] for run in groups[row["workload"], row["system"]])
        system = _NAMES[row["system"]]
        if row.get("share", 1) < 1:
            system += f", on {row['share'] * 100:g}% of the records"
        yield (
            f"`{row['workload']}`",
            system + ("" if row["verified"] else " (**wrong output**)"),
            _ranged(Spread(row["records_per_cpu_s"], each.low, each.high, each.rounds), ",.0f"),
            f"{row['records_per_s']:,}",
            f"{row['peak_rss_mb']:,}",
        )


def _notes(runs: list[Figures]) -> Iterator[str]:
    rows = summaries(runs)
    yield "A figure with no range is from one run."
    for row in rows:
        if rate := row.get("restored_records_per_s"):
            system = _NAMES[row["system"]].partition(",")[0]
            yield f"{system} restored `{row['workload']}` at {rate:,} records a second."
        if size := row.get("thread_rss_mb"):
            yield f"An idle thread of Headrace's took {size} MB."


def _judged(spread: Spread | None) -> str:
    if spread is None:
        return ""
    figures = _ranged(spread, ".2f")
    if spread.rounds < FEWEST_ROUNDS:
        return f"{figures}, too few rounds to tell"
    return f"{figures}, no winner" if spread.includes_one else figures


def _ranged(spread: Spread, form: str) -> str:
    ends = f" ({spread.low:{form}} to {spread.high:{form}})" if spread.rounds > 1 else ""
    return f"{spread.median:{form}}{ends}"


def _table(headings: _Row, rows: Iterator[_Row], labels: int = 1) -> str:
    """Nothing, if there are no rows. The columns after the labels are aligned right."""
    body = list(rows)
    alignments = ["---"] * labels + ["--:"] * (len(headings) - labels)
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, alignments, *body)) if body else ""
