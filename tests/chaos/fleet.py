"""The instances of a chaos run, and what can be done to them. Signals go only to their own processes."""

import contextlib
import json
import os
import re
import shutil
import threading
from pathlib import Path
from typing import NamedTuple

from tests.harness.waiting import wait_for

NAMES = ("pod-0", "pod-1", "pod-2")
EXTRA = "pod-3"
"""It comes and goes."""
HANDING_OVER = ("pod-1", EXTRA)
"""These run with --hand-over-within."""


class Thread(NamedTuple):
    instance: str
    number: int

    def __str__(self):
        """Its name in the group."""
        return f"{self.instance}-{self.number}"


class Move(NamedTuple):
    task: str
    source: Thread
    target: Thread


class Fleet:
    def __init__(self, app):
        self.app = app
        self.instances = {}
        self.threads = {}
        self.impaired = set()
        """Under a fault that lasts. Only what undoes it may touch them."""
        self._manifest = json.loads(app.path.read_text())
        self._resized = next(step for step in self._manifest["spec"]["topology"] if "repartition" in step)
        self.partitions = self._resized["repartition"]["partitions"]
        """What the spec asks for. An instance learns of an edit when it is started."""
        self._started_with = {}
        self._starting = threading.Lock()

    def start(self, name):
        options = {"hand-over-within": "15s"} if name in HANDING_OVER else {}
        with self._starting:
            self._manifest["spec"]["kafka"]["bootstrapServers"] = self.app.kafka.servers_for(name)
            self._resized["repartition"]["partitions"] = self._started_with[name] = self.partitions
            self.app.path = self.app.directory / f"{name}.json"
            self.app.path.write_text(json.dumps(self._manifest))
            self.instances[name] = self.app.start(name, self.threads.setdefault(name, 1), options=options)

    def kill(self, name):
        pids = self.pids(name)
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

    def pids(self, name):
        return [self.instances[name].server.pid, *self.thread_pids(name).values()]

    def state_dir(self, name):
        return self.app.directory / f"state-{name}"

    def wipe(self, name):
        shutil.rmtree(self.state_dir(name), ignore_errors=True)

    def available(self):
        # In this order, since a fault is undone before its instance stops being impaired.
        impaired = set(self.impaired)
        return sorted(self.instances.copy().keys() - impaired)

    def stale(self):
        """The instances that have yet to learn of an edit."""
        return {name for name in self.instances.copy() if self._started_with[name] != self.partitions}

    def ensure_running(self):
        for name in self.available():
            self.instances[name].server.ensure_running()

    def reports(self):
        """What /status says of each thread of the available instances. One that is starting says nothing."""
        reports = {}
        for name in self.available():
            with contextlib.suppress(OSError):
                threads = self.instances[name].status()["threads"]
                reports |= {Thread(name, thread["number"]): thread for thread in threads}
        return reports

    def planner(self):
        """The one member to which the group has given a partition, or None during a rebalance."""
        for member in self.app.kafka.describe_group(self.app.id).members:
            if member.assignment and member.assignment.topic_partitions:
                name, _, number = member.group_instance_id.rpartition("-")
                return Thread(name, int(number))
        return None

    def own_crashes(self):
        """How often a thread has ended by anything but the SIGKILL of a fault."""
        ending = re.compile(r"starts again in [\d.]+ s: (?!the thread ended with exit code -9)")
        return sum(len(ending.findall(instance.log())) for instance in self.app.instances)

    def wanted_threads(self):
        return {Thread(name, number) for name in self.instances for number in range(self.threads[name])}


def moves(reports):
    """The tasks that one thread still runs while another gets ready for them."""
    owners = {task["id"]: thread for thread, report in reports.items() for task in report["tasks"]}
    return [
        Move(copy["id"], owners[copy["id"]], thread)
        for thread, report in reports.items()
        for copy in report["copies"]
        if copy["role"] == "incoming" and owners.get(copy["id"], thread) != thread
    ]


def send(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def _group_of(pid):
    with contextlib.suppress(ProcessLookupError, PermissionError):
        return os.getpgid(pid)


def _holds_files(pid):
    with contextlib.suppress(OSError):
        return any(Path(f"/proc/{pid}/fd").iterdir())
