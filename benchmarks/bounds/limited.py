"""One instance with a memory limit of 512Mi, and what the cases read from it."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, TopicPartition

from benchmarks.throughput.usage import peak_rss_mb
from tests.harness.waiting import wait_for
from tests.kafka.apps import App, Instance

LIMIT_MIB = 512
_PATIENCE_S = 3600

Figures = dict[str, Any]


def start(app: App, topology: str, **spec: Any) -> Instance:
    app.define(topology, resources={"limits": {"memory": f"{LIMIT_MIB}Mi"}}, commitInterval="1s", **spec)
    return app.start().wait_until_ready()


def wait_until(instance: Instance, description: str, condition: Callable[[], object]) -> None:
    wait_for(description, lambda: instance.server.ensure_running() or condition(), _PATIENCE_S)


def wait_for_records(instance: Instance, direction: str, topic: str, count: int) -> None:
    """Until it has `consumed` or `produced` this many."""
    metric = f"headrace_records_{direction}_total"
    wait_until(instance, f"{count} records of {topic}", lambda: instance.metric(metric, topic=topic) >= count)


def committed(app: App, name: str) -> Iterator[Message]:
    """All that a topic of one partition holds once its transaction has ended, without keeping it."""
    topic = app.topic(name)
    end = app.kafka.end_offsets(topic, "read_uncommitted")[0]
    wait_for("the last commit", lambda: app.kafka.end_offsets(topic)[0] >= end, _PATIENCE_S)
    settings = {"enable.partition.eof": True, "enable.auto.commit": False, "fetch.queue.backoff.ms": 10}
    settings |= {"bootstrap.servers": app.kafka.bootstrap_servers, "group.id": "reader"}
    with contextlib.closing(Consumer(settings)) as consumer:
        consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
        while True:
            for message in consumer.consume(2000, 0.05):
                if message.error():
                    return
                yield message


def verdict(instance: Instance, exact: bool, goal_met: bool = True) -> Figures:
    """The peak is the sum of each process's own, so it can only overstate the instance's."""
    peak = round(sum(peak_rss_mb(instance.server)) * 1e6 / 2**20)
    aborts, restarts = (
        int(instance.metric(f"headrace_{name}_total")) for name in ("aborts", "thread_restarts")
    )
    passed = exact and goal_met and peak < LIMIT_MIB and not aborts and not restarts
    return {"exact": exact, "aborts": aborts, "restarts": restarts, "peak_mib": peak, "passed": passed}
