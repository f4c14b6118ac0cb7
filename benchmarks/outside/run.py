"""`make bench-outside`: calls, a model and upserts on one thread, each beside what it is compared with."""

import argparse
import gc
import json
import tempfile
import time
from pathlib import Path

from benchmarks.outside.cases import CASES
from benchmarks.outside.report import Results, record, table
from headrace._instance.memory import collection_thresholds
from headrace.model.memory import MIB, thread_budget
from tests.harness.kafka import KafkaCluster
from tests.samples import ROOT


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="A factor for the number of records.")
    parser.add_argument("--output", type=Path, default=ROOT / "build/outside.json")
    parser.add_argument("--record", action="store_true", help="Write the results into the docs too.")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")
    options.output.parent.mkdir(exist_ok=True)
    # As in a thread of Headrace's, since psycopg and the model alone are timed in this process.
    gc.set_threshold(*collection_thresholds(thread_budget(1024 * MIB, threads=1)))
    results: Results = {}
    started = time.monotonic()
    with KafkaCluster() as kafka:
        for name in options.cases:
            case, records = CASES[name]
            with (
                tempfile.TemporaryDirectory(prefix="headrace-bench-") as directory,
                case(kafka, Path(directory), int(records * options.scale)) as trials,
            ):
                results[name] = {system: [] for system in trials}
                # The systems take turns, so that a change in the machine's speed touches all alike.
                for _ in range(options.runs):
                    for system, trial in trials.items():
                        results[name][system].append(figures := trial())
                        print(name, system, json.dumps(figures), flush=True)
            options.output.write_text(json.dumps(results, indent=2) + "\n")
    print(table(results))
    runs = (run for systems in results.values() for each in systems.values() for run in each)
    if not all(run["verified"] for run in runs):
        return 1
    if options.record:
        record(results, options.scale, options.runs, time.monotonic() - started)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
