"""`make chaos`: faults against three or four instances on three brokers, under constant input."""

import argparse
import dataclasses
import itertools
import json
import shutil
import statistics
import sys
import time
import traceback
from collections import Counter

from tests.chaos import checker
from tests.chaos.deck import SHARES
from tests.chaos.fleet import EXTRA, NAMES
from tests.chaos.network import CuttableKafka
from tests.chaos.targets import running_targets
from tests.chaos.trial import Settings, Trial
from tests.samples import ROOT

REPORT, LOGS = ROOT / "build/chaos.json", ROOT / "build/chaos"
_ADDED_UP = (
    "seconds",
    "fault_seconds",
    "faults",
    "volleys_followed_by_new_output",
    "volleys_followed_by_repartitioned_output",
    "recoveries",
    "crashes_not_injected",
    "resizes_switched",
    "resizes_called_off",
    "faults_that_met_a_copy",
    "faults_that_met_a_switch",
    "facts",
    "lost",
    "duplicated",
    "unexpected",
)


def run_seed(settings, kinds, faults):
    """Each seed has brokers of its own, so that none inherits another's damage."""
    directory = LOGS / f"seed-{settings.seed}"
    directory.mkdir(parents=True)
    started, result = time.monotonic(), {}
    with CuttableKafka([*NAMES, EXTRA]) as kafka, running_targets(directory) as servers:
        trial = Trial(kafka, servers, directory, settings)
        try:
            with trial:
                first_fault = time.monotonic()
                try:
                    trial.inject({kind: SHARES[kind] for kind in kinds}, faults)
                finally:
                    result["fault_seconds"] = round(time.monotonic() - first_fault)
                result |= checker.compare(*trial.finish()) | trial.resizes.outcomes()
            result["failure"] = _failure(result, settings.guarantee)
        except Exception as error:
            traceback.print_exc()
            result["failure"] = f"{type(error).__name__}: {error}"
    if result["failure"] is None:
        for name in (*NAMES, EXTRA):
            trial.fleet.wipe(name)
    return {
        **dataclasses.asdict(settings),
        "seconds": round(time.monotonic() - started),
        "faults": trial.done.total(),
        **result,
        "volleys_followed_by_new_output": len(trial.waits_for_output_s),
        "volleys_followed_by_repartitioned_output": trial.volleys_with_repartitioned_output,
        "wait_for_new_output_s": _summary(trial.waits_for_output_s),
        "recoveries": len(trial.recoveries_s),
        "recovery_s": _summary(trial.recoveries_s),
        "crashes_not_injected": trial.fleet.own_crashes(),
        **{f"faults_that_met_a_{stage}": count for stage, count in trial.resizes.hits.items()},
        "faults_by_kind": dict(sorted(trial.done.items())),
        "logs": str(directory.relative_to(ROOT)),
    }


def _failure(verdict, guarantee):
    forbidden = ("lost", "duplicated", "unexpected") if guarantee == "exactly_once_v2" else ("lost",)
    return ", ".join(f"{verdict[what]} facts {what}" for what in forbidden if verdict[what]) or None


def _summary(seconds):
    return (
        {"median": round(statistics.median(seconds), 2), "max": round(max(seconds), 2)} if seconds else None
    )


def _totals(runs):
    totals = {key: sum(run.get(key, 0) for run in runs) for key in _ADDED_UP}
    return totals | {
        "faults_per_minute": round(60 * totals["faults"] / max(1, totals["fault_seconds"]), 1),
        "faults_with_standbys": sum(run["faults"] for run in runs if run["standbys"]),
        "faults_by_kind": dict(
            sorted(sum((Counter(run["faults_by_kind"]) for run in runs), Counter()).items())
        ),
        "failed_seeds": [run["seed"] for run in runs if run["failure"]],
    }


def _options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--seeds", "--seed", type=int, nargs="+", default=[1, 2], help="One run for each.")
    add("--faults", type=int, default=100, help=f"For each seed. A pack holds {sum(SHARES.values())}.")
    add("--kinds", nargs="+", default=[*SHARES], choices=SHARES, metavar="KIND", help="Only these faults.")
    add("--standbys", type=int, nargs="+", default=[1, 0], choices=range(3), help="Seeds take these in turn.")
    add("--state-mb", type=int, default=Settings.state_mb, help="The size of the large store.")
    add("--failover", type=int, default=Settings.failover_s, help="failoverTimeout, in seconds.")
    add("--guarantee", default=Settings.guarantee, choices=["exactly_once_v2", "at_least_once"])
    options = parser.parse_args()
    if min(options.state_mb, options.failover) < 1 or len({*options.seeds}) < len(options.seeds):
        parser.error("--state-mb and --failover must be at least 1, and seeds must differ")
    return options


def main():
    options, runs = _options(), []
    shutil.rmtree(LOGS, ignore_errors=True)
    REPORT.unlink(missing_ok=True)
    for seed, standbys in zip(options.seeds, itertools.cycle(options.standbys)):
        settings = Settings(seed, standbys, options.state_mb, options.failover, options.guarantee)
        runs.append(run_seed(settings, options.kinds, options.faults))
        REPORT.write_text(json.dumps({**_totals(runs), "runs": runs}, indent=2) + "\n")
    print(json.dumps(_totals(runs), indent=2))
    failed = [run for run in runs if run["failure"]]
    for run in failed:
        print(f"Seed {run['seed']} failed: {run['failure']}\nIts logs and files are in {run['logs']}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
