"""Headrace's own autoscaler, and the formulas of two others. Each resizes a Model, once a tick at most."""

import math
from collections import deque
from dataclasses import dataclass

from benchmarks.simulation.model import Model
from headrace.model.app import StreamAppSpec
from headrace_operator.autoscale.autoscaler import Autoscaler, first_decision
from headrace_operator.autoscale.policy import Policy
from headrace_operator.autoscale.sizing import shape

_PEERS_PERIOD = 15


class Headrace:
    def __init__(self, model: Model, **autoscale: object) -> None:
        spec = {"kafka": {"bootstrapServers": "kafka:9092"}, "entrypoint": "a:b", "autoscale": autoscale}
        self.policy = Policy.of(StreamAppSpec.model_validate(spec))
        self.autoscaler = Autoscaler()
        size = shape(model.wanted, self.policy.least, self.policy.most)
        self.decision = first_decision(self.policy, size, model.now)

    def __call__(self, model: Model) -> None:
        self.autoscaler.measure(self.policy, model.reading(), model.now)
        self.decision = self.autoscaler.decide(self.policy, self.decision, model.now)
        model.resize(self.decision.size.total)


class Keda:
    """Lag over lagThreshold, at most the partitions, through the HorizontalPodAutoscaler's default rules."""

    def __init__(self, lag_threshold: float = 10) -> None:
        self._lag_threshold = lag_threshold
        self._advice: deque[int] = deque(maxlen=300 // _PEERS_PERIOD)

    def __call__(self, model: Model) -> None:
        if model.now % _PEERS_PERIOD:
            return
        # It reads committed offsets, which trail by half of the commit interval of a second.
        wanted = min((model.lag + model.processed / 2) / self._lag_threshold, model.partitions)
        current = model.wanted
        advice = current if abs(wanted / current - 1) <= 0.1 else max(1, math.ceil(wanted))
        self._advice.append(advice)
        if advice > current:
            model.resize(min(advice, max(2 * current, current + 4)))
        else:
            model.resize(min(current, max(self._advice)))


@dataclass
class Flink:
    """The Flink Kubernetes Operator's autoscaler for one source vertex. The defaults are its own."""

    window: float = 900
    stabilization: float = 300
    utilization: float = 0.7
    boundary: float = 0.3
    catch_up: float = 1800
    restart: float = 300
    scale_down_interval: float = 3600
    backlog_threshold: float = 300

    def __post_init__(self) -> None:
        self._samples: deque[tuple[float, float, float, float]] = deque()
        self._changed_at = 0.0
        self._shrink: tuple[float, int] | None = None

    def __call__(self, model: Model) -> None:
        if model.now < self._changed_at + self.stabilization:
            return
        samples = self._samples
        samples.append((model.now, model.rate, model.processed, model.busiest))
        if model.now - samples[0][0] < self.window:
            return
        samples.popleft()
        if model.now % _PEERS_PERIOD == 0 and (threads := self._decide(model)) != model.wanted:
            model.resize(threads)
            samples.clear()
            self._changed_at, self._shrink = model.now, None

    def _decide(self, model: Model) -> int:
        _, rate, processed, busy = (sum(column) / len(column) for column in zip(*self._samples, strict=True))
        capacity, current = processed / busy, model.wanted

        def needed(utilization: float, restart: float) -> float:
            return rate / min(1, utilization) + (model.lag + rate * restart) / self.catch_up

        in_backlog = model.lag / processed > self.backlog_threshold
        least = needed(1 if in_backlog else self.utilization + self.boundary, 0)
        most = math.inf if in_backlog else needed(self.utilization - self.boundary, self.restart)
        factor = max(0.4, needed(self.utilization, self.restart) / capacity)
        threads = min(math.ceil(current * factor), model.partitions)
        threads = next(
            count for count in range(threads, model.partitions + 1) if model.partitions % count == 0
        )
        if threads >= current:
            self._shrink = None
            return threads if capacity < least else current
        since, highest = self._shrink or (model.now, threads)
        self._shrink = since, max(highest, threads)
        return (
            self._shrink[1] if model.now - since >= self.scale_down_interval and capacity > most else current
        )
