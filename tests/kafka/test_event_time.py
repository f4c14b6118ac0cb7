"""Watermarks and output modes. The tests share one running app, in which each has a pipeline."""

import contextlib
import time
from collections import Counter

import pytest

from tests.kafka.apps import App
from tests.kafka.json_records import KEY_OF_PARTITION, eventually, in_every_partition, pairs, send, windows

SECOND, MINUTE, HOUR = 1000, 60_000, 3_600_000
START = 1_700_000_000_000 // HOUR * HOUR
TOPOLOGY = """
    - stream: {topic: $ahead, timestamp: value, watermark: {delay: 1s, maxAhead: 1h}}
    - groupBy: key
    - window: {type: tumbling, size: 1m}
    - count: {store: ahead, outputMode: append}
    - to: {topic: $ahead-out}

    - stream: {topic: $chained, watermark: {delay: 0s}}
    - groupBy: key
    - window: {type: tumbling, size: 1m}
    - aggregate: {store: minutes, outputMode: append, init: 0, add: acc + value}
    - name: minutes
      to: {topic: $minutes-out}
    - groupBy: '"all"'
    - window: {type: tumbling, size: 5m}
    - reduce: {store: five-minutes, outputMode: append, add: acc + value}
    - to: {topic: $chained-out}

    - stream: {topic: $votes}
    - groupBy: value
    - count: {store: votes, outputMode: complete}
    - to: {topic: $votes-out}
"""


@pytest.fixture(scope="module")
def app(kafka, tmp_path_factory):
    with contextlib.closing(App(kafka, tmp_path_factory.mktemp("event-time"))) as app:
        app.define(TOPOLOGY, onError={"deadLetterTopic": "$failed"})
        app.create_topics(ahead=1, chained=3, votes=3, **{"votes-out": 1})
        app.start().wait_until_ready()
        yield app


def test_a_record_from_next_year_fails_and_closes_nothing(app):
    next_year = int(time.time() * SECOND) + 365 * 24 * HOUR
    times = [next_year, *range(START, START + 10), START + 2 * MINUTE]
    send(app, "ahead", [("a", timestamp) for timestamp in times])

    eventually(lambda: windows(app, "ahead-out"), [("a", START, 10)])
    (letter,) = app.read("failed")
    assert int(letter.value()) == next_year
    assert b"maxAhead" in dict(letter.headers())["headrace.cause"]


def test_chained_windows_wait_for_a_task_that_is_an_hour_behind(app):
    *ahead, behind = KEY_OF_PARTITION
    hour = [(1 + number % 7, START + number * 20 * SECOND) for number in range(180)]
    *closing_ahead, closing_behind = in_every_partition(0, START + 2 * HOUR)
    send(
        app,
        "chained",
        [(behind, *hour[0]), *((key, *each) for key in ahead for each in hour), *closing_ahead],
    )
    eventually(lambda: len(app.read("minutes-out")), 2 * 60)
    app.instances[0].wait_until_drained()
    assert app.read("chained-out") == []

    send(app, "chained", [*((behind, *each) for each in hour[1:]), closing_behind])

    sums = Counter()
    for value, timestamp in hour:
        sums[timestamp - timestamp % (5 * MINUTE)] += 3 * value
    eventually(lambda: windows(app, "chained-out"), [("all", start, total) for start, total in sums.items()])


def test_complete_mode_writes_every_row_when_one_changes(app):
    # The options are counted in different partitions.
    options = sorted(KEY_OF_PARTITION)
    send(app, "votes", [(f"voter{number}", options[number % 3]) for number in range(9)])
    app.wait_for_table(dict.fromkeys(options, 3), "votes-out")
    before = len(app.read("votes-out"))

    send(app, "votes", [("voter9", options[1])])

    eventually(lambda: pairs(app, "votes-out")[before:], list(zip(options, (3, 4, 3), strict=True)))
