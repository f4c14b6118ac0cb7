"""Stored values get a new shape: those of the last release, and in a rolling update."""

import contextlib
import shutil

import pytest

from tests.harness.waiting import wait_for
from tests.kafka.json_records import eventually, in_every_partition, pairs, send, windows
from tests.kafka.mishaps import leave
from tests.kafka.test_queries import Queried

OLD = """
    - {name: prices, table: {topic: $prices, store: prices}}
    - stream: {topic: $input}
    - join: {with: prices, value: left * right}
    - {name: keys, groupBy: key}
    - reduce: {store: totals, add: acc + value}
    - to: {topic: $output}
    - {from: keys, window: {type: session, gap: 1s, grace: 0s}}
    - reduce: {store: visits, add: acc + value, outputMode: append}
    - to: {topic: $visits}
"""
# Euros become {"cents": ...}, on which the old steps fail, as the new ones do on a number.
NEW = (
    OLD.replace("value: left * right", "value: 'cents(left * right[\"cents\"])'")
    .replace("add: acc + value", 'add: \'cents(acc["cents"] + value["cents"])\', UPGRADE')
    .replace("store: prices", "store: prices, UPGRADE")
    .replace("UPGRADE", "version: 2, upgrade: cents(value * 100)")
)
CODE = "def cents(amount): return {'cents': amount}"
KEYS = [key for key, *_ in in_every_partition(0, 0)]


@pytest.fixture
def app(kafka, tmp_path):
    with contextlib.closing(Queried(kafka, tmp_path)) as app:
        app.define(OLD).create_topics(input=3, output=1, visits=1)
        # While it has no version, the table has no changelog but this topic.
        kafka.create_topic(app.topic("prices"), 3, cleanup_policy="compact")
        send(app, "prices", in_every_partition(2, 1))
        send(app, "input", in_every_partition(1, 1000))
        yield app


def test_what_the_last_release_stored_is_upgraded_for_steps_and_queries(app):
    instance = app.start(released=True)
    app.wait_for_table(dict.fromkeys(KEYS, 2))
    leave(instance)
    shutil.rmtree(instance.state_dir)

    instance = app.define(NEW, code=CODE, queries={"token": {"file": str(app.token_file)}}).start()
    instance.wait_until_ready()
    for store in ("prices", "totals", "visits"):
        assert [value for _, value in app.rows(instance, store)] == [{"cents": 200}] * 3
    send(app, "prices", [(KEYS[0], {"cents": 7}, 2000)])
    send(app, "input", in_every_partition(1, 5000))
    app.wait_for_table({key: {"cents": 400} for key in KEYS} | {KEYS[0]: {"cents": 207}})
    eventually(lambda: windows(app, "visits"), [(key, 1000, {"cents": 200}) for key in sorted(KEYS)])
    leave(instance)

    message = app.define(OLD).start().wait_for_problem("IncompatibleChange")
    assert "'prices' has values of version 2, so it cannot go back to version 1" in message


@pytest.mark.long
def test_an_old_pod_leaves_alone_the_tasks_that_a_new_one_has_run(app):
    old = app.start("pod-0")
    app.wait_for_table(dict.fromkeys(KEYS, 2))
    app.path = app.path.with_suffix(".new.json")
    new = app.define(NEW, code=CODE).start("pod-1")
    app.wait_until_settled([old, new], tasks=3)
    send(app, "input", in_every_partition(1, 1500))
    wait_for("both pods' results", lambda: len(pairs(app, "output")) == 6)
    upgraded = [key for key, value in app.table().items() if value == {"cents": 400}]
    assert 0 < len(upgraded) < 3
    # The topic does not say that this row has the new shape, so the old pod must not load it from there.
    send(app, "prices", [(key, {"cents": 7}, 1600) for key in upgraded])
    new.wait_until_drained()

    leave(new)
    assert "knows only version 1" in old.wait_for_problem("StateVersion")
    send(app, "input", [(key, 1, 1700) for key in upgraded])
    leave(old)
    app.start("pod-0")
    app.wait_for_table(dict.fromkeys(KEYS, 4) | {key: {"cents": 407} for key in upgraded})
