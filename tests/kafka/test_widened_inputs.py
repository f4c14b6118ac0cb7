"""An input that gains partitions under a store, whose producers then put each key somewhere else."""

import json
import time

import pytest
from confluent_kafka import Producer

from tests.harness.waiting import wait_for
from tests.kafka.mishaps import leave, widen

KEYS = [f"key-{number}" for number in range(24)]
BEGAN_AT = int(time.time() * 1000)
# Each key's numbers in the order in which its store saw them.
TRAILS = """
- stream: {topic: $input, timestamp: value.at}
- groupBy: key
- aggregate: {store: trails, init: '[]', add: 'acc + [value.n]'}
- to: {topic: $output}
"""
LOOKUP = """
- {name: rows, %s: {topic: $rows, store: rows}}
- stream: {topic: $input}
- join: {with: rows, type: left, value: '[right]'}
- to: {topic: $output}
"""


def write(app, numbers, partitioner="murmur2_random"):
    """Event times run backwards, so only the order of writing can give the right answer."""
    producer = Producer({"bootstrap.servers": app.kafka.bootstrap_servers, "partitioner": partitioner})
    for number in numbers:
        for key in KEYS:
            value = {"n": number, "at": BEGAN_AT - number}
            producer.produce(app.topic("input"), json.dumps(value), key)
    assert producer.flush(30) == 0


def trails(length):
    return {key: [*range(length)] for key in KEYS}


@pytest.mark.parametrize(
    ("released", "partitioner"),
    [
        (False, "consistent_random"),
        (True, "murmur2_random"),
        pytest.param(True, "consistent_random", marks=pytest.mark.long),
        pytest.param(False, "murmur2_random", marks=pytest.mark.long),
    ],
)
def test_a_backlog_on_both_sides_of_each_widening_keeps_every_keys_order(app, released, partitioner):
    app.define(TRAILS).create_topics(input=2)
    write(app, range(10), partitioner)
    instance = app.start(released=released)
    app.wait_for_table(trails(10))
    leave(instance)

    write(app, range(10, 60), partitioner)
    widen(app, "input", 3)
    write(app, range(60, 110), partitioner)
    widen(app, "input", 5)
    write(app, range(110, 120), partitioner)
    app.start(threads=2, state="new")
    app.wait_for_table(trails(120))


@pytest.mark.parametrize("released", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_running_app_goes_on_exactly_with_no_edit(app, released):
    app.define(TRAILS).create_topics(input=2)
    write(app, range(5))
    if released:
        old = app.start(released=True)
        app.wait_for_table(trails(5))
        leave(old)
    instance = app.start(threads=2)
    app.wait_until_settled([instance], 2)
    for number, partitions in ((5, 3), (10, 7)):
        widen(app, "input", partitions)
        write(app, range(number, number + 5))
        app.wait_for_table(trails(number + 5))
    assert instance.metric("headrace_thread_restarts_total") == 0


@pytest.mark.parametrize("kind", ["table", "globalTable"])
def test_a_row_in_a_new_partition_replaces_the_one_that_compaction_leaves_in_the_old(app, kind):
    app.define(LOOKUP % kind).create_topics(input=2)
    app.kafka.create_topic(app.topic("rows"), 2, cleanup_policy="compact")

    def look_up(expected):
        app.produce("input", [(key.encode(), b"0") for key in KEYS])
        app.wait_for_table({key: [expected.get(key)] for key in KEYS})

    rows = dict.fromkeys(KEYS, "old")
    app.produce("rows", [(key.encode(), b'"old"') for key in KEYS])
    instance = app.start()
    look_up(rows)
    assert app.topic("rows-changelog") not in app.kafka.admin.list_topics(timeout=10).topics
    leave(instance)

    widen(app, "rows", 3)
    changes = dict.fromkeys(KEYS[:8], "new") | dict.fromkeys(KEYS[8:16])
    app.produce("rows", [(key.encode(), row and b'"new"') for key, row in changes.items()])
    app.start(state="new").wait_until_ready()
    look_up(rows | changes)


def test_open_windows_close_with_the_records_from_before_and_after(app):
    topology = """
    - stream: {topic: $input, watermark: {delay: 0s}}
    - groupBy: key
    - window: {type: tumbling, size: 10s}
    - count: {store: n, outputMode: append}
    - selectKey: f'{key} {window.start % 100000}'
    - to: {topic: $output}
    """
    start = int(time.time()) // 100 * 100_000

    def write_at(*seconds):
        app.produce("input", [(key.encode(), b"1", start + 1000 * at) for at in seconds for key in KEYS])

    app.define(topology).create_topics(input=2)
    instance = app.start()
    write_at(1, 2, 11)
    app.wait_for_table({f"{key} 0": 2 for key in KEYS})
    widen(app, "input", 4)
    write_at(12, 13, 21)
    wait_for("the second windows", lambda: len(app.table()) == 2 * len(KEYS))
    assert sorted(int(message.value()) for message in app.read()) == [2] * len(KEYS) + [3] * len(KEYS)
    assert "set idleAfter" in instance.log()


@pytest.mark.long
def test_a_step_takes_over_the_widened_sources_topic_and_its_order_and_then_moves_the_store(app):
    app.define(TRAILS).create_topics(input=2)
    write(app, range(5))
    instance = app.start()
    app.wait_for_table(trails(5))
    write(app, range(5, 60))
    widen(app, "input", 5)
    write(app, range(60, 120))
    instance.wait_until("its topic", lambda: "is repartitioned" in instance.log())
    instance.wait_until("its tasks", lambda: len(instance.running_tasks()) == 7)
    write(app, range(120, 140))
    leave(instance)

    def edit(step):
        return app.define(TRAILS.replace("- groupBy", f"- {step}\n- groupBy")).start()

    refused = edit("repartition: {partitions: 4}")
    assert f"give it `name: {app.topic('input')}-by-key`" in refused.wait_for_problem("IncompatibleChange")
    refused.stop()
    widen(app, "input", 6)
    write(app, range(140, 160))
    instance = edit("{repartition: {partitions: 4}, name: $input-by-key}")
    instance.wait_until("the new count", lambda: len(instance.running_tasks()) == 6 + 4)
    write(app, range(160, 170))
    app.wait_for_table(trails(170))
