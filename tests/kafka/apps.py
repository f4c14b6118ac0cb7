"""Runs `headrace run` as real processes against a real broker."""

import json
import os
import re
import signal
import urllib.error
import urllib.request
import uuid

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.kafka import free_port
from tests.harness.processes import Server, tail
from tests.harness.released import released_environment
from tests.harness.waiting import wait_for
from tests.samples import HEADRACE, WORDCOUNT, manifest

WORDCOUNT_STEPS = yaml.safe_dump(yaml.safe_load(WORDCOUNT.read_text())["spec"]["topology"]).replace(
    "wordcount-", "$"
)
_NO_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class App:
    """One app with names of its own. In its topology and code, `$name` is the topic `self.topic("name")`."""

    def __init__(self, kafka, directory):
        self.kafka = kafka
        self.directory = directory
        self.id = f"app{uuid.uuid4().hex[:8]}"
        self.path = directory / f"{self.id}.json"
        self.instances = []

    def topic(self, name):
        return f"{self.id}-{name}"

    def define(self, topology=None, **spec):
        kafka = {"bootstrapServers": self.kafka.bootstrap_servers}
        spec = {"kafka": kafka, "applicationId": self.id, "commitInterval": "200ms", **spec}
        self.path.write_text(json.dumps(manifest(topology, **spec)).replace("$", f"{self.id}-"))
        return self

    def create_topics(self, **partitions):
        for name, count in partitions.items():
            self.kafka.create_topic(self.topic(name), count)

    def produce(self, name, records):
        self.kafka.produce(self.topic(name), records)

    def produce_lines(self, lines, name="input"):
        self.produce(name, [(str(number).encode(), line.encode()) for number, line in enumerate(lines)])

    def read(self, name="output"):
        return self.kafka.read(self.topic(name))

    def table(self, name="output"):
        """The last value of each key of a topic of string keys and JSON values."""
        rows = {message.key().decode(): message.value() for message in self.read(name)}
        return {key: json.loads(value) for key, value in rows.items() if value is not None}

    def wait_for_table(self, expected, name="output", timeout=60):
        try:
            wait_for(f"{name} to hold the expected rows", lambda: self.table(name) == expected, timeout)
        except AssertionError:
            assert self.table(name) == expected

    def start(self, name="pod-0", threads=1, state=None, env=None, wrapper=(), released=False, options=None):
        env = {**released_environment(), **(env or {})} if released else env
        self.instances.append(Instance(self, name, threads, state or name, env, wrapper, options or {}))
        return self.instances[-1]

    def members(self):
        """The threads in the group, each as its instance's name and its number."""
        return {member.group_instance_id for member in self.kafka.describe_group(self.id).members}

    def slots(self):
        """By thread, the slots in which it has tasks. Every instance that is running must answer."""
        statuses = [instance.status() for instance in self.instances if instance.server.running]
        return {
            f"{status['name']}-{thread['number']}": {
                int(task["id"].split("_")[1]) for task in thread["tasks"]
            }
            for status in statuses
            for thread in status["threads"]
        }

    def wait_until_settled(self, instances, tasks, timeout=60):
        """Every thread has work, between them they run each task once, and nothing is on its way."""

        def settled():
            statuses = [instance.status() for instance in instances]
            threads = [thread for status in statuses for thread in status["threads"]]
            running = [task["id"] for thread in threads for task in thread["tasks"]]
            ready = all(
                status["ready"] and len(status["threads"]) == status["wantedThreads"] for status in statuses
            )
            is_still = not any(thread.get("movingSlots") for thread in threads) and all(
                copy["warm"] for thread in threads for copy in thread.get("copies", ())
            )
            has_all = all(t["tasks"] for t in threads) and len(running) == len(set(running)) == tasks
            return ready and is_still and has_all

        wait_for("the group to settle", settled, timeout)

    def close(self):
        for instance in self.instances:
            instance.kill()
            print(f"--- {instance.name}\n{tail(instance.server.log, 60)}")


class Instance:
    def __init__(self, app, name, threads, state, env, wrapper, more_options):
        self.name = name
        self.state_dir = app.directory / f"state-{state}"
        stem = app.directory / f"{app.id}-{name}-{len(app.instances)}"
        self._threads_file = stem.with_suffix(".threads")
        self.set_threads(threads)
        self.port = free_port()
        options = {
            "state-dir": self.state_dir,
            "instance-name": name,
            "threads-file": self._threads_file,
            "http-host": "127.0.0.1",
            "http-port": self.port,
            **more_options,
        }
        command = [HEADRACE, "run", app.path, *(f"--{option}={value}" for option, value in options.items())]
        self.server = Server([*wrapper, *command], stem.with_suffix(".log"), env)

    def set_threads(self, count):
        self._threads_file.write_text(str(count))

    def get(self, path, method="GET"):
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}{path}", method=method)
        try:
            with _NO_PROXY.open(request, timeout=10) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def status(self):
        return json.loads(self.get("/status")[1])

    def tasks(self):
        return [task for thread in self.status()["threads"] for task in thread["tasks"]]

    def copies(self):
        return [copy for thread in self.status()["threads"] for copy in thread["copies"]]

    def parked(self):
        return [task for thread in self.status()["threads"] for task in thread["parked"]]

    def running_tasks(self):
        return {task["id"] for task in self.tasks() if task["state"] == "running"}

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def log(self):
        return self.server.log.read_text()

    def thread_pid(self, number=0):
        return int(re.findall(rf"Thread {number} started as process (\d+)", self.log())[-1])

    def pids(self):
        """The supervisor's process, and those of its threads."""
        return [self.server.pid, *(self.thread_pid(thread["number"]) for thread in self.status()["threads"])]

    def wait_until(self, description, condition, timeout=60):
        def holds():
            self.server.ensure_running()
            return condition()

        return wait_for(f"{self.name}: {description}", holds, timeout)

    def wait_until_ready(self):
        self.wait_until("ready", lambda: self.status()["ready"])
        return self

    def wait_until_drained(self):
        self.wait_until("no lag", lambda: {task["lag"] for task in self.tasks()} == {0})

    def wait_for_problem(self, reason):
        def messages():
            problems = [thread["problem"] for thread in self.status()["threads"] if thread["problem"]]
            return [problem["message"] for problem in problems if problem["reason"] == reason]

        return self.wait_until(f"the problem {reason}", messages)[0]

    def stop(self, how=signal.SIGTERM):
        os.kill(self.server.pid, how)
        wait_for(f"{self.name} to exit", lambda: not self.server.running, timeout=30)

    def kill(self):
        self.server.kill()
