"""Headrace, treated as the operator treats a pod. It has standbys only for the events that name them."""

import contextlib
import json
import os
import re
import signal
from pathlib import Path
from typing import Any

from benchmarks.failover.fleet import Fleet, Pod, get
from benchmarks.failover.job import COMMIT_MS, FAILOVER_TIMEOUT_S, PARTITIONS, Job
from tests.harness.kafka import free_port
from tests.harness.processes import Server
from tests.samples import HEADRACE, manifest

_CODE = Path(__file__).with_name("apps") / "lookup.py"
_STORES = ["rows", "counts"]
_METRICS = {"aborts": "headrace_aborts_total", "slots_moved": "headrace_slots_moved_total"}


class Headrace(Fleet):
    tasks = PARTITIONS

    def __init__(self, job: Job, directory: Path) -> None:
        super().__init__(job, directory)
        self._standbys = 0
        self._readings: dict[int, dict[str, int]] = {}

    def launch(self, name: str) -> Pod:
        port, state, app = free_port(), self.directory / f"state-{name}", self.directory / f"{name}.json"
        app.write_text(json.dumps(self.manifest()))
        self._threads_file(name).write_text("1")
        options = {
            "instance-name": name,
            "state-dir": state,
            "threads-file": self._threads_file(name),
            "http-host": "127.0.0.1",
            "http-port": port,
            "log-format": "json",
            **({} if self._standbys else {"hand-over-within": "55s"}),
        }
        command = [HEADRACE, "run", app, *(f"--{option}={value}" for option, value in options.items())]
        return Pod(name, Server(command, self.directory / f"{name}.log"), port, state)

    def prepare(self, instances: int, standby: bool) -> None:
        if standby != self._standbys:
            self._standbys = int(standby)
            names = [pod.name for pod in self.pods]
            while self.pods:
                self.kill()
            self.pods = [self.launch(name) for name in names]
        super().prepare(instances, standby)
        # A task that went back to its old files would have next to nothing to copy.
        self.wait("unused stores to be deleted", lambda: all(map(_has_no_unused_stores, self.pods)))

    def is_settled(self) -> bool:
        statuses = [status_of(pod) for pod in self.pods]
        threads = [thread for status in statuses for thread in status["threads"]]
        running = [task["id"] for thread in threads for task in thread["tasks"] if task["state"] == "running"]
        copies = [(copy["role"], copy["warm"]) for thread in threads for copy in thread["copies"]]
        return (
            all(status["ready"] for status in statuses)
            and all(thread["tasks"] and not thread["movingSlots"] for thread in threads)
            and len(running) == len(set(running)) == self.tasks
            and copies == [("standby", True)] * PARTITIONS * min(self._standbys, len(self.pods) - 1)
        )

    def drain(self) -> None:
        pod = self.pods[0]
        self._threads_file(pod.name).write_text("0")
        self.wait(f"{pod.name} to drain", lambda: not status_of(pod)["threads"])

    def kill_thread(self) -> None:
        pod = self.pods[0]
        pid = _thread_pid(pod)
        os.kill(pid, signal.SIGKILL)
        self.wait("a new thread", lambda: _thread_pid(pod) != pid)

    def terminate(self) -> None:
        self._read_metrics(self.pods[0])
        super().terminate()

    def has_exited(self, pod: Pod) -> bool:
        # Its counters go with it.
        with contextlib.suppress(OSError):
            self._read_metrics(pod)
        return super().has_exited(pod)

    def counters(self) -> dict[str, int]:
        for pod in self.pods:
            self._read_metrics(pod)
        return {name: sum(reading[name] for reading in self._readings.values()) for name in _METRICS}

    def _read_metrics(self, pod: Pod) -> None:
        text = get(pod, "/metrics")
        self._readings[pod.server.pid] = {name: _total(text, metric) for name, metric in _METRICS.items()}

    def _threads_file(self, name: str) -> Path:
        return self.directory / f"{name}.threads"

    def manifest(self) -> dict[str, Any]:
        steps = [
            {"stream": {"topic": self.job.input, "value": "bytes"}},
            {"process": {"processor": "Lookup", "stores": _STORES}},
            {"to": {"topic": self.job.output, "value": "bytes"}},
        ]
        return manifest(
            steps,
            code=_CODE.read_text(),
            kafka={"bootstrapServers": self.job.kafka.bootstrap_servers},
            applicationId=self.job.id,
            commitInterval=f"{COMMIT_MS}ms",
            failoverTimeout=f"{FAILOVER_TIMEOUT_S}s",
            stateCleanupDelay="3s",
            resources={"limits": {"memory": "1Gi"}},
            **({"standbys": self._standbys} if self._standbys else {}),
        )


def status_of(pod: Pod) -> dict[str, Any]:
    return json.loads(get(pod, "/status"))


def _total(metrics: str, name: str) -> int:
    values = re.findall(rf"^{name}(?:{{.*}})? (\S+)$", metrics, re.MULTILINE)
    if not values:
        raise LookupError(f"there is no metric {name}")
    return round(sum(map(float, values)))


def _thread_pid(pod: Pod) -> int:
    return int(re.findall(r"Thread 0 started as process (\d+)", pod.server.log.read_text())[-1])


def _has_no_unused_stores(pod: Pod) -> bool:
    held = sum(len(thread["tasks"]) + len(thread["copies"]) for thread in status_of(pod)["threads"])
    return len(list(pod.state_dir.rglob("CURRENT"))) <= held * len(_STORES)
