"""Runs many cases as one app: on files, and on a real broker with a stop part-way."""

import json
import random
import signal
import subprocess
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from confluent_kafka import Producer
from confluent_kafka.admin import NewTopic

from tests.differential.cases import CODE, differences
from tests.harness.waiting import wait_for
from tests.samples import HEADRACE

# An app that has committed no progress for this long has given its answer.
_STILL_SECONDS = 20
_TIMEOUT = 300


class Delivery(NamedTuple):
    threads: int
    stop: str | None
    """The signal that ends the first run, once it has output."""
    loses_state: bool
    preloaded_bursts: int
    """The others are written while the app is down."""

    @classmethod
    def of(cls, seed):
        choose = random.Random(seed)
        stop = choose.choice((None, "SIGKILL", "SIGKILL", "SIGTERM"))
        return cls(choose.randint(1, 2), stop, choose.random() < 0.5, choose.randint(1, 3) if stop else 3)


def compare(app, cases, delivery):
    """Returns the answers on files, and how those on the broker differ from them."""
    app.define([step for case in cases for step in case.topology], code=CODE)
    expected = _answers_on_files(app, cases)
    _create_topics(app.kafka, cases)
    bursts = [[*case.bursts[:-1], case.bursts[-1] + case.ending] for case in cases]
    _produce(app.kafka, cases, [each[: delivery.preloaded_bursts] for each in bursts])
    instance = app.start(threads=delivery.threads)
    if delivery.stop:
        _wait_for_output(instance)
        if delivery.stop == "SIGKILL":
            instance.kill()
        else:
            instance.stop(signal.SIGTERM)
        _produce(app.kafka, cases, [each[delivery.preloaded_bursts :] for each in bursts])
        instance = app.start(threads=delivery.threads, state="empty" if delivery.loses_state else None)
    _wait_for_answers(instance, app.kafka, cases, expected)
    # A stop commits, so whatever the app still had to add is then in the topics.
    instance.stop()
    return expected, differences(expected, _answers_on_kafka(app.kafka, cases))


def _answers_on_files(app, cases):
    fields = ("topic", "key", "value", "timestamp")
    lines = [json.dumps(dict(zip(fields, record, strict=False))) for case in cases for record in case.records]
    # The end of a file would also close count windows that are not full, and a topic has no end.
    command = [HEADRACE, "run", app.path, "--records", "-", "--keep-open"]
    run = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True, timeout=_TIMEOUT)
    assert run.returncode == 0, run.stderr
    output = defaultdict(list)
    for line in map(json.loads, run.stdout.splitlines()):
        output[line["topic"]].append((line["key"], line["value"], line["timestamp"]))
    return {name: case.answer(name, output[name]) for case in cases for name in case.written}


def _answers_on_kafka(kafka, cases):
    def records(name):
        return [(_loads(m.key()), _loads(m.value()), m.timestamp()[1]) for m in kafka.read(name)]

    outputs = {name: case for case in cases for name in case.written}
    with ThreadPoolExecutor(8) as pool:
        read = dict(zip(outputs, pool.map(records, outputs), strict=True))
    return {name: case.answer(name, read[name]) for name, case in outputs.items()}


def _loads(data):
    return None if data is None else json.loads(data)


def _create_topics(kafka, cases):
    counts = {name: topic.partitions for case in cases for name, topic in case.topics.items()}
    counts |= {name: 1 + case.seed % 2 for case in cases for name in case.written}
    topics = [NewTopic(name, count, config={"retention.ms": "-1"}) for name, count in counts.items()]
    for created in kafka.admin.create_topics(topics).values():
        created.result()
    for name in counts:
        wait_for(f"the leaders of {name}", lambda name=name: kafka.end_offsets(name))


def _produce(kafka, cases, bursts_of_each):
    failures = []
    producer = Producer({"bootstrap.servers": kafka.bootstrap_servers, "enable.idempotence": True})
    for case, bursts in zip(cases, bursts_of_each, strict=True):
        for record in (record for burst in bursts for record in burst):
            topic = case.topics[record.topic]
            key, value = record.encoded(topic)
            producer.produce(
                record.topic,
                value,
                key,
                partition=record.partition(topic, topic.partitions),
                timestamp=record.timestamp,
                on_delivery=lambda error, _: error and failures.append(error),
            )
    assert producer.flush(_TIMEOUT) == 0 and not failures, failures


def _wait_for_output(instance):
    def has_committed():
        return instance.status()["ready"] and instance.metric("headrace_commits_total") > 0

    instance.wait_until("a commit", has_committed, _TIMEOUT)


def _wait_for_answers(instance, kafka, cases, expected):
    """Until they are right and no input is left, or have stopped changing."""
    last, changed_at = None, time.monotonic()

    def is_done():
        nonlocal last, changed_at
        if not instance.status()["ready"]:
            return False
        lags = {task["id"]: task["lag"] for task in instance.tasks()}
        answers = None if any(lags.values()) else _answers_on_kafka(kafka, cases)
        if last != (lags, answers):
            last, changed_at = (lags, answers), time.monotonic()
        return answers == expected or time.monotonic() - changed_at > _STILL_SECONDS

    instance.wait_until("its answers", is_done, _TIMEOUT)
