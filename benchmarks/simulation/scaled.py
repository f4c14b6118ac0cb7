"""The operator's own measuring and deciding, in charge of a Model."""

import random
from collections.abc import Iterable, Iterator

from benchmarks.autoscale.load_step import HIGH_RATE, LOW_RATE, NOISE, PARTITIONS
from benchmarks.simulation.model import TICK, Model
from benchmarks.simulation.nodes import Node
from headrace.model.app import StreamAppSpec
from headrace_operator.autoscale.autoscaler import Autoscaler, first_decision
from headrace_operator.autoscale.policy import Policy
from headrace_operator.autoscale.sizing import shape
from headrace_operator.status import Decision


class Scaled:
    def __init__(self, model: Model, **autoscale: object) -> None:
        self.model = model
        self.policy = Policy.of(
            StreamAppSpec.model_validate({"entrypoint": "a:b", "autoscale": autoscale}), {}
        )
        self.autoscaler = Autoscaler()
        size = shape(model.wanted, self.policy.least, self.policy.most)
        self.decision = first_decision(self.policy, size, model.now)
        self.seconds_over_target = self.thread_seconds = 0

    def run(self, rates: Iterable[float]) -> list[Decision]:
        """One rate for each tick. Returns the decisions in that time."""
        model, decisions = self.model, []
        for rate in rates:
            model.advance(rate)
            self.autoscaler.measure(self.policy, model.reading(), model.now)
            if (
                decision := self.autoscaler.decide(self.policy, self.decision, model.now)
            ) is not self.decision:
                decisions.append(decision)
            self.decision = decision
            model.resize(decision.size.total)
            self.seconds_over_target += TICK * (model.seconds_behind > self.policy.target_lag)
            self.thread_seconds += TICK * model.wanted
        return decisions


def load_step(
    node: Node, seed: int, high_seconds: int = 180, tells_waits_apart: bool = True
) -> list[list[Decision]]:
    """The run of `make bench-autoscale`. Returns the decisions of each of its three phases."""
    model, chance = Model([1] * PARTITIONS, 1, node, seed), random.Random(seed)
    model.tells_waits_apart = tells_waits_apart
    app = Scaled(model, instances={"max": 4}, threads={"max": 3}, scaleDownDelay="60s")

    def noisy(rate: float, seconds: int) -> Iterator[float]:
        for _ in range(seconds // 3):
            yield from [rate * chance.uniform(1 - NOISE, 1 + NOISE)] * (3 // TICK)

    return [app.run(noisy(*phase)) for phase in ((LOW_RATE, 30), (HIGH_RATE, high_seconds), (LOW_RATE, 150))]
