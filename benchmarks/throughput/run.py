"""`make bench`: Headrace beside Kafka Streams, Quix Streams and a bare loop, on one real broker."""

import argparse
import json
import time
from pathlib import Path

from benchmarks.published import PAGE, machine, rewrite_block
from benchmarks.throughput.ratios import summaries
from benchmarks.throughput.report import Results, chart, report
from benchmarks.throughput.rounds import Plan, measure
from benchmarks.throughput.systems import QUIX_VERSION
from benchmarks.throughput.workloads import WORKLOADS
from tests.harness.kafka import KAFKA_VERSION, KafkaCluster
from tests.samples import ROOT

SYSTEMS = ("headrace", "headrace-python", "kafka-streams", "quix", "bare")
RECORDED = Path(__file__).with_name("results.json")


def main() -> int:
    options = _options()
    if options.redraw:
        redraw()
        return 0
    results = _run(options)
    print(f"\n{report(results)}")
    if not all(run.get("verified", True) for run in results["runs"]):
        return 1
    if options.record:
        _write_json(RECORDED, results)
        redraw()
    return 0


def redraw(recorded: Path = RECORDED, page: Path = PAGE) -> None:
    """Draw the tables and the chart of the docs from the recorded run."""
    results = json.loads(recorded.read_text(encoding="utf-8"))
    page.with_name("bench.svg").write_text(chart(results["runs"]), encoding="utf-8")
    rewrite_block("bench", report(results), page)


def write_outputs(results: Results, directory: Path) -> None:
    rows, details = [], []
    for row in summaries(results["runs"]):
        (rows if row["workload"] in WORKLOADS and row["system"] in SYSTEMS else details).append(row)
    directory.mkdir(parents=True, exist_ok=True)
    _write_json(directory / "bench.json", rows)
    _write_json(directory / "bench-details.json", details)
    _write_json(directory / "bench-rounds.json", results)
    (directory / "bench.md").write_text(report(results) + "\n", encoding="utf-8")
    (directory / "bench.svg").write_text(chart(results["runs"]), encoding="utf-8")


def _run(options: argparse.Namespace) -> Results:
    plan, started = (
        Plan(options.runs, options.without, not options.no_details, options.full),
        time.monotonic(),
    )
    peers = f"Kafka Streams {KAFKA_VERSION} and Quix Streams {QUIX_VERSION}"
    results = Results(
        machine=machine(), peers=peers, scale=options.scale, rounds=plan.rounds, seconds=0, runs=[]
    )
    # The workloads' event times are old, and retention must not run during a measurement.
    overrides = {"log.segment.delete.delay.ms": 0, "log.retention.check.interval.ms": 86_400_000}
    with KafkaCluster(overrides=overrides) as kafka:
        for name in dict.fromkeys(options.workloads):
            for run in measure(kafka, WORKLOADS[name].scaled(options.scale), plan):
                results["runs"].append(run)
                figures = {key: value for key, value in run.items() if key not in ("workload", "system")}
                print(
                    f"{time.monotonic() - started:4.0f} s",
                    run["workload"],
                    run["system"],
                    figures,
                    flush=True,
                )
            results["seconds"] = round(time.monotonic() - started)
            write_outputs(results, options.output)
    return results


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--runs", type=int, default=3, help="The number of rounds.")
    parser.add_argument("--scale", type=float, default=1, help="A factor for the number of records.")
    parser.add_argument(
        "--without", nargs="+", default=[], metavar="[WORKLOAD:]SYSTEM", help=", ".join(SYSTEMS)
    )
    parser.add_argument("--no-details", action="store_true", help="Leave out variants, restores and latency.")
    parser.add_argument(
        "--full",
        action="store_true",
        help="Add the long runs: all of bigstate in each round, Quix on all records, window-10x-records.",
    )
    parser.add_argument("--output", type=Path, default=ROOT / "build", metavar="DIRECTORY")
    publishing = parser.add_mutually_exclusive_group()
    publishing.add_argument("--record", action="store_true", help="Keep the run, and draw the docs from it.")
    publishing.add_argument("--redraw", action="store_true", help="Only draw the docs from the kept run.")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload {min(unknown)}")
    if unknown := {each.rpartition(":")[2] for each in options.without} - {*SYSTEMS, "headrace-2-threads"}:
        parser.error(f"there is no system {min(unknown)}")
    if options.runs < 1 or options.scale <= 0:
        parser.error("--runs and --scale must be above 0")
    if options.redraw and not RECORDED.exists():
        parser.error("no run has been kept yet: make one with --record")
    return options


def _write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    raise SystemExit(main())
