"""`make bench-bounds`: the most work that one record can cause, on a real broker and within 512Mi."""

import argparse
import contextlib
import importlib
import json
import pkgutil
import tempfile
from pathlib import Path

from benchmarks.bounds import cases
from tests.harness.kafka import KafkaCluster
from tests.kafka.apps import App
from tests.samples import ROOT

CASES = [module.name for module in pkgutil.iter_modules(cases.__path__)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1, help="A factor for the size of each case.")
    parser.add_argument("--output", type=Path, default=ROOT / "build/bounds.json")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")
    options.output.parent.mkdir(exist_ok=True)
    results = {}
    with KafkaCluster() as kafka:
        for name in options.cases:
            case = importlib.import_module(f"{cases.__name__}.{name}")
            with tempfile.TemporaryDirectory() as files, contextlib.closing(App(kafka, Path(files))) as app:
                results[name] = case.measure(app, options.scale)
            print(name, json.dumps(results[name]), flush=True)
            options.output.write_text(json.dumps(results, indent=2) + "\n")
    return 0 if all(figures["passed"] for figures in results.values()) else 1


if __name__ == "__main__":
    raise SystemExit(main())
