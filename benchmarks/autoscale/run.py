"""`make bench-autoscale`: a fivefold step of load, on a real cluster and broker."""

import json
import sys
from functools import partial

from benchmarks.autoscale.load_step import TARGET_LAG, LoadStep, Phases
from benchmarks.autoscale.plot import draw
from tests.cluster.installation import Operator, create_namespace
from tests.harness.cluster import Cluster
from tests.samples import ROOT

PHASES = Phases(low=30, high=180, scale_down_delay=60)
_STEADY_AFTER = 60


def figures(step: LoadStep) -> dict[str, object]:
    samples, times = step.samples, [action.time for action in step.actions]
    before = [sample for sample in samples if sample.time < 0][-1]
    grown = next((each for each in samples if each.time >= 0 and each.threads > before.threads), None)
    return {
        "reaction_s": grown and round(grown.time, 1),
        "actions_after_step": sum(0 <= time < _STEADY_AFTER for time in times),
        "actions_when_steady": sum(time < 0 or _STEADY_AFTER <= time < PHASES.high for time in times),
        "restarts_for_threads": sum(max(0, len(seen) - 1) for seen in step.containers.values()),
        "peak_lag_s": round(max(sample.seconds_behind for sample in samples), 1),
        "target_lag_s": TARGET_LAG,
        "threads": {
            "first": before.threads,
            "most": max(s.threads for s in samples),
            "last": samples[-1].threads,
        },
        "records_counted_exactly": step.app.expected.total(),
        "actions": [{"time_s": round(time), "message": message} for time, message in step.actions],
    }


def main() -> None:
    with Cluster() as cluster:
        kafka = cluster.start_kafka()
        Operator(cluster).install()
        step = LoadStep(cluster, create_namespace(cluster, "bench"), kafka, partial(print, flush=True))
        try:
            step.run(PHASES)
        except Exception:
            print(cluster.diagnostics(), file=sys.stderr)
            raise
    (ROOT / "build").mkdir(exist_ok=True)
    (ROOT / "build/autoscale.json").write_text(text := json.dumps(figures(step), indent=2) + "\n")
    (ROOT / "build/autoscale.svg").write_text(draw(step.samples))
    print(text)


if __name__ == "__main__":
    main()
