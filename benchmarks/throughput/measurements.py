"""One run of one system: its throughput, its restore, or its latency."""

import contextlib
import functools
import itertools
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from confluent_kafka import Producer

from benchmarks.throughput.systems import running
from benchmarks.throughput.topics import Job, load, preloaded
from benchmarks.throughput.usage import cpu_seconds, peak_rss_mb
from benchmarks.throughput.workloads import Workload, order
from tests.harness.kafka import KafkaCluster
from tests.harness.processes import Server
from tests.harness.waiting import wait_for

Figures = dict[str, Any]
_LOOK_EVERY_S, _LONGEST_RUN_S = 0.05, 3600
_LATENCY_RUN_S, _LATENCY_SETTLES_S = 15, 5
_expected = functools.cache(Workload.expected)


def throughput(kafka: KafkaCluster, system: str, workload: Workload, restores: bool = False) -> Figures:
    """From when the group has its assignment until all the input is committed."""
    with _job(kafka, workload, preloaded(kafka, workload)) as (job, directory):
        with running(system, job, directory / "first") as server:
            _await(server, job.is_assigned)
            started, cpu = time.monotonic(), cpu_seconds(server)
            _await(server, job.is_done)
            seconds, cpu = time.monotonic() - started, cpu_seconds(server) - cpu
            memory = sum(peak_rss_mb(server))
        records = job.size(job.inputs.values())
        return {
            "records_per_cpu_s": records / cpu,
            "records_per_s": records / seconds,
            "peak_rss_mb": memory,
            "verified": workload.result(job.read_output()) == _expected(workload),
            **(_restore(system, job, directory) if restores else {}),
        }


def latency(kafka: KafkaCluster, system: str, rate: int) -> Figures:
    """Of the map with 100 ms commits: from a record's production until a read_committed reader has it."""
    workload, topic = Workload("map", 500_000), f"live-{time.monotonic_ns()}"
    kafka.create_topic(topic, workload.partitions)
    delays = []
    with (
        _job(kafka, workload, {"input": topic}) as (job, directory),
        running(system, job, directory / "live", commit_ms=100) as server,
        contextlib.closing(job.reader()) as reader,
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        _await(server, job.is_assigned)
        feeding, settled_at = pool.submit(_feed, kafka.bootstrap_servers, topic, rate), None
        while (messages := reader.consume(2000, 0.005)) or not (feeding.done() and job.is_done()):
            now = time.time() * 1000
            for written in (message.timestamp()[1] for message in messages[::20] if not message.error()):
                settled_at = settled_at or written + _LATENCY_SETTLES_S * 1000
                if written >= settled_at:
                    delays.append(now - written)
        fed = feeding.result()
    kafka.admin.delete_topics([topic])[topic].result()
    percentiles = statistics.quantiles(delays, n=100)
    return {"records_per_s": fed / _LATENCY_RUN_S, "p50_ms": percentiles[49], "p99_ms": percentiles[98]}


def idle_memory(kafka: KafkaCluster) -> Figures:
    workload, topic = Workload("window", 0), f"idle-{time.monotonic_ns()}"
    kafka.create_topic(topic, workload.partitions)
    load(kafka, topic, [(b"user-%d" % key, order(0, key, 1), 1) for key in range(100)])
    with _job(kafka, workload, {"input": topic}) as (job, directory):
        with running("headrace", job, directory / "idle") as server:
            _await(server, job.is_done)
            sizes = peak_rss_mb(server)
        return {"thread_rss_mb": max(sizes), "peak_rss_mb": sum(sizes)}


def _restore(system: str, job: Job, directory: Path) -> Figures:
    """With an empty disk, from the assignment until every task has processed a record again."""
    shutil.rmtree(directory / "first")
    rows = job.size(job.own_topics("changelog"))
    wait_for("the group to be empty", job.rewind_one_record)
    with running(system, job, directory / "second") as server:
        _await(server, job.is_assigned)
        started = time.monotonic()
        _await(server, job.is_done)
        return {"restored_records_per_s": rows / (time.monotonic() - started)}


def _feed(brokers: str, topic: str, rate: int) -> int:
    # With room for the whole run, a pause of the broker shows as latency and does not end the benchmark.
    room = {"queue.buffering.max.messages": rate * _LATENCY_RUN_S}
    producer = Producer({"bootstrap.servers": brokers, "compression.type": "lz4", "linger.ms": 2, **room})
    orders = itertools.cycle([(order(n, n, n % 100), b"user-%d" % n) for n in range(10_000)])
    started, sent = time.monotonic(), 0
    while (elapsed := time.monotonic() - started) < _LATENCY_RUN_S:
        for value, key in itertools.islice(orders, min(int(elapsed * rate) - sent, 10_000)):
            producer.produce(topic, value, key)
            sent += 1
        producer.poll(0)
        time.sleep(0.002)
    producer.flush()
    return sent


@contextlib.contextmanager
def _job(kafka: KafkaCluster, workload: Workload, inputs: dict[str, str]) -> Iterator[tuple[Job, Path]]:
    job = Job(kafka, workload, inputs)
    with tempfile.TemporaryDirectory(prefix="headrace-bench-") as directory:
        yield job, Path(directory)
    job.delete()


def _await(server: Server, condition: Callable[[], bool]) -> None:
    wait_for(
        condition.__name__, lambda: server.ensure_running() or condition(), _LONGEST_RUN_S, _LOOK_EVERY_S
    )
