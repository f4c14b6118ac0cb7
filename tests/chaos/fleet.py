"""The instances of a chaos run, and what can be done to them. Signals go only to their own processes."""

import contextlib
import json
import os
import re
import shutil
import signal
from pathlib import Path

from tests.harness.waiting import wait_for

NAMES = ("pod-0", "pod-1", "pod-2")
RELAYED = "pod-1"
"""The one that reaches the brokers through the relay."""


class Fleet:
    def __init__(self, app, slots, tasks_per_slot):
        self.app = app
        self.instances = {}
        self.threads = dict.fromkeys(NAMES, 1)
        self.tasks_per_slot = tasks_per_slot
        self._tasks = slots * tasks_per_slot
        self._manifest = json.loads(app.path.read_text())

    def start(self, name):
        kafka = self.app.kafka
        self._manifest["spec"]["kafka"]["bootstrapServers"] = (
            kafka.relayed_servers if name == RELAYED else kafka.bootstrap_servers
        )
        self.app.path = self.app.directory / f"{name}.json"
        self.app.path.write_text(json.dumps(self._manifest))
        self.instances[name] = self.app.start(name, self.threads.setdefault(name, 1))

    def kill(self, name):
        pids = self._pids(name)
        self.instances.pop(name).kill()
        wait_for(f"the processes of {name} to end", lambda: not any(map(_holds_files, pids)))

    def set_threads(self, name, count):
        self.threads[name] = count
        self.instances[name].set_threads(count)

    def thread_pids(self, name):
        """From its log, which works while it is stopped too. Only processes that are still its own."""
        instance = self.instances[name]
        latest = dict(re.findall(r"Thread (\d+) started as process (\d+)", instance.log()))
        return {
            int(number): int(pid)
            for number, pid in latest.items()
            if _group_of(int(pid)) == instance.server.pid
        }

    def signal(self, name, number):
        for pid in self._pids(name):
            send(pid, number)

    def state_dir(self, name):
        return self.app.directory / f"state-{name}"

    def wipe(self, name):
        shutil.rmtree(self.state_dir(name), ignore_errors=True)

    def settle(self):
        """Every instance is ready with its threads, all tasks run, and the output is nearly current."""
        instances = list(self.instances.values())

        def current():
            wanted = {name: instance.status()["wantedThreads"] for name, instance in self.instances.items()}
            lags = [task["lag"] for instance in instances for task in instance.tasks()]
            members = self.app.assignment().keys()
            expected = {f"{name}-{number}" for name, count in wanted.items() for number in range(count)}
            return wanted.items() <= self.threads.items() and members == expected and max(lags) < 200

        self.app.wait_until_settled(instances, self._tasks, timeout=180)
        wait_for("the group to hold only live members, with little lag", current, timeout=180)
        self.app.wait_until_settled(instances, self._tasks, timeout=180)

    def _pids(self, name):
        return [self.instances[name].server.pid, *self.thread_pids(name).values()]


def send(pid, number=signal.SIGKILL):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def _group_of(pid):
    with contextlib.suppress(ProcessLookupError, PermissionError):
        return os.getpgid(pid)


def _holds_files(pid):
    with contextlib.suppress(OSError):
        return any(Path(f"/proc/{pid}/fd").iterdir())
