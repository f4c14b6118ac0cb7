"""The instances of one app, and the steps that events are made of, as far as both systems share them."""

import abc
import os
import shutil
import signal
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from benchmarks.failover.job import Job
from tests.harness.processes import Server
from tests.harness.waiting import wait_for

_PATIENCE_S = 600
_NO_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Pod:
    name: str
    server: Server
    port: int
    state_dir: Path


def get(pod: Pod, path: str) -> str:
    with _NO_PROXY.open(f"http://127.0.0.1:{pod.port}{path}", timeout=10) as response:
        return str(response.read().decode())


class Fleet(abc.ABC):
    """Each instance has one thread. Events befall the oldest, which is the likeliest to lead the group."""

    notes: ClassVar[dict[str, str]] = {}
    """By event, how this system differs from what the event's name says."""
    lacks: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, job: Job, directory: Path) -> None:
        self.job = job
        self.directory = directory
        self.pods: list[Pod] = []

    @abc.abstractmethod
    def launch(self, name: str) -> Pod: ...

    @abc.abstractmethod
    def is_settled(self) -> bool:
        """Whether every instance has tasks, none is on the move, and all standbys are warm."""

    @abc.abstractmethod
    def drain(self) -> None:
        """Whatever the system can do to move the oldest instance's tasks before it is stopped."""

    @abc.abstractmethod
    def kill_thread(self) -> None:
        """Returns once a replacement has been started."""

    def prepare(self, instances: int, standby: bool) -> None:
        while len(self.pods) > instances:
            self.drain()
            self.terminate()
        while len(self.pods) < instances:
            self.add(empty=False)
        self.settle()

    def counters(self) -> dict[str, int]:
        """Totals over all the instances that there have been."""
        return {}

    def add(self, empty: bool = True) -> None:
        name = min({"pod-0", "pod-1"} - {pod.name for pod in self.pods})
        if empty and (state := self.directory / f"state-{name}").exists():
            shutil.rmtree(state)
        self.pods.append(self.launch(name))

    def terminate(self) -> None:
        pod = self.pods.pop(0)
        try:
            os.kill(pod.server.pid, signal.SIGTERM)
            self.wait(f"{pod.name} to exit", lambda: self.has_exited(pod))
        finally:
            pod.server.kill()

    def has_exited(self, pod: Pod) -> bool:
        return not pod.server.running

    def kill(self) -> None:
        self.pods.pop(0).server.kill()

    def settle(self) -> None:
        self.wait("the app to settle", self.is_settled)

    def wait(self, description: str, condition: Callable[[], object]) -> None:
        def holds() -> object:
            for pod in self.pods:
                pod.server.ensure_running()
            return condition()

        wait_for(description, holds, _PATIENCE_S, longest_pause=0.25)

    def close(self) -> None:
        while self.pods:
            self.pods.pop().server.kill()
        for state in self.directory.glob("state-*"):
            shutil.rmtree(state)
