"""`make bench-meters`: what it costs to count, time and sketch the steps of `map` and `window`.

Two runs on Kafka differ by more than that cost. So tasks with and without meters take the same batches in
turn, in one process, and the difference is set against what a record costs a whole thread on Kafka.
"""

import argparse
import contextlib
import gc
import json
import random
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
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
from headrace._instance.inspecting.observer import Observer
from headrace._serdes.values.event_time import wall_clock
from headrace._state.directory import StateDirectory
from headrace.model.manifest import parse_app
from tests.harness.kafka import KafkaCluster
from tests.samples import ROOT, manifest

_BATCH, _BATCHES_IN_A_TURN = 10_000, 6
_MODES = ("bare", "bare again", "metered", "with queries")
"""The second shows the noise."""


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
        self._plan = load_plan(parse_app(manifest(steps)))
        self._plan.meters.sketches = {} if mode == "with queries" else None
        self._is_metered = not mode.startswith("bare")
        self._topic, self._room, self.output = topic, Room(0, directory), _Nowhere()
        with contextlib.nullcontext() if self._is_metered else unmetered():
            self.runner = EmbeddedRunner(self._plan, StateDirectory(directory), print, wall_clock())

    def take_turn(self, messages: list[Any]) -> float:
        """Returns the CPU time of a record, in nanoseconds, in all the process's Python threads."""
        (task,), now = self.runner.tasks, wall_clock()
        observer = Observer(self._plan, 0, False, {}) if self._is_metered else None
        gc.collect()
        started = time.process_time_ns()
        for first in range(0, len(messages), _BATCH):
            task.add(self._topic, messages[first : first + _BATCH], now, self._room)
            while task.process(now, _BATCH) or task.context.unfinished:
                self.output.send(task.take_output())
        commit([task], self.output)
        if observer is not None:
            observer.totals()
            observer.insight([task])
            observer.close()
        return (time.process_time_ns() - started) / len(messages)


def _turns(kafka: KafkaCluster, topic: str, records: int) -> Iterator[list[Any]]:
    settings = {
        "bootstrap.servers": kafka.bootstrap_servers,
        "group.id": "reader",
        "enable.auto.commit": False,
    }
    with contextlib.closing(Consumer(settings)) as consumer:
        consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
        messages: list[Any] = []
        while len(messages) < records:
            messages += consumer.consume(_BATCH, 1)
    size = _BATCH * _BATCHES_IN_A_TURN
    return (messages[first : first + size] for first in range(0, records - size + 1, size))


def _differences(kafka: KafkaCluster, workload: Workload, rounds: int) -> dict[str, list[float]]:
    """By mode, how much more a record cost than with no meters, in each turn."""
    topic = preloaded(kafka, replace(workload, partitions=1))["input"]
    turns, found = [*_turns(kafka, topic, workload.records)], {mode: [] for mode in _MODES[1:]}
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as directory:
            contestants = {mode: _Contestant(mode, workload, topic, Path(directory, mode)) for mode in _MODES}
            for messages in turns:
                costs = {
                    mode: contestants[mode].take_turn(messages) for mode in random.sample(_MODES, len(_MODES))
                }
                for mode, differences in found.items():
                    differences.append(costs[mode] - costs["bare"])
            assert len({each.output.records for each in contestants.values()}) == 1
            for each in contestants.values():
                each.runner.close()
    return found


def _row(name: str, mode: str, differences: list[float], whole_ns: float) -> dict[str, Any]:
    medians = sorted(statistics.median(random.choices(differences, k=len(differences))) for _ in range(1000))
    percent = [
        round(100 * ns / whole_ns, 1) for ns in (statistics.median(differences), medians[25], medians[-26])
    ]
    return {
        "workload": name,
        "mode": mode,
        "record_ns": round(whole_ns),
        "extra_ns": round(statistics.median(differences)),
        "extra_percent": percent[0],
        "interval_95": percent[1:],
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["map", "window"], help="map, window")
    parser.add_argument("--rounds", type=int, default=10)
    options, rows = parser.parse_args(), []
    with KafkaCluster(overrides={"log.retention.check.interval.ms": 86_400_000}) as kafka:
        for name in options.workloads:
            runs = [throughput(kafka, "headrace", WORKLOADS[name]) for _ in range(3)]
            if not all(run["verified"] for run in runs):
                raise SystemExit(f"{name} gave a wrong result")
            whole_ns = 1e9 / statistics.median(run["records_per_cpu_s"] for run in runs)
            for mode, differences in _differences(kafka, WORKLOADS[name], options.rounds).items():
                rows.append(_row(name, mode, differences, whole_ns))
                print(rows[-1], flush=True)
    (ROOT / "build").mkdir(exist_ok=True)
    (ROOT / "build/meters.json").write_text(json.dumps(rows, indent=2) + "\n")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
