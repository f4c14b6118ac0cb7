"""`make bench-meters`: what it costs to count, time and sketch the steps of `map` and `window`.

Two runs on Kafka differ by more than that cost. So tasks with and without meters take the same batches in
turn, in one process, and the difference is set against what a record costs a whole thread on Kafka.
"""

import argparse
import contextlib
import gc
import json
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import yaml
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from benchmarks.meters.unmetered import unmetered
from benchmarks.throughput.measurements import throughput
from benchmarks.throughput.topics import preloaded
from benchmarks.throughput.workloads import WORKLOADS, Workload
from headrace._compile.yaml.loading import load_plan
from headrace._embedded.runner import EmbeddedRunner
from headrace._engine.commit import commit
from headrace._engine.order.spill import Room
from headrace._instance.inspecting.observer import SAMPLE_PERIOD_S, Observer
from headrace._instance.inspecting.sampler import Sampler
from headrace._instance.memory import collection_thresholds
from headrace._serdes.values.event_time import wall_clock
from headrace._state.directory import StateDirectory
from headrace.model.manifest import parse_app
from headrace.model.memory import MIB, thread_budget
from tests.harness.kafka import KafkaCluster
from tests.samples import ROOT, manifest

_BATCH, _COMMIT = 2000, 60_000
_HURRY = 5
"""The sampler runs this many times too often, to lift its cost out of the noise."""
_MODES = ("bare", "bare again", "metered", "with queries")
"""The second shows the noise."""

Batches = list[list[Any]]


class _Nowhere:
    def __init__(self) -> None:
        self.records = 0

    def send(self, records: Sequence[Any]) -> None:
        self.records += len(records)

    def send_changes(self, *_: Any) -> None:
        pass

    def commit(self, *_: Any) -> dict[Any, int]:
        return {}


class _Contestant:
    def __init__(self, mode: str, workload: Workload, topic: str, directory: Path) -> None:
        text = (ROOT / "benchmarks/throughput/apps/topologies.yaml").read_text()
        steps = yaml.safe_load(text.replace("$input", topic).replace("$", ""))[workload.name]
        plan, self._observer = load_plan(parse_app(manifest(steps))), None
        if not mode.startswith("bare"):
            self._observer = Observer(plan, 0, mode == "with queries", {})
            # Its sampler would interrupt the others too, and so is measured apart.
            self._observer.close()
        self._topic, self._room, self.output = topic, Room(0, directory), _Nowhere()
        with contextlib.nullcontext() if self._observer else unmetered():
            self.runner = EmbeddedRunner(plan, StateDirectory(directory), print, wall_clock())

    def take(self, messages: list[Any]) -> None:
        (task,), now = self.runner.tasks, wall_clock()
        task.add(self._topic, messages, now, self._room)
        while task.process(now, len(messages)) or task.context.unfinished:
            self.output.send(task.take_output())

    def commit(self) -> None:
        commit(self.runner.tasks, self.output)
        if self._observer is not None:
            self._observer.totals()
            self._observer.insight(self.runner.tasks)


def _cpu_ns(work: Callable[..., None], *arguments: Any) -> int:
    """Of all the process's Python threads."""
    started = time.process_time_ns()
    work(*arguments)
    return time.process_time_ns() - started


def _commits(kafka: KafkaCluster, topic: str, records: int) -> list[Batches]:
    settings = {
        "bootstrap.servers": kafka.bootstrap_servers,
        "group.id": "reader",
        "enable.auto.commit": False,
    }
    with contextlib.closing(Consumer(settings)) as consumer:
        consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
        messages: list[Any] = []
        while len(messages) < records:
            messages += consumer.consume(10_000, 1)
    return [
        [messages[first : first + _BATCH] for first in range(start, start + _COMMIT, _BATCH)]
        for start in range(0, records - _COMMIT + 1, _COMMIT)
    ]


@contextlib.contextmanager
def _contestants(modes: Sequence[str], workload: Workload, topic: str) -> Iterator[dict[str, _Contestant]]:
    with tempfile.TemporaryDirectory() as directory:
        shuffled = random.sample(modes, len(modes))
        contestants = {mode: _Contestant(mode, workload, topic, Path(directory, mode)) for mode in shuffled}
        yield contestants
        assert len({each.output.records for each in contestants.values()}) == 1
        for each in contestants.values():
            each.runner.close()


def _counting_ns(workload: Workload, topic: str, commits: list[Batches]) -> Iterator[dict[str, float]]:
    """For each commit and mode, how much more a record cost than with no meters."""
    with _contestants(_MODES, workload, topic) as contestants:
        for batches in commits:
            gc.collect()
            spent = Counter[str]()
            for batch in [*batches, None]:
                for mode in random.sample(_MODES, len(_MODES)):
                    each = contestants[mode]
                    spent[mode] += _cpu_ns(each.take, batch) if batch else _cpu_ns(each.commit)
            yield {mode: (spent[mode] - spent["bare"]) / _COMMIT for mode in _MODES}


def _sampling_shares(workload: Workload, topic: str, commits: list[Batches]) -> Iterator[float]:
    """For each commit, by what share the sampler slows a thread that never waits."""
    modes = ("metered", "sampled")
    with _contestants(modes, workload, topic) as contestants:
        for batches in commits:
            spent = {}
            for mode in random.sample(modes, 2):
                gc.collect()
                sampler = Sampler({}, SAMPLE_PERIOD_S / _HURRY) if mode == "sampled" else None
                spent[mode] = sum(_cpu_ns(contestants[mode].take, batch) for batch in batches)
                if sampler is not None:
                    sampler.close()
                contestants[mode].commit()
            yield (spent["sampled"] / spent["metered"] - 1) / _HURRY


def _percent(*parts: list[float]) -> dict[str, Any]:
    """The sum of the parts' medians, with its bootstrapped interval."""
    sums = sorted(sum(median(random.choices(part, k=len(part))) for part in parts) for _ in range(1000))
    percent, *interval = (round(100 * it, 1) for it in (sum(map(median, parts)), sums[25], sums[-26]))
    return {"extra_percent": percent, "interval_95": interval}


def _rows(kafka: KafkaCluster, workload: Workload, rounds: int) -> Iterator[dict[str, Any]]:
    runs = [throughput(kafka, "headrace", workload) for _ in range(3)]
    if not all(run["verified"] for run in runs):
        raise SystemExit(f"{workload.name} gave a wrong result")
    whole_ns = 1e9 / median(run["records_per_cpu_s"] for run in runs)
    topic = preloaded(kafka, replace(workload, partitions=1))["input"]
    commits = _commits(kafka, topic, workload.records)
    gc.freeze()
    gc.set_threshold(*collection_thresholds(thread_budget(1024 * MIB, threads=1)))
    counting = [each for _ in range(rounds) for each in _counting_ns(workload, topic, commits)]
    sampling = [each for _ in range(rounds) for each in _sampling_shares(workload, topic, commits)]
    shares = {mode: [each[mode] / whole_ns for each in counting] for mode in _MODES}
    for what, parts in {
        "noise": [shares["bare again"]],
        "counts": [shares["metered"]],
        "samples": [sampling],
        "counts and samples": [shares["metered"], sampling],
        "counts, samples and keys": [shares["with queries"], sampling],
    }.items():
        yield {"workload": workload.name, "what": what, "record_ns": round(whole_ns), **_percent(*parts)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["map", "window"], help="map, window")
    parser.add_argument("--rounds", type=int, default=5)
    options, rows = parser.parse_args(), []
    with KafkaCluster(overrides={"log.retention.check.interval.ms": 86_400_000}) as kafka:
        for name in options.workloads:
            for row in _rows(kafka, WORKLOADS[name], options.rounds):
                rows.append(row)
                print(row, flush=True)
    (ROOT / "build").mkdir(exist_ok=True)
    (ROOT / "build/meters.json").write_text(json.dumps(rows, indent=2) + "\n")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
