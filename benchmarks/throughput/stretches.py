"""A run that is too long to repeat. Its app stays up, and gets the input one stretch at a time."""

import contextlib
import shutil
import time
from collections.abc import Iterator, Sequence

from benchmarks.throughput.answers import is_right
from benchmarks.throughput.measurements import Figures, rates, restore, temporary_job, wait_until
from benchmarks.throughput.systems import running
from benchmarks.throughput.topics import stage
from benchmarks.throughput.usage import steady_cpu_seconds
from benchmarks.throughput.warm_jvm import WarmJvm
from benchmarks.throughput.workloads import Record, Workload
from tests.harness.kafka import KafkaCluster
from tests.harness.processes import Server

_QUIET_CORES, _QUIET_FOR_S, _LONGEST_SETTLING_S = 0.15, 0.5, 60


class LongRun:
    """One system's app, with an input topic of its own so that it works only in its turn."""

    def __init__(self, kafka: KafkaCluster, system: str, workload: Workload, jvm: WarmJvm | None) -> None:
        self._kafka, self._system, self._jvm = kafka, system, jvm
        self._topic = f"stretches-{time.monotonic_ns()}"
        kafka.create_topic(self._topic, workload.partitions)
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(kafka.delete_topic, self._topic)
            self._job, self._directory = cleanup.enter_context(
                temporary_job(kafka, workload, {"input": self._topic}, input_markers=1)
            )
            self._app = cleanup.enter_context(contextlib.ExitStack())
            self._server = self._app.enter_context(
                running(system, self._job, self._directory / "run", jvm=jvm)
            )
            wait_until(self._server, self._job.is_assigned)
            self._cleanup = cleanup.pop_all()

    def stretch(self, records: Sequence[Record]) -> Figures:
        """From when the records become visible until they are committed."""
        release = stage(self._kafka, self._topic, records)
        started, cpu = time.monotonic(), steady_cpu_seconds(self._server)
        release()
        wait_until(self._server, self._job.is_done)
        seconds = time.monotonic() - started
        return rates(len(records), seconds, _cpu_once_quiet(self._server) - cpu, self._server)

    def stop(self) -> None:
        self._app.close()
        shutil.rmtree(self._directory / "run")

    def is_right(self) -> bool:
        return is_right(self._job.workload, self._job.read_output())

    def restore(self) -> Figures:
        return restore(self._system, self._job, self._directory, self._jvm)

    def close(self) -> None:
        self._cleanup.close()


def stretches(workload: Workload, count: int) -> Iterator[list[Record]]:
    """The workload's input, in order and in equal parts."""
    records = iter(workload.inputs()["input"])
    for number in range(count):
        size = workload.records * (number + 1) // count - workload.records * number // count
        yield [next(records) for _ in range(size)]


def _cpu_once_quiet(server: Server) -> float:
    """Compaction goes on after the last commit. It must be paid for, and not run in another system's turn."""
    cpu = steady_cpu_seconds(server)
    for _ in range(int(_LONGEST_SETTLING_S / _QUIET_FOR_S)):
        time.sleep(_QUIET_FOR_S)
        before, cpu = cpu, steady_cpu_seconds(server)
        if cpu - before < _QUIET_CORES * _QUIET_FOR_S:
            break
    return cpu
