"""Loads over time. Each begins with half an hour of calm."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from benchmarks.simulation.model import RATE_PER_THREAD, TICK

_HOUR = 3600
_NOISE, _NOISE_SECONDS = 0.05, 30


@dataclass(frozen=True)
class Scenario:
    name: str
    weights: list[float]
    """One for each partition."""
    hours: float
    demand: Callable[[float], float]
    """The threads that the input would keep busy, at an hour."""

    def rates(self, seed: int) -> Iterator[float]:
        generator, noise, memory = random.Random(seed), 0.0, math.exp(-TICK / _NOISE_SECONDS)
        for second in range(0, int(self.hours * _HOUR), TICK):
            noise = memory * noise + generator.gauss(0, _NOISE * math.sqrt(1 - memory**2))
            yield RATE_PER_THREAD * self.demand(second / _HOUR) * (1 + noise)


def _step(low: float) -> Callable[[float], float]:
    return lambda hour: 5 * low if 0.5 <= hour < 2 else low


def _spikes(hour: float) -> float:
    return 12 if hour >= 0.5 and (hour * 60 - 30) % 45 < 3 else 3


def _wave(hour: float) -> float:
    return 10 - 8 * math.cos(2 * math.pi * hour / 24)


def _skewed(partitions: int) -> list[float]:
    weights = [rank**-0.5 for rank in range(1, partitions + 1)]
    random.Random(0).shuffle(weights)
    return weights


SCENARIOS = [
    Scenario("step", [1] * 48, 4, _step(3)),
    Scenario("spikes", [1] * 48, 4, _spikes),
    Scenario("daily wave", [1] * 48, 24, _wave),
    Scenario("skew", _skewed(48), 4, _step(2)),
]
