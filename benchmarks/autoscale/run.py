"""`make bench-autoscale`: a fivefold step of load, on a real cluster and broker, quiet and busy."""

import argparse
import contextlib
import json
import math
import sys
from functools import partial
from typing import Any, NamedTuple

from benchmarks.autoscale.costs import costs
from benchmarks.autoscale.load_step import HIGH_RATE, TARGET_LAG, LoadStep, Phases
from benchmarks.autoscale.plot import draw
from tests.cluster.installation import Operator, create_namespace
from tests.harness.cluster import Cluster
from tests.harness.processes import Server
from tests.harness.waiting import wait_for
from tests.samples import ROOT

PHASES = Phases(low=30, high=180, scale_down_delay=60)
_STEADY_AFTER = 60
_UTILIZATION = 0.75
_BUILD = ROOT / "build"


class Run(NamedTuple):
    busy_cores: int
    state_mb: int = 0


RUNS = {
    "quiet-1": Run(0),
    "quiet-2": Run(0),
    "quiet-1gb": Run(0, 1000),
    "busy-1": Run(1),
    "busy-2": Run(1),
    "busy-1gb": Run(1, 1000),
}
_ONLY_BY_NAME = {"overloaded": Run(4)}


def figures(step: LoadStep) -> dict[str, Any]:
    samples, times = step.samples, [action.time for action in step.actions]
    before = [sample for sample in samples if sample.time < 0][-1]
    grown = next((each for each in samples if each.time >= 0 and each.threads > before.threads), None)
    measured = costs(samples)
    return {
        "reaction_s": grown and round(grown.time, 1),
        "actions_after_step": sum(0 <= time < _STEADY_AFTER for time in times),
        "actions_when_steady": sum(time < 0 or _STEADY_AFTER <= time < PHASES.high for time in times),
        "restarts_for_threads": sum(max(0, len(seen) - 1) for seen in step.containers.values()),
        "peak_lag_s": round(max(sample.seconds_behind for sample in samples), 1),
        "threads": {
            "first": before.threads,
            "needed": math.ceil(HIGH_RATE * measured[before.threads]["work_ms"] / 1000 / _UTILIZATION),
            "most": max(each.threads for each in (*samples, *step.actions)),
            "last": samples[-1].threads,
        },
        "records_counted_exactly": step.app.expected.total(),
        "actions": [{"time_s": round(time), "message": message} for time, _, message in step.actions],
        "costs_by_threads": measured,
    }


def missed_goals(found: dict[str, Any]) -> list[str]:
    threads = found["threads"]
    goals = {
        "a reaction within 10 s": (found["reaction_s"] or math.inf) <= 10,
        "one action for the step": found["actions_after_step"] == 1,
        "no action when steady": found["actions_when_steady"] == 0,
        "at most 1.5 times the threads needed": threads["most"] <= 1.5 * threads["needed"],
        "back within a thread of the first size": threads["last"] <= threads["first"] + 1,
        "a lag within the target": found["peak_lag_s"] <= TARGET_LAG,
    }
    return [goal for goal, is_met in goals.items() if not is_met]


def measure(cluster: Cluster, name: str, run: Run, seed: int) -> LoadStep:
    with cluster.new_kafka() as kafka, contextlib.ExitStack() as others:
        step = LoadStep(
            cluster, create_namespace(cluster, name), kafka, partial(print, name, flush=True), seed
        )
        step.start(PHASES, run.state_mb)
        for _ in range(run.busy_cores):
            spinner = Server([sys.executable, "-c", "while True: pass"], cluster.logs / "spinner.log")
            others.callback(spinner.kill)
        step.run(PHASES)
        step.app.delete()
        wait_for("the pods to go", lambda: not step.app.children("pods"))
    return step


def main() -> None:
    known = RUNS | _ONLY_BY_NAME
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", metavar="RUN", help=f"any of {', '.join(known)}")
    names = parser.parse_args().runs or list(RUNS)
    if unknown := set(names) - known.keys():
        parser.error(f"there is no run {unknown.pop()}")
    _BUILD.mkdir(exist_ok=True)
    results = {}
    with Cluster() as cluster:
        Operator(cluster).install()
        for name in names:
            try:
                step = measure(cluster, name, known[name], seed=list(known).index(name))
            except Exception:
                print(cluster.diagnostics(), file=sys.stderr)
                raise
            results[name] = (found := figures(step)) | {"missed": missed_goals(found)}
            print(json.dumps({name: results[name]}), flush=True)
            (_BUILD / "autoscale.json").write_text(json.dumps(results, indent=2) + "\n")
            (_BUILD / f"autoscale-{name}.svg").write_text(draw(step.samples))
    if missed := {name: result["missed"] for name, result in results.items() if result["missed"]}:
        sys.exit(f"Goals that were missed: {missed}")


if __name__ == "__main__":
    main()
