"""`make bench-simulation`: the autoscaler on a model, over more seeds and hours than a cluster allows."""

import json
import math
from collections import Counter

from benchmarks.simulation.model import Model
from benchmarks.simulation.nodes import NODES
from benchmarks.simulation.scaled import Scaled, load_step
from benchmarks.simulation.scenarios import SCENARIOS, Scenario
from tests.samples import ROOT

_SEEDS = 100


def steps(node: str, tells_waits_apart: bool) -> dict[str, dict[int, int]]:
    """In how many runs each figure had each value."""
    figures: dict[str, Counter[int]] = {
        "most": Counter(),
        "last": Counter(),
        "actions_until_the_fall": Counter(),
    }
    for seed in range(_SEEDS):
        low, high, fall = load_step(NODES[node], seed, tells_waits_apart=tells_waits_apart)
        sizes = [1, *(each.size.total for each in (*low, *high, *fall))]
        for name, value in zip(figures, (max(sizes), sizes[-1], len(low) + len(high)), strict=True):
            figures[name][value] += 1
    return {name: dict(sorted(counts.items())) for name, counts in figures.items()}


def hours(scenario: Scenario) -> dict[str, float]:
    model = Model(scenario.weights, math.ceil(scenario.demand(0) / 0.75), NODES["busy"])
    app = Scaled(model, targetLag="60s", instances={"max": 250})
    actions = len(app.run(scenario.rates(seed=0)))
    return {
        "seconds_over_target": app.seconds_over_target,
        "thread_hours": round(app.thread_seconds / 3600),
        "actions": actions,
    }


def main() -> None:
    results: dict[str, object] = {}
    for node in NODES:
        for name, apart in ((node, True), (f"{node}, by busy time alone", False)):
            results[name] = steps(node, apart)
            print(name, results[name], flush=True)
    for scenario in SCENARIOS:
        results[scenario.name] = hours(scenario)
        print(scenario.name, results[scenario.name], flush=True)
    (ROOT / "build").mkdir(exist_ok=True)
    (ROOT / "build/simulation.json").write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
