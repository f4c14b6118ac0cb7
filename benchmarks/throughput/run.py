"""`make bench`: Headrace beside Kafka Streams, Quix Streams and a bare loop, on one real broker."""

import argparse
import json
import statistics
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from benchmarks.throughput.measurements import Figures, idle_memory, latency, throughput
from benchmarks.throughput.report import chart, table
from benchmarks.throughput.workloads import WORKLOADS, Workload
from tests.harness.kafka import KafkaCluster
from tests.samples import ROOT

SYSTEMS = ("headrace", "kafka-streams", "quix", "bare")
Trial = tuple[str, str, Callable[[], Figures]]
"""A workload's name, a system's, and one run."""


def comparisons(kafka: KafkaCluster, workload: Workload) -> Iterable[Trial]:
    name = workload.name
    for system in SYSTEMS if name == "map" else SYSTEMS[:-1]:
        restores = name == "bigstate" and system != "quix"
        yield name, system, partial(throughput, kafka, system, workload, restores)


def variants(kafka: KafkaCluster, workload: Workload) -> Iterable[Trial]:
    name = workload.name
    if name in ("map", "window", "wordcount"):
        for system in ("headrace-2-threads", "headrace-python"):
            yield name, system, partial(throughput, kafka, system, workload)
    if name == "window":
        for size in ("records", "keys", "partitions"):
            larger = replace(workload, **{size: 10 * getattr(workload, size)})
            yield f"window-10x-{size}", "headrace", partial(throughput, kafka, "headrace", larger)
        yield "idle", "headrace", partial(idle_memory, kafka)


def latencies(kafka: KafkaCluster, rows: list[Figures]) -> Iterable[Trial]:
    """Both get the same load: half of what the slower one can do."""
    speeds = {row["system"]: row["records_per_s"] for row in rows if row["workload"] == "map"}
    if speeds.keys() >= set(SYSTEMS[:2]):
        rate = min(speeds[system] for system in SYSTEMS[:2]) // 2
        for system in SYSTEMS[:2]:
            yield "latency", system, partial(latency, kafka, system, rate)


def medians(trials: Iterable[Trial], runs: int, left_out: list[str]) -> list[Figures]:
    """The trials take turns, so that a change in the machine's speed touches all alike."""
    trials = [trial for trial in trials if not {trial[1], f"{trial[0]}:{trial[1]}"} & set(left_out)]
    results: dict[tuple[str, str], list[Figures]] = {}
    for _ in range(runs):
        for workload, system, measure in trials:
            results.setdefault((workload, system), []).append(figures := measure())
            print(workload, system, _summary([figures]), flush=True)
    return [
        {"workload": name, "system": system, **_summary(each)} for (name, system), each in results.items()
    ]


def _summary(runs: list[Figures]) -> Figures:
    columns = {name: [run[name] for run in runs] for name in runs[0]}
    return {
        name: all(all_) if name == "verified" else round(statistics.median(all_))
        for name, all_ in columns.items()
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="A factor for the number of records.")
    parser.add_argument("--without", nargs="+", default=[], metavar="[WORKLOAD:]SYSTEM")
    parser.add_argument("--no-details", action="store_true", help="Leave out variants, sizes and latency.")
    options = parser.parse_args()
    rows, details = [], []
    (ROOT / "build").mkdir(exist_ok=True)
    # The workloads' event times are old, and retention must not run during a measurement.
    overrides = {"log.segment.delete.delay.ms": 0, "log.retention.check.interval.ms": 86_400_000}
    with KafkaCluster(overrides=overrides) as kafka:
        for name in options.workloads:
            workload = replace(WORKLOADS[name], records=int(WORKLOADS[name].records * options.scale))
            measured = medians(comparisons(kafka, workload), options.runs, options.without)
            if not options.no_details:
                measured += medians(variants(kafka, workload), 1, options.without)
                measured += medians(latencies(kafka, measured), options.runs, options.without)
            for row in measured:
                (rows if row["workload"] == name and row["system"] in SYSTEMS else details).append(row)
            for file, content in (("bench.json", rows), ("bench-details.json", details)):
                (ROOT / "build" / file).write_text(json.dumps(content, indent=2) + "\n")
    (ROOT / "build/bench.svg").write_text(chart(rows))
    print(table(rows))
    return 0 if all(row.get("verified", True) for row in rows + details) else 1


if __name__ == "__main__":
    raise SystemExit(main())
