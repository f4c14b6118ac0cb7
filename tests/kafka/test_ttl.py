"""A ttl frees real disks and changelogs, also of stores that were written without one."""

import random
import shutil

import pytest

from tests.kafka.json_records import eventually, pairs, send
from tests.kafka.mishaps import leave

HOUR = 3_600_000
KEYS, VALUE_BYTES = 5000, 2000
# Brokers compact only closed segments, and by default keep tombstones for a day.
EAGER_COMPACTION = {"segment.ms": 500, "min.cleanable.dirty.ratio": 0, "delete.retention.ms": 500}
COUNTER = """
import headrace

class Counter(headrace.Processor):
    def process(self, record):
        store = self.context.store("seen")
        store.put(record.key, store.get(record.key, 0) + 1)
        self.context.forward(record.key, store.get(record.key))
"""
THREE_STORES = """
    - {name: rows, table: {topic: $rows, store: rows, %(ttl)s}}
    - to: {topic: $output}
    - {name: events, stream: {topic: $events}}
    - groupBy: value
    - count: {store: counts, %(ttl)s}
    - to: {topic: $counts}
    - {from: events, process: {processor: Counter, stores: [{name: seen, %(ttl)s}]}}
    - to: {topic: $seen}
    - stream: {topic: $asks}
    - join: {with: rows, type: left, value: "[right]"}
    - to: {topic: $answers}
"""


def live_rows(app, store):
    """The keys that a changelog has a value for, less those of the task's own rows."""
    rows = {message.key(): message.value() for message in app.read(f"{store}-changelog")}
    return [key for key, value in rows.items() if value and not (key[0] == 0xFF and key[1:2].islower())]


@pytest.mark.long
def test_expired_rows_leave_the_disk_and_the_changelog(app):
    kafka = {"bootstrapServers": app.kafka.bootstrap_servers, "internalTopicConfig": EAGER_COMPACTION}
    steps = """
        - table: {topic: $input, store: rows, ttl: 1h}
        - mapValues: len(value)
        - to: {topic: $output}
    """
    app.define(steps, kafka=kafka).create_topics(input=1, output=1)
    noise = random.Random(1)
    send(app, "input", [(f"k{key}", noise.randbytes(VALUE_BYTES // 2).hex(), 1) for key in range(KEYS)])
    instance = app.start()
    eventually(lambda: len(app.table()), KEYS)

    def on_disk():
        return sum(file.stat().st_size for file in instance.state_dir.rglob("*") if file.is_file())

    def logged():
        return [len(message.key()) + len(message.value() or b"") for message in app.read("rows-changelog")]

    def is_compacted():
        # A segment closes only when the next record comes.
        send(app, "input", [("alive", "", 2 * HOUR)])
        return len(logged()) < 20

    instance.wait_until("the rows to be on disk", lambda: on_disk() > KEYS * VALUE_BYTES / 2)
    full_disk, full_log = on_disk(), sum(logged())
    assert full_log > KEYS * VALUE_BYTES
    send(app, "input", [("alive", "", 2 * HOUR)])

    app.wait_for_table({"alive": 0})
    assert {message.timestamp()[1] for message in app.read() if message.value() is None} == {HOUR + 1}
    instance.wait_until("the disk to be freed", lambda: on_disk() < full_disk / 10, timeout=30)
    instance.wait_until("the changelog to be compacted", is_compacted, timeout=90)
    assert sum(logged()) < full_log / 1000


def test_a_ttl_is_added_to_stores_of_the_last_release_and_removed_again(app):
    old, recent = [f"old{number}" for number in range(300)], ["recent"]
    app.define(THREE_STORES % {"ttl": ""}, code=COUNTER)
    app.create_topics(events=1, asks=1, output=1, counts=1, seen=1, answers=1)
    app.kafka.create_topic(app.topic("rows"), 1, cleanup_policy="compact")
    for topic in ("rows", "events"):
        send(app, topic, [(key, key, 1) for key in old] + [("recent", "recent", 2 * HOUR)])
    instance = app.start(released=True)
    for topic in ("output", "counts", "seen"):
        eventually(lambda topic=topic: len(app.table(topic)), len(old + recent))
    leave(instance)
    # The table's source has been its changelog so far.
    assert app.topic("rows-changelog") not in app.kafka.admin.list_topics().topics

    instance = app.define(THREE_STORES % {"ttl": "ttl: 1h"}, code=COUNTER).start()
    app.wait_for_table({"recent": "recent"})
    app.wait_for_table({"recent": 1}, "counts")
    # A processor's rows had no time, so their hour began with the edit.
    send(app, "events", [("old0", "recent", 3 * HOUR - 1), ("old1", "recent", 3 * HOUR)])
    eventually(lambda: pairs(app, "seen")[-2:], [("old0", 2), ("old1", 1)])
    eventually(lambda: sum(key.startswith(b"K") for key in live_rows(app, "seen")), 2)
    app.wait_for_table({"recent": 3}, "counts")
    leave(instance)

    # The source still has the old rows, and they must not come back from it.
    shutil.rmtree(instance.state_dir)
    app.define(THREE_STORES % {"ttl": ""}, code=COUNTER).start()
    send(app, "asks", [(key, 0, 9 * HOUR) for key in ("old0", "recent")])
    app.wait_for_table({"old0": [None], "recent": ["recent"]}, "answers")
    eventually(lambda: [len(live_rows(app, store)) for store in ("rows", "counts", "seen")], [1, 1, 2])
