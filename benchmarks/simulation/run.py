"""`make bench-simulation`: Headrace's decisions beside the formulas of KEDA and Flink, on one model."""

import json
import math
from collections.abc import Callable

from benchmarks.simulation.controllers import Flink, Headrace, Keda
from benchmarks.simulation.model import PAUSE_SECONDS, RATE_PER_THREAD, START_SECONDS, TICK, Model
from benchmarks.simulation.scenarios import SCENARIOS, Scenario
from tests.samples import ROOT

TARGET = 60
Controller = Callable[[Model], None]
CONTROLLERS: dict[str, Callable[[Model], Controller]] = {
    "Headrace": lambda model: Headrace(model, targetLag=f"{TARGET}s", instances={"max": 250}),
    "KEDA, defaults": lambda _: Keda(),
    "KEDA, tuned": lambda _: Keda(lag_threshold=RATE_PER_THREAD * TARGET / 4),
    "Flink, defaults": lambda _: Flink(),
    "Flink, tuned": lambda _: Flink(
        window=30,
        stabilization=START_SECONDS + PAUSE_SECONDS,
        utilization=0.75,
        boundary=0.17,
        catch_up=4 * TARGET,
        restart=START_SECONDS + PAUSE_SECONDS,
        scale_down_interval=600,
        backlog_threshold=TARGET / 4,
    ),
}


def simulate(scenario: Scenario, build: Callable[[Model], Controller], seed: int = 0) -> dict[str, float]:
    model = Model(scenario.weights, threads=math.ceil(scenario.demand(0) / 0.75))
    control, over, thread_seconds, actions = build(model), 0, 0, 0
    for rate in scenario.rates(seed):
        model.advance(rate)
        before = model.wanted
        control(model)
        actions += model.wanted != before
        over += TICK * (model.seconds_behind > TARGET)
        thread_seconds += TICK * model.wanted
    return {"seconds_over_target": over, "thread_hours": round(thread_seconds / 3600, 1), "actions": actions}


def main() -> None:
    rows = []
    for scenario in SCENARIOS:
        for name, build in CONTROLLERS.items():
            rows.append({"scenario": scenario.name, "autoscaler": name, **simulate(scenario, build)})
            print(*rows[-1].values(), sep=" | ", flush=True)
    (ROOT / "build").mkdir(exist_ok=True)
    (ROOT / "build/simulation.json").write_text(json.dumps(rows, indent=2) + "\n")


if __name__ == "__main__":
    main()
