"""One run of one system: its throughput, its restore, or its memory when idle."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.throughput.answers import is_right
from benchmarks.throughput.systems import running
from benchmarks.throughput.topics import Job, load, preloaded
from benchmarks.throughput.usage import peak_rss_mb, steady_cpu_seconds
from benchmarks.throughput.warm_jvm import WarmJvm
from benchmarks.throughput.workloads import Workload, order
from tests.harness.kafka import KafkaCluster
from tests.harness.processes import Server
from tests.harness.waiting import wait_for

Figures = dict[str, Any]
_LOOK_EVERY_S, _LONGEST_RUN_S = 0.05, 3600


def throughput(kafka: KafkaCluster, system: str, workload: Workload, jvm: WarmJvm | None = None) -> Figures:
    """From when the group has its assignment until all the input is committed."""
    with temporary_job(kafka, workload, preloaded(kafka, workload)) as (job, directory):
        with running(system, job, directory / "run", jvm=jvm) as server:
            wait_until(server, job.is_assigned)
            started, cpu = time.monotonic(), steady_cpu_seconds(server)
            wait_until(server, job.is_done)
            seconds, cpu = time.monotonic() - started, steady_cpu_seconds(server) - cpu
            figures = rates(job.size(job.inputs.values()), seconds, cpu, server)
        return figures | {"verified": is_right(workload, job.read_output())}


def rates(records: int, seconds: float, cpu: float, server: Server) -> Figures:
    return {
        "records": records,
        # A tiny run can end within one tick of the kernel's clock.
        "records_per_cpu_s": round(records / max(cpu, 0.01)),
        "records_per_s": round(records / seconds),
        "peak_rss_mb": round(sum(peak_rss_mb(server))),
    }


def idle_memory(kafka: KafkaCluster) -> Figures:
    workload, topic = Workload("window", 0), f"idle-{time.monotonic_ns()}"
    kafka.create_topic(topic, workload.partitions)
    load(kafka, topic, [(b"user-%d" % key, order(0, key, 1), 1) for key in range(100)])
    with temporary_job(kafka, workload, {"input": topic}) as (job, directory):
        with running("headrace", job, directory / "idle") as server:
            wait_until(server, job.is_done)
            sizes = peak_rss_mb(server)
        return {"thread_rss_mb": round(max(sizes)), "peak_rss_mb": round(sum(sizes))}


def restore(system: str, job: Job, directory: Path, jvm: WarmJvm | None) -> Figures:
    """Of a finished job, with an empty disk: from the assignment until every task has processed a record."""
    rows = job.size(job.own_topics("changelog"))
    wait_for("the group to be empty", job.rewind_one_record)
    with running(system, job, directory / "restore", jvm=jvm) as server:
        wait_until(server, job.is_assigned)
        started = time.monotonic()
        wait_until(server, job.is_done)
        return {"restored_records_per_s": round(rows / (time.monotonic() - started))}


@contextlib.contextmanager
def temporary_job(
    kafka: KafkaCluster, workload: Workload, inputs: dict[str, str], input_markers: int = 0
) -> Iterator[tuple[Job, Path]]:
    job = Job(kafka, workload, inputs, input_markers)
    with tempfile.TemporaryDirectory(prefix="headrace-bench-") as directory:
        yield job, Path(directory)
    job.delete()


def wait_until(server: Server, condition: Callable[[], bool]) -> None:
    wait_for(
        condition.__name__, lambda: server.ensure_running() or condition(), _LONGEST_RUN_S, _LOOK_EVERY_S
    )
