"""Runs many schedules and writes build/schedules.json, or replays one with all that happens in it."""

import argparse
import json
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from tests.samples import ROOT
from tests.simulation.schedules import run_schedule

_CHUNK = 2000


def run_seeds(seeds):
    failures, slowest_s, records = {}, 0, 0
    for seed in seeds:
        try:
            outcome = run_schedule(seed)
        except Exception as error:
            failures[seed] = repr(error)
        else:
            slowest_s, records = max(slowest_s, outcome.settled_after_s), records + outcome.control_records
    return len(seeds), failures, slowest_s, records


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schedules", type=int, default=1_000_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--replay", type=int, metavar="SEED")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    options = parser.parse_args()
    if options.replay is not None:
        return print(run_schedule(options.replay, print))
    seeds, began = range(options.first, options.first + options.schedules), time.monotonic()
    totals = {"first": options.first, "schedules": 0, "failures": {}, "slowest_s": 0, "control_records": 0}
    (ROOT / "build").mkdir(exist_ok=True)
    with ProcessPoolExecutor(options.processes) as pool:
        chunks = [seeds[at : at + _CHUNK] for at in range(0, len(seeds), _CHUNK)]
        for count, failures, slowest_s, records in pool.map(run_seeds, chunks):
            totals["schedules"] += count
            totals["failures"] |= failures
            totals["slowest_s"] = max(totals["slowest_s"], slowest_s)
            totals["control_records"] += records
            totals["run_s"] = round(time.monotonic() - began)
            (ROOT / "build/schedules.json").write_text(json.dumps(totals, indent=1))
    print(json.dumps(totals, indent=1))
    return sys.exit(bool(totals["failures"]))


if __name__ == "__main__":
    main()
