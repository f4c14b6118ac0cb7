"""Backlogs, restarts and idleness on a real broker give the answers that the records' times call for."""

import random
import signal

import pytest

from tests.kafka.json_records import eventually, pairs, send, windows

LOOKUP = """
    - {name: prices, table: {topic: $prices, store: prices}}
    - stream: {topic: $orders}
    - selectKey: value.item
    - join: {with: prices, type: left, value: "[left.id, right]"}
    - to: {topic: $output}
"""
COUNT = """
    - name: input
      stream: {topic: $input, watermark: {delay: 0s, idleAfter: 1s}}
    - groupBy: value
    - window: {type: tumbling, size: 1s, lateTopic: $late}
    - count: {store: counts}
    - to: {topic: $output}
    - {from: input, groupBy: value}
    - window: {type: tumbling, size: 2s}
    - count: {store: closed, outputMode: append}
    - to: {topic: $closed}
"""


def counted(app):
    return sum({(key, start): count for key, start, count in windows(app, "output")}.values())


def test_a_replay_through_a_repartition_meets_each_row_as_it_was(app):
    choose, prices, rows, orders, expected = random.Random(1), {}, [], [], []
    for moment in range(1, 30_001):
        item = str(choose.randrange(50))
        if choose.random() < 0.3:
            prices[item] = moment
            rows.append((item, moment, moment))
        else:
            orders.append((str(moment), {"id": moment, "item": item}, moment))
            expected.append([moment, prices.get(item)])
    # So little memory that waiting records go to the disk.
    app.define(LOOKUP, resources={"limits": {"memory": "200Mi"}}).create_topics(prices=4, orders=4)
    send(app, "prices", rows)
    send(app, "orders", orders)
    instance = app.start(threads=2)
    instance.wait_until("some output", lambda: app.read())
    instance.stop(signal.SIGKILL)
    app.start(threads=2)
    eventually(lambda: sorted(value for _, value in pairs(app, "output")), expected)


def test_orders_wait_for_rows_that_were_written_first_to_an_app_that_had_caught_up(app):
    app.define(LOOKUP.replace("- selectKey: value.item", "")).create_topics(prices=8, orders=8)
    app.start().wait_until_ready().wait_until_drained()
    send(app, "prices", [(str(item), "x" * 200) for item in range(100_000)])
    send(app, "orders", [(str(item), {"id": item}) for item in range(98_000, 100_000)])
    eventually(lambda: len(app.read()), 2000)
    assert [row for _, (_, row) in pairs(app, "output")].count(None) == 0


@pytest.mark.parametrize("released", [False, True], ids=["this release", "after an upgrade"])
def test_a_backlog_written_while_an_idle_app_was_stopped_is_not_late(app, released):
    app.define(COUNT).create_topics(input=4, output=4, closed=4)
    send(app, "input", [(str(number), "a", 1) for number in range(20)])
    instance = app.start(released=released)
    eventually(lambda: windows(app, "closed"), [("a", 0, 20)])
    instance.stop()

    send(app, "input", [(str(number), "abc"[number % 3], 1_000_000 + number) for number in range(80_000)])
    app.start(threads=2)
    eventually(lambda: counted(app) + len(app.read("late")), 80_020)
    assert app.read("late") == []
