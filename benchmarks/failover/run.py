"""`make bench-failover`: the longest gap in committed output as tasks move, beside Kafka Streams."""

import argparse
import contextlib
import json
import os
import shutil
import sys
import time
import traceback
from collections.abc import Iterator

from benchmarks.failover import report
from benchmarks.failover.events import EVENTS, catch_up, measure
from benchmarks.failover.headrace import Headrace
from benchmarks.failover.job import COMMIT_MS, FAILOVER_TIMEOUT_S, PARTITIONS, Job
from benchmarks.failover.kafka_streams import SETTINGS, KafkaStreams
from benchmarks.failover.traffic import Figures, Traffic
from tests.harness.kafka import KafkaCluster

SYSTEMS = {"headrace": Headrace, "kafka-streams": KafkaStreams}


def chain(kafka: KafkaCluster, system: str, size: int, options: argparse.Namespace) -> Iterator[Figures]:
    """Loads the state once, and lets the events befall one running app."""
    directory = options.output.with_suffix("") / f"{system}-{size}"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    with contextlib.ExitStack() as stack:
        job = stack.enter_context(contextlib.closing(Job(kafka)))
        if system == "headrace":
            fleet = Headrace(job, directory)
        else:
            fleet = KafkaStreams(job, directory, probes_early=not options.wait_for_probes)
        stack.callback(fleet.close)
        job.load(size * 1_000_000 // options.row_bytes, options.row_bytes)
        fleet.add()
        traffic = stack.enter_context(contextlib.closing(Traffic(job, options.rate)))
        catch_up(fleet, traffic, time.monotonic())
        # Or the kernel would write the load back in the middle of an event.
        os.sync()
        events = [name for name in EVENTS if name in options.events and name not in fleet.lacks]
        for name in events * options.repeats:
            yield {"system": system, "state_mb": size, "event": name, **measure(EVENTS[name], fleet, traffic)}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    add("--sizes", nargs="+", type=int, default=[20, 200, 2000], metavar="MB")
    add("--events", nargs="+", choices=EVENTS, default=list(EVENTS))
    add("--repeats", type=int, default=1)
    add("--rate", type=int, default=400, help="Input records a second.")
    add("--row-bytes", type=int, default=10_000, help="Smaller rows take longer to load and to move.")
    add("--wait-for-probes", action="store_true", help="Let Kafka Streams wait its minute after a warm-up.")
    report.add_output_option(parser, "failover")
    options = parser.parse_args()
    if min(*options.sizes, options.repeats, options.rate, options.row_bytes) < 1:
        parser.error("sizes, repeats, the rate and a row's bytes must be positive")
    if min(options.sizes) * 1_000_000 // options.row_bytes < 100 or options.row_bytes > 500_000:
        parser.error("each size must make at least 100 rows, of at most 500,000 bytes")
    return options


def main() -> int:
    options = parse_options()
    rows: list[Figures] = []
    failures: list[Figures] = []
    notes = {system: SYSTEMS[system].notes for system in options.systems}
    results = {
        "machine": report.machine(),
        "settings": {
            "partitions": PARTITIONS,
            "commit_ms": COMMIT_MS,
            "failover_timeout_s": FAILOVER_TIMEOUT_S,
            **{name: getattr(options, name) for name in ("rate", "row_bytes", "wait_for_probes")},
            "kafka_streams": SETTINGS,
        },
        "notes": notes,
        "measurements": rows,
        "failures": failures,
    }

    def keep(among: list[Figures], row: Figures) -> None:
        among.append(row)
        print(json.dumps(row), file=sys.stderr, flush=True)
        options.output.write_text(json.dumps(results, indent=2) + "\n")

    options.output.parent.mkdir(parents=True, exist_ok=True)
    with KafkaCluster(overrides={"log.segment.delete.delay.ms": 0}) as kafka:
        for size in options.sizes:
            for system in options.systems:
                try:
                    for row in chain(kafka, system, size, options):
                        keep(rows, row)
                except AssertionError as error:
                    # A wait has failed. The other chains are still worth their time.
                    traceback.print_exc()
                    keep(failures, {"system": system, "state_mb": size, "error": str(error)})
    print(f"The longest gap in committed output, on {results['machine']}.\n\n{report.table(rows, notes)}")
    return 0 if not failures and all(row["exact"] for row in rows) else 1


if __name__ == "__main__":
    raise SystemExit(main())
