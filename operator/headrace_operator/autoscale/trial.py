"""Checks that added threads add throughput. Behind a saturated dependency or CPU, they only wait longer."""

from dataclasses import dataclass

from headrace_operator.autoscale.load import Load
from headrace_operator.size import Size

_LEAST_RETURN = 1 / 3
_BUSY = 0.8
_CPU_BOUND = 0.7
_CHANGED = 0.25


@dataclass(frozen=True)
class Baseline:
    """How the app did at one size."""

    size: Size
    busy: float
    stage_costs: dict[str, float]
    """With the wait for a CPU, since more of that is how a full node shows."""
    cpu_bound: bool

    @classmethod
    def of(cls, size: Size, load: Load) -> "Baseline":
        slowdown = load.busy / load.work if load.work else 1
        costs = {stage: cost * slowdown for stage, cost in load.stage_costs.items()}
        return cls(size, load.busy, costs, load.cpu_per_busy_thread >= _CPU_BOUND)

    def worth(self, load: Load) -> float:
        """How many threads, working as fast as they did then, would do what the app does now."""
        costs = load.stage_costs | self.stage_costs
        return sum(rate * costs.get(stage, 0) for stage, rate in load.stage_rates.items())

    def shows_no_gain(self, load: Load) -> bool:
        """Threads that are merely idle prove nothing: the input may have fallen, or be skewed."""
        added = load.busy - self.busy
        saturated = load.busy >= _BUSY * load.room * sum(map(bool, load.threads))
        return saturated and added >= 0.5 and self.worth(load) - self.busy < _LEAST_RETURN * added

    def throughput_differs(self, load: Load) -> bool:
        return abs(self.worth(load) - self.busy) > _CHANGED * self.busy
