"""The delay of the map with 100 ms commits, under a steady load."""

import contextlib
import itertools
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from confluent_kafka import Producer

from benchmarks.throughput.measurements import Figures, temporary_job, wait_until
from benchmarks.throughput.systems import running
from benchmarks.throughput.warm_jvm import WarmJvm
from benchmarks.throughput.workloads import Workload, order
from tests.harness.kafka import KafkaCluster

_RUN_S, _SETTLES_S, _SAMPLE_EVERY = 15, 5, 20


def latency(kafka: KafkaCluster, system: str, rate: int, jvm: WarmJvm | None = None) -> Figures:
    """From a record's production until a read_committed reader has it."""
    workload, topic = Workload("map", 0), f"live-{time.monotonic_ns()}"
    kafka.create_topic(topic, workload.partitions)
    delays, seen = [], 0
    with (
        temporary_job(kafka, workload, {"input": topic}) as (job, directory),
        running(system, job, directory / "live", commit_ms=100, jvm=jvm) as server,
        contextlib.closing(job.reader()) as reader,
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        wait_until(server, job.is_assigned)
        feeding, settled_at = pool.submit(_feed, kafka.bootstrap_servers, topic, rate), None
        while (messages := reader.consume(2000, 0.005)) or not (feeding.done() and job.is_done()):
            now = time.time() * 1000
            server.ensure_running()
            # The count runs on across batches, or small batches would weigh more than large ones.
            sample, seen = messages[-seen % _SAMPLE_EVERY :: _SAMPLE_EVERY], seen + len(messages)
            for written in (message.timestamp()[1] for message in sample if not message.error()):
                settled_at = settled_at or written + _SETTLES_S * 1000
                if written >= settled_at:
                    delays.append(now - written)
        fed = feeding.result()
    kafka.admin.delete_topics([topic])[topic].result()
    percentiles = statistics.quantiles(delays, n=100)
    return {
        "records_per_s": round(fed / _RUN_S),
        "p50_ms": round(percentiles[49], 1),
        "p99_ms": round(percentiles[98], 1),
    }


def _feed(brokers: str, topic: str, rate: int) -> int:
    # With room for the whole run, a pause of the broker shows as latency and does not end the benchmark.
    room = {"queue.buffering.max.messages": rate * _RUN_S}
    # Idempotence limits the requests in flight, or tiny ones pile up at a busy broker and count as delay.
    batching = {"linger.ms": 2, "enable.idempotence": True}
    producer = Producer({"bootstrap.servers": brokers, "compression.type": "lz4", **batching, **room})
    orders = itertools.cycle([(order(n, n, n % 100), b"user-%d" % n) for n in range(10_000)])
    started, sent = time.monotonic(), 0
    while (elapsed := time.monotonic() - started) < _RUN_S:
        for value, key in itertools.islice(orders, min(int(elapsed * rate) - sent, 10_000)):
            producer.produce(topic, value, key)
            sent += 1
        producer.poll(0)
        time.sleep(0.002)
    producer.flush()
    return sent
