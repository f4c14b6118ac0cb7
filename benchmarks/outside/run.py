"""`make bench-outside`: calls, a model and upserts on one thread, each beside what it is compared with."""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from benchmarks.outside.cases import CASES
from benchmarks.throughput.measurements import Figures
from tests.harness.kafka import KafkaCluster
from tests.samples import ROOT

Results = dict[str, dict[str, list[Figures]]]
"""By case and by system, each run."""


def table(results: Results) -> str:
    """A ratio is taken within each round, whose runs follow one another."""
    lines = [
        "| case | system | records per second | the first row's ratio | records per CPU-second |",
        "| --- | --- | --: | --: | --: |",
    ]
    for case, systems in results.items():
        ours = next(iter(systems.values()))
        for system, runs in systems.items():
            ratios = [a["records_per_s"] / b["records_per_s"] for a, b in zip(ours, runs, strict=True)]
            cells = (
                f"`{case}`" if runs is ours else "",
                system + ("" if all(run["verified"] for run in runs) else " (wrong output)"),
                _spread([run["records_per_s"] for run in runs], ",.0f"),
                "" if runs is ours else _spread(ratios, ".2f"),
                f"{statistics.median(run['records_per_cpu_s'] for run in runs):,.0f}",
            )
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _spread(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="A factor for the number of records.")
    parser.add_argument("--output", type=Path, default=ROOT / "build/outside.json")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")
    options.output.parent.mkdir(exist_ok=True)
    results: Results = {}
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
    return 0 if all(run["verified"] for run in runs) else 1


if __name__ == "__main__":
    raise SystemExit(main())
