"""Steps an autoscaled app's input up fivefold, holds it with noise, drops it, and records what happens."""

import contextlib
import json
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from tests.cluster.counting import CountingApp
from tests.harness.cluster import Cluster
from tests.harness.kafka import KafkaCluster

PARTITIONS, WAIT_MS, TARGET_LAG = 12, 2, 30
LOW_RATE, HIGH_RATE, NOISE = 280, 1400, 0.15
_SAMPLE_SECONDS, _SAMPLES_PER_LOOK = 0.5, 6
_LONGEST_FALL = 150


@dataclass(frozen=True)
class Phases:
    """In seconds."""

    low: float
    high: float
    scale_down_delay: int


class Sample(NamedTuple):
    time: float
    """Seconds since the step."""
    rate: float
    seconds_behind: float
    threads: int
    """Those that have processed records of the tasks that they hold."""
    instances: int


class Action(NamedTuple):
    time: float
    message: str


class LoadStep:
    def __init__(
        self, cluster: Cluster, namespace: str, kafka: KafkaCluster, say: Callable[[str], None]
    ) -> None:
        self.app = CountingApp(cluster, namespace, "stepped", kafka, PARTITIONS)
        self.samples: list[Sample] = []
        self.actions: list[Action] = []
        self.containers: dict[str, set[str]] = {}
        """By pod, every container that it has had."""
        self._say = say
        self._random = random.Random(0)
        self._addresses: list[str] = []
        self._decision: dict = {}

    def run(self, phases: Phases) -> None:
        """Raises unless the counts are exact."""
        bounds = {"instances": {"min": 1, "max": 4}, "threads": {"min": 1, "max": 3}}
        delay = f"{phases.scale_down_delay}s"
        self.app.start(WAIT_MS, autoscale={**bounds, "targetLag": f"{TARGET_LAG}s", "scaleDownDelay": delay})
        self.app.wait_until_ready()
        self._decision = self.app.decision()
        self._step_at = time.time() + phases.low
        with self.app.fed(LOW_RATE):
            self._hold(LOW_RATE, lambda now: now >= 0)
            self._hold(HIGH_RATE, lambda now: now >= phases.high)
            self._hold(LOW_RATE, lambda now: now >= phases.high + _LONGEST_FALL or self._is_small_again())
        total = self.app.wait_for_exact_counts().total()
        self._say(f"The counts of all {total:,} records are exact")

    def _is_small_again(self) -> bool:
        return all(sample.instances == 1 and sample.threads <= 2 for sample in self.samples[-20:])

    def _hold(self, rate: float, is_over: Callable[[float], bool]) -> None:
        self._say(f"Writing {rate:,} records/s")
        self.app.rate = rate
        while not is_over(time.time() - self._step_at):
            if len(self.samples) % _SAMPLES_PER_LOOK == 0:
                self.app.rate = rate * self._random.uniform(1 - NOISE, 1 + NOISE)
                self._look()
            self.samples.append(self._sample())
            time.sleep(_SAMPLE_SECONDS)

    def _look(self) -> None:
        statuses = {pod["metadata"]["name"]: pod["status"] for pod in self.app.children("pods")}
        self._addresses = [status["podIP"] for status in statuses.values() if "podIP" in status]
        for name, status in statuses.items():
            seen = self.containers.setdefault(name, set())
            seen.update(
                filter(None, (each.get("containerID") for each in status.get("containerStatuses", ())))
            )
        if (decision := self.app.decision()) != self._decision:
            self._decision = decision
            decided_at = datetime.fromisoformat(decision["time"]).timestamp()
            self.actions.append(Action(decided_at - self._step_at, decision["message"]))
            self._say(decision["message"])

    def _sample(self) -> Sample:
        pods = []
        for address in self._addresses:
            # A pod may be starting or gone.
            with contextlib.suppress(OSError):
                pods.append(json.loads(self.app.cluster.http_get(f"http://{address}:8080/status", 1)))
        tasks = [task for pod in pods for thread in pod["threads"] for task in thread["tasks"]]
        behind = max((source["secondsBehind"] for task in tasks for source in task["inputs"]), default=0)
        working = [
            sum(any(task["records"] for task in thread["tasks"]) for thread in pod["threads"]) for pod in pods
        ]
        now = time.time() - self._step_at
        return Sample(now, self.app.rate, behind, sum(working), sum(map(bool, working)))
