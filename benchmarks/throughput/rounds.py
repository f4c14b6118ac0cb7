"""Which runs a workload gets, and in what order."""

import contextlib
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from benchmarks.throughput.latency import latency
from benchmarks.throughput.measurements import Figures, idle_memory, throughput
from benchmarks.throughput.stretches import LongRun, stretches
from benchmarks.throughput.systems import kafka_streams_jvm
from benchmarks.throughput.topics import preloaded
from benchmarks.throughput.warm_jvm import WarmJvm
from benchmarks.throughput.workloads import Workload
from tests.harness.kafka import KafkaCluster

T = TypeVar("T")
Trial = tuple[str, str, Callable[[], Figures]]
"""A workload's name, a system's, and one run."""

_RIVALS = ("headrace", "kafka-streams")
_IN_EVERY_ROUND = (*_RIVALS, "headrace-python")
# On all the records, Quix Streams would take longer than the other systems together.
_QUIX_SHARES = {"map": 0.2, "window": 0.1, "wordcount": 0.025, "join": 0.1, "session": 0.1, "bigstate": 0.025}


@dataclass(frozen=True)
class Plan:
    rounds: int = 3
    without: Sequence[str] = ()
    """Each is a system, or `workload:system`."""
    details: bool = True
    full: bool = False

    def has(self, workload: str, system: str) -> bool:
        return not {system, f"{workload}:{system}"} & set(self.without)


def rotated(items: Sequence[T], round_number: int) -> list[T]:
    """Each round begins with the next system, so that none always has the same place."""
    first = (round_number - 1) % max(1, len(items))
    return [*items[first:], *items[:first]]


def measure(kafka: KafkaCluster, workload: Workload, plan: Plan) -> Iterator[Figures]:
    """Every run of one workload and of its variants, each with its workload, system and round."""
    has_jvm, runs = plan.has(workload.name, "kafka-streams"), []
    with kafka_streams_jvm(kafka, workload) if has_jvm else contextlib.nullcontext() as jvm:
        if workload.name == "bigstate":
            yield from _long_runs(kafka, workload, plan, jvm)
        else:
            for run in _in_turns(_comparisons(kafka, workload, plan, jvm), plan, plan.rounds):
                runs.append(run)
                yield run
        if plan.details and workload.name == "map":
            yield from _in_turns(_latencies(kafka, runs, jvm), plan, plan.rounds)
    yield from _in_turns(_single_runs(kafka, workload, plan), plan, 1)


def _in_turns(trials: Iterator[Trial], plan: Plan, rounds: int) -> Iterator[Figures]:
    wanted = [trial for trial in trials if plan.has(*trial[:2])]
    for number in range(1, rounds + 1):
        for workload, system, run in rotated(wanted, number):
            yield {"workload": workload, "system": system, "round": number, **run()}


def _comparisons(kafka: KafkaCluster, workload: Workload, plan: Plan, jvm: WarmJvm | None) -> Iterator[Trial]:
    if plan.details and workload.name == "window" and plan.has("window-10x-keys", "headrace"):
        larger = replace(workload, keys=10 * workload.keys)
        # It is loaded now, so that the runs of the first round follow one another closely.
        preloaded(kafka, larger)
    else:
        larger = None
    for system in (*_IN_EVERY_ROUND, "bare") if workload.name == "map" else _IN_EVERY_ROUND:
        yield workload.name, system, partial(throughput, kafka, system, workload, jvm)
    if larger:
        yield "window-10x-keys", "headrace", partial(throughput, kafka, "headrace", larger)


def _latencies(kafka: KafkaCluster, runs: list[Figures], jvm: WarmJvm | None) -> Iterator[Trial]:
    """Both get the same load: half of what the slower one can do."""
    speeds = [[run["records_per_s"] for run in runs if run["system"] == system] for system in _RIVALS]
    if all(speeds):
        rate = int(min(map(statistics.median, speeds)) / 2)
        for system in _RIVALS:
            yield "latency", system, partial(latency, kafka, system, rate, jvm)


def _single_runs(kafka: KafkaCluster, workload: Workload, plan: Plan) -> Iterator[Trial]:
    name = workload.name
    share = 1 if plan.full else _QUIX_SHARES[name]
    yield name, "quix", lambda: throughput(kafka, "quix", workload.scaled(share)) | {"share": share}
    if plan.details and name in ("map", "window", "wordcount"):
        yield name, "headrace-2-threads", partial(throughput, kafka, "headrace-2-threads", workload)
    if plan.details and name == "window":
        for size in ("partitions", "records") if plan.full else ("partitions",):
            larger = replace(workload, **{size: 10 * getattr(workload, size)})
            yield f"window-10x-{size}", "headrace", partial(throughput, kafka, "headrace", larger)
        yield "idle", "headrace", partial(idle_memory, kafka)


def _long_runs(kafka: KafkaCluster, workload: Workload, plan: Plan, jvm: WarmJvm | None) -> Iterator[Figures]:
    """A round is one stretch of the input, or in a full run all of it."""
    numbers = range(1, plan.rounds + 1)
    for rounds in [[number] for number in numbers] if plan.full else [numbers]:
        yield from _long_run(kafka, workload, plan, jvm, rounds)


def _long_run(
    kafka: KafkaCluster, workload: Workload, plan: Plan, jvm: WarmJvm | None, rounds: Sequence[int]
) -> list[Figures]:
    systems = [system for system in _IN_EVERY_ROUND if plan.has(workload.name, system)]
    runs: list[Figures] = []
    with contextlib.ExitStack() as cleanup:
        apps = {
            system: cleanup.enter_context(contextlib.closing(LongRun(kafka, system, workload, jvm)))
            for system in systems
        }
        for number, records in zip(rounds, stretches(workload, len(rounds)), strict=True):
            for system in rotated(systems, number):
                labels = {"workload": workload.name, "system": system, "round": number}
                runs.append(labels | {"stretches": len(rounds)} | apps[system].stretch(records))
        for app in apps.values():
            app.stop()
        endings = {system: {"verified": app.is_right()} for system, app in apps.items()}
        for system in systems:
            if plan.details and system in _RIVALS:
                endings[system] |= apps[system].restore()
    return [run | endings[run["system"]] for run in runs]
