"""One app's autoscaler: measures its pods, and decides when their reports can be trusted."""

from headrace.model.report import Problem
from headrace_operator.autoscale import sleep
from headrace_operator.autoscale.load import Load
from headrace_operator.autoscale.meter import Meter, Reading
from headrace_operator.autoscale.policy import Policy
from headrace_operator.autoscale.scaler import Scaler, decide
from headrace_operator.size import Size
from headrace_operator.status import Decision


class Autoscaler:
    def __init__(self) -> None:
        self.load: Load | None = None
        self._meter = Meter()
        self._scaler = Scaler()
        self._sleeper = sleep.Sleeper()

    @property
    def limit(self) -> Problem | None:
        return self._scaler.limit

    def measure(self, policy: Policy, reading: Reading | None, now: float) -> None:
        """With no reading, the size holds, and measuring starts again."""
        if reading is None:
            self._meter.reset()
        self.load = None if reading is None else self._meter.measure(reading, now, policy)

    def decide(self, policy: Policy, last: Decision, now: float, edited: bool = False) -> Decision:
        """Returns `last` itself if it stands. `edited` says that the spec has a new revision."""
        if last.instances == 0:
            return sleep.wake(policy, last, edited, now)
        if (size := policy.bounded(last.size)) != last.size:
            self._scaler = Scaler()
            return decide(size, "BoundsChanged", f"Went from {last.size} to {size}, to be within bounds", now)
        if self.load is None:
            self._scaler.interrupt()
            return last
        if (decision := self._sleeper.step(policy, last, self.load, now)) is not last:
            self._scaler = Scaler()
            return decision
        return self._scaler.step(policy, last, self.load, now)


def first_decision(policy: Policy, size: Size, now: float) -> Decision:
    size = policy.bounded(size)
    return decide(size, "AutoscalingStarted", f"Starting from {size}", now)
