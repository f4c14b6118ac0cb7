"""Steps an autoscaled app's input up fivefold, holds it with noise, drops it, and records what happens."""

import contextlib
import json
import os
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from tests.cluster.counting import CountingApp
from tests.harness.cluster import Cluster
from tests.harness.kafka import KafkaCluster
from tests.harness.waiting import wait_for

PARTITIONS, WAIT_MS, TARGET_LAG = 12, 2, 30
LOW_RATE, HIGH_RATE, NOISE = 280, 1400, 0.15
_SAMPLE_SECONDS, _SAMPLES_PER_LOOK = 0.5, 6
_LONGEST_FALL = 150
_ROWS_PER_MB = 100


@dataclass(frozen=True)
class Phases:
    """In seconds."""

    low: float
    high: float
    scale_down_delay: int


class Totals(NamedTuple):
    """Over all threads. Times are in seconds."""

    records: int
    """Of the input."""
    busy: float
    commits: int
    commit_wait: float
    cpu_wait: float
    cpu: float


class Sample(NamedTuple):
    time: float
    """Seconds since the step."""
    rate: float
    seconds_behind: float
    threads: int
    """Those that have processed records of the tasks that they hold."""
    instances: int
    layout: list[list[str]]
    """Each thread's running tasks."""
    totals: Totals | None


class Action(NamedTuple):
    time: float
    threads: int
    message: str


class LoadStep:
    def __init__(
        self, cluster: Cluster, namespace: str, kafka: KafkaCluster, say: Callable[[str], None], seed: int = 0
    ) -> None:
        self.app = CountingApp(cluster, namespace, f"stepped-{seed}", kafka, PARTITIONS)
        self.samples: list[Sample] = []
        self.actions: list[Action] = []
        self.containers: dict[str, set[str]] = {}
        """By pod, every container that it has had."""
        self._say = say
        self._random = random.Random(seed)
        self._addresses: list[str] = []
        self._decision: dict = {}

    def start(self, phases: Phases, state_mb: int = 0) -> None:
        bounds = {"instances": {"min": 1, "max": 4}, "threads": {"min": 1, "max": 3}}
        delay = f"{phases.scale_down_delay}s"
        autoscale = {**bounds, "targetLag": f"{TARGET_LAG}s", "scaleDownDelay": delay}
        topology = self.app.topology(WAIT_MS) + ([self._filled_table(state_mb)] if state_mb else [])
        self.app.start(topology=topology, autoscale=autoscale | {"adviceOnly": True})
        self.app.wait_until_ready()
        wait_for("the state to be loaded", lambda: self.app.status()["lag"] == 0, timeout=600)
        # Loading is no part of the run, so the autoscaler starts afresh.
        self.app.edit(autoscale=None)
        wait_for("the advice to go", lambda: "autoscale" not in self.app.status())
        self.app.edit(autoscale=autoscale)
        self.app.wait_for_decision("AutoscalingStarted")

    def _filled_table(self, megabytes: int) -> dict:
        """Of random bytes, which no compression shrinks."""
        topic, rows = f"{self.app.name}-rows", _ROWS_PER_MB * 20
        self.app.kafka.create_topic(topic, PARTITIONS, cleanup_policy="compact")
        for first in range(0, megabytes * _ROWS_PER_MB, rows):
            keys = (b"row-%d" % number for number in range(first, first + rows))
            self.app.kafka.produce(topic, [(key, os.urandom(10**6 // _ROWS_PER_MB)) for key in keys])
        return {"table": {"topic": topic, "store": "rows", "value": "bytes"}}

    def run(self, phases: Phases) -> None:
        """Raises unless the counts are exact."""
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
            threads = decision["instances"] * decision["threads"]
            self.actions.append(Action(decided_at - self._step_at, threads, decision["message"]))
            self._say(decision["message"])

    def _sample(self) -> Sample:
        pods = []
        for address in self._addresses:
            # A pod may be starting or gone.
            with contextlib.suppress(OSError):
                pods.append(json.loads(self.app.cluster.http_get(f"http://{address}:8080/status", 1)))
        threads = [thread for pod in pods for thread in pod["threads"]]
        tasks = [task for thread in threads for task in thread["tasks"]]
        behind = max((source["secondsBehind"] for task in tasks for source in task["inputs"]), default=0)
        working = [
            sum(any(task["records"] for task in thread["tasks"]) for thread in pod["threads"]) for pod in pods
        ]
        now = time.time() - self._step_at
        layout = [[task["id"] for task in each["tasks"] if task["state"] == "running"] for each in threads]
        size = sum(working), sum(map(bool, working))
        return Sample(now, self.app.rate, behind, *size, layout, self._totals(threads, tasks))

    def _totals(self, threads: list[dict], tasks: list[dict]) -> Totals | None:
        offsets = [
            each["offset"] for task in tasks for each in task["inputs"] if each["topic"] == self.app.input
        ]
        if len(offsets) != PARTITIONS:
            return None
        fields = ("busySeconds", "commits", "commitWaitSeconds", "cpuWaitSeconds", "cpuSeconds")
        return Totals(sum(offsets), *(sum(thread[field] for thread in threads) for field in fields))
