"""Long work on a real broker: it commits as it goes, survives a kill, and goes on from the released rows."""

import json
from collections import Counter

from tests.harness.waiting import wait_for

SLOW = 1500
# A thread that did all of it in one call would outlast its failover timeout.
CODE = """
import time

def slow(value):
    time.sleep(0.008)
    return value
"""


def results(app, name):
    """Of a windowed key, only the key."""
    found = [(message.key().decode(), json.loads(message.value())) for message in app.read(name)]
    return [(json.loads(key)["key"] if key.startswith("{") else key, value) for key, value in found]


def test_windows_and_held_updates_reach_a_slow_step_over_many_commits(app):
    topology = """
        - {name: input, stream: {topic: $input}}
        - groupBy: key
        - count: {store: totals}
        - mapValues: slow(value)
        - to: {topic: $totals}
        - {from: input, groupBy: key}
        - window: {type: tumbling, size: 1s, grace: 0s}
        - count: {store: windows, outputMode: append}
        - mapValues: slow(value)
        - to: {topic: $closed}
    """
    app.define(topology, code=CODE, failoverTimeout="10s", commitInterval="1s")
    app.create_topics(input=1, totals=1, closed=1)
    keys = [f"k{number:04}" for number in range(SLOW)]
    app.produce("input", [*((key.encode(), b"1", 5) for key in keys), (b"next", b"1", 5000)])
    first = app.start()

    assert len(wait_for("the first totals", lambda: app.read("totals"), 120)) < SLOW
    assert len(wait_for("the first closed windows", lambda: app.read("closed"), 120)) < SLOW
    assert first.metric("headrace_thread_restarts_total") == 0
    first.kill()
    app.start(state="empty")
    wait_for("every window", lambda: len(app.read("closed")) >= SLOW, 120)
    assert results(app, "closed") == [(key, 1) for key in keys]
    assert results(app, "totals") == [(key, 1) for key in [*keys, "next"]]


def test_long_rows_that_the_released_version_stored_go_on(app):
    topology = """
        - {name: right, stream: {topic: $right}}
        - {name: input, stream: {topic: $input}}
        - groupBy: key
        - window: {type: session, gap: 10ms, grace: 1m}
        - count: {store: sessions, outputMode: append}
        - to: {topic: $sessions}
        - {from: input, groupBy: key}
        - window: {type: sliding, size: 5ms, grace: 1m}
        - aggregate: {store: sliding, outputMode: append, init: "[]", add: "acc + [value]"}
        - to: {topic: $sliding}
        - {from: input, dropDuplicates: {within: 1m, store: seen}}
        - to: {topic: $unique}
        - from: input
          join: {with: right, type: left, after: 5ms, grace: 1m, store: joined, value: "[left, right]"}
        - to: {topic: $joined}
    """
    app.define(topology)
    app.create_topics(input=1, right=1, sessions=1, sliding=1, unique=1, joined=1)
    repeats = [(key, b"%d" % number, 100) for key in (b"met", b"alone") for number in range(3)]
    app.produce("input", [*repeats, *((b"s", b"0", 1000 + 20 * number) for number in range(50))])
    released = app.start(released=True)
    wait_for("the released version's work", lambda: len(app.read("unique")) == 3, 120)
    released.wait_until_drained()
    released.stop()

    # One more repeat of each, a record that bridges two sessions, and one that makes a new sliding window.
    app.produce(
        "input", [(b"met", b"3", 100), (b"alone", b"3", 100), (b"s", b"0", 1010), (b"met", b"4", 102)]
    )
    app.produce("right", [(b"met", b'"r"', 103)])
    app.produce("input", [(b"end", b"0", 500_000)])
    app.start()
    wait_for("the end", lambda: len(app.read("unique")) == 4 and len(app.read("joined")) >= 60, 120)
    wait_for("the sessions", lambda: len(app.read("sessions")) >= 51)

    assert Counter(results(app, "sessions")) == {("s", 1): 48, ("s", 3): 1, ("met", 5): 1, ("alone", 4): 1}
    assert [row for row in results(app, "sliding") if row[0] == "met"] == [
        ("met", [0, 1, 2, 3]),
        ("met", [0, 1, 2, 3, 4]),
        ("met", [4]),
    ]
    assert results(app, "joined") == [
        *(("met", [number, "r"]) for number in range(5)),
        *(("alone", [number, None]) for number in range(4)),
        *[("s", [0, None])] * 51,
    ]
    assert [key for key, _ in results(app, "unique")] == ["met", "alone", "s", "end"]
