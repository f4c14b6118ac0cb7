"""Hunts for topologies whose answer on Kafka is not that on files. Writes build/differential.json."""

import argparse
import contextlib
import json
import logging
import sys
import tempfile
import time
from pathlib import Path

from tests.differential import driven
from tests.differential.brokered import Delivery, compare
from tests.differential.topologies import random_case
from tests.harness.kafka import KafkaCluster
from tests.kafka.apps import App
from tests.memory_disk import memory_disks
from tests.samples import ROOT

_REPORT = ROOT / "build/differential.json"
_SHUFFLES = 3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the first pipeline; the others count up")
    parser.add_argument("--apps", type=int, default=10)
    parser.add_argument("--pipelines", type=int, default=10, help="in each app")
    parser.add_argument("--driver", action="store_true", help="use the shuffled test driver, and shrink")
    options = parser.parse_args()
    runs = []
    with contextlib.ExitStack() as stack:
        kafka = None if options.driver else stack.enter_context(KafkaCluster())
        for seed in range(options.seed, options.seed + options.apps * options.pipelines, options.pipelines):
            cases = [random_case(seed + number) for number in range(options.pipelines)]
            began = time.monotonic()
            run = _on_kafka(kafka, cases) if kafka else _on_the_driver(cases)
            runs.append({"seed": seed, **run, "seconds": round(time.monotonic() - began, 1)})
            print(json.dumps(runs[-1]), flush=True)
            _REPORT.parent.mkdir(exist_ok=True)
            _REPORT.write_text(json.dumps({**vars(options), "runs": runs}, indent=2))
    failed = sum(bool(run["disagreements"]) for run in runs)
    print(f"{failed} of {len(runs)} apps of {options.pipelines} pipelines disagreed")
    return 1 if failed else 0


def _on_kafka(kafka, cases):
    delivery, expected = Delivery.of(cases[0].seed), {}
    with tempfile.TemporaryDirectory(prefix="headrace-differential-") as directory:
        app = App(kafka, Path(directory))
        try:
            expected, found = compare(app, cases, delivery)
        except AssertionError as error:
            found = {"error": str(error)}
        finally:
            for instance in app.instances:
                instance.kill()
        for number, instance in enumerate(app.instances if found else ()):
            _REPORT.parent.mkdir(exist_ok=True)
            _REPORT.with_name(f"differential-{cases[0].seed}-{number}.log").write_text(instance.log())
    results = sum(answer.total() for answer in expected.values())
    return {**delivery._asdict(), "outputs": len(expected), "results": results, "disagreements": found}


def _on_the_driver(cases):
    logging.getLogger("headrace").setLevel(logging.ERROR)
    found = {}
    with memory_disks():
        for case in cases:
            seeds = range(case.seed * _SHUFFLES, (case.seed + 1) * _SHUFFLES)
            if driven.disagreement(case, seeds):
                smallest, found[case.seed] = driven.shrunk(case, seeds)
                print(smallest)
    return {"disagreements": found}


if __name__ == "__main__":
    sys.exit(main())
