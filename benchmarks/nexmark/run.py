"""`make bench-nexmark`: the queries of examples/nexmark on Headrace and on Flink, from Kafka to Kafka."""

import argparse
import contextlib
import importlib.util
import json
import sys
import time
from pathlib import Path

from benchmarks.nexmark import on_flink, on_headrace
from benchmarks.nexmark.answers import Answer, answers
from benchmarks.nexmark.events import generated, preload
from benchmarks.nexmark.flink_session import FlinkFailed, Session, flink_session
from benchmarks.nexmark.queries import Query
from benchmarks.nexmark.report import SYSTEMS, Figures, record, summary
from benchmarks.nexmark.trial import Outcome, new_trial
from tests.examples.nexmark import QUERIES
from tests.harness.kafka import KafkaCluster
from tests.samples import ROOT

# A new JVM has Kafka's clients and Flink's own runtime to compile too.
_FIRST_WARM_UPS = 3


def main() -> int:
    options, started = _options(), time.monotonic()
    options.output.parent.mkdir(parents=True, exist_ok=True)
    print("Headrace is", Path(importlib.util.find_spec("headrace").origin).parent, flush=True)
    events = generated(options.events)
    expected = answers(events, options.queries)
    rows: list[Figures] = []
    with (
        KafkaCluster() as kafka,
        flink_session() if "flink" in options.systems else contextlib.nullcontext() as session,
    ):
        # librdkafka can crash if it asks for a group's offsets before the broker has any coordinator.
        kafka.describe_group("any")
        for query in map(Query, options.queries):
            records = sum(preload(kafka, events, topic) for topic in query.topics)
            for run in range(options.runs):
                # The systems take turns, so that a change in the machine's speed touches both alike.
                for system in options.systems:
                    is_jvm_new = not any(row["system"] == "flink" for row in rows)
                    warm_ups = _FIRST_WARM_UPS if is_jvm_new else int(run == 0)
                    row = {"workload": query.name, "system": system, "run": run, "records": records}
                    try:
                        outcome = _measure(system, kafka, session, query, expected[query.name], warm_ups)
                        row |= _figures(outcome, records)
                    except (FlinkFailed, AssertionError) as failure:
                        print(failure, file=sys.stderr)
                        row |= _no_figures(failure)
                    rows.append(row)
                    print(json.dumps(row), flush=True)
                    options.output.write_text(json.dumps(rows, indent=2) + "\n")
    print(f"\n{summary(rows)}")
    if not all(row["verified"] for row in rows):
        return 1
    if options.record:
        record(rows, options.events, time.monotonic() - started)
    return 0


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("queries", nargs="*", default=QUERIES, help="Any of q0 to q22. The default is all.")
    add("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    add("--events", type=int, default=1_000_000, help="Of all three topics. The default is %(default)s.")
    add("--runs", type=int, default=1, help="Of each query on each system.")
    add("--output", type=Path, default=ROOT / "build/nexmark.json")
    add("--record", action="store_true", help="Write the results into the repository and the docs too.")
    options = parser.parse_args()
    if unknown := set(options.queries) - set(QUERIES):
        parser.error(f"there is no query {min(unknown)}")
    if options.events < 1 or options.runs < 1:
        parser.error("--events and --runs must be at least 1")
    if options.record and (set(options.queries) != set(QUERIES) or set(options.systems) != set(SYSTEMS)):
        parser.error("--record needs every query on both systems")
    return options


def _measure(
    system: str, kafka: KafkaCluster, session: Session, query: Query, answer: Answer, warm_ups: int
) -> Outcome:
    if system == "headrace":
        with new_trial(kafka, query) as trial:
            return on_headrace.measure(trial, answer)
    for _ in range(warm_ups):
        with new_trial(kafka, query) as trial:
            on_flink.warm_up(session, trial)
    with new_trial(kafka, query) as trial:
        return on_flink.measure(session, trial, answer)


def _figures(outcome: Outcome, records: int) -> Figures:
    seconds = outcome.end.seconds - outcome.start.seconds
    # The kernel counts CPU time in hundredths of a second, and a tiny run may take none.
    cpu_seconds = max(outcome.end.cpu_seconds - outcome.start.cpu_seconds, 0.01)
    return {
        "records_per_cpu_s": round(records / cpu_seconds),
        "records_per_s": round(records / seconds),
        "peak_mb": round(outcome.peak_mb),
        "verified": outcome.verified,
        "seconds": round(seconds, 2),
        "cpu_s": round(cpu_seconds, 2),
        "uncounted_jit_cpu_s": round(outcome.uncounted_jit_cpu_seconds, 2),
        "commits": outcome.commits,
    }


def _no_figures(failure: Exception) -> Figures:
    nothing = dict.fromkeys(("records_per_cpu_s", "records_per_s", "peak_mb"))
    return nothing | {"verified": False, "error": str(failure).partition("\n")[0]}


if __name__ == "__main__":
    raise SystemExit(main())
