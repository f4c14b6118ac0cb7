"""Closed windows, timeouts and waiting join records are state, and go wherever their task goes."""

import signal

import pytest

from tests.kafka.json_records import eventually, pairs, send, windows

MINUTE = 60_000
CODE = """
import os

def remind(key, values, state):
    if state.has_timed_out:
        return state.get()
    state.update(values[0])
    state.set_timeout_duration("1m")

def ring(key, values, state):
    # It snoozes until the second process has it, however long that takes to start.
    if state.has_timed_out and os.environ.get("SECOND_PROCESS"):
        return "rang"
    state.set_timeout_duration("300ms")
"""
TOPOLOGY = """
    - stream: {topic: $plain}
    - groupBy: key
    - window: {type: tumbling, size: 1m, grace: 0s, lateTopic: $plain-late}
    - count: {store: plain, outputMode: append}
    - to: {topic: $plain-out}

    - stream: {topic: $marked, watermark: {delay: 0s}}
    - groupBy: key.lower()
    - window: {type: tumbling, size: 1m, lateTopic: $marked-late}
    - count: {store: marked, outputMode: append}
    - to: {topic: $marked-out}

    - name: reminders
      stream: {topic: $reminders, watermark: {delay: 0s}}
    - groupBy: key
    - mapGroupsWithState: {function: remind, store: reminders, timeout: eventTime}
    - to: {topic: $reminders-out}
    - {from: reminders, filter: value == "set"}
    - groupBy: key
    - mapGroupsWithState: {function: ring, store: alarms, timeout: processingTime}
    - to: {topic: $alarms-out}

    - name: payments
      stream: {topic: $payments}
    - stream: {topic: $orders}
    - join: {with: payments, type: left, after: 1m, grace: 0s, store: paid, value: "[left, right]"}
    - to: {topic: $orders-out}

    - name: prices
      table: {topic: $prices, store: prices}
    - stream: {topic: $sales}
    - join: {with: prices, value: right}
    - to: {topic: $sales-out}
"""
WINDOWED = ("plain", "marked")


@pytest.mark.parametrize("change", ["restart", "move"])
def test_windows_timeouts_and_joins_carry_on_after_a(app, change):
    inputs = (*WINDOWED, "reminders", "payments", "orders", "prices", "sales")
    app.define(TOPOLOGY, code=CODE).create_topics(**dict.fromkeys(inputs, 1))
    for name in WINDOWED:
        send(app, name, [("a", 1, 10), ("a", 2, 20), ("a", 3, MINUTE)])
    send(app, "reminders", [("kept", "set", 10), ("renewed", "set", 10)])
    send(app, "orders", [("paid", "boots", 10), ("unpaid", "tent", 20)])
    send(app, "prices", [(f"item{number}", number, 10) for number in range(500)])
    first = app.start()
    for name in WINDOWED:
        eventually(lambda name=name: windows(app, f"{name}-out"), [("a", 0, 2)])
    first.wait_until_drained()

    if change == "move":
        first.set_threads(0)
        first.wait_until("no threads", lambda: first.status()["threads"] == [])
    else:
        first.stop(signal.SIGKILL)
    for name in WINDOWED:
        send(app, name, [("a", "late", 30), ("a", 4, 2 * MINUTE)])
    # The renewal comes just as both timeouts fall due.
    send(app, "reminders", [("renewed", "again", MINUTE + 11), ("clock", "tick", 10 * MINUTE)])
    send(app, "payments", [("paid", 80, 30), ("other", 1, 2 * MINUTE)])
    send(app, "sales", [(f"item{number}", "sold", 20) for number in range(500)])
    second = app.start("pod-1" if change == "move" else "pod-0", env={"SECOND_PROCESS": "yes"})

    def results():
        return {
            **{name: (windows(app, f"{name}-out"), pairs(app, f"{name}-late")) for name in WINDOWED},
            **{name: pairs(app, f"{name}-out") for name in ("reminders", "orders", "sales")},
            "alarms": sorted(pairs(app, "alarms-out")),
        }

    expected = {
        **dict.fromkeys(WINDOWED, ([("a", 0, 2), ("a", MINUTE, 1)], [("a", "late")])),
        "reminders": [("kept", "set"), ("renewed", "again")],
        "alarms": [("kept", "rang"), ("renewed", "rang")],
        "orders": [("paid", ["boots", 80]), ("unpaid", ["tent", None])],
        "sales": [(f"item{number}", number) for number in range(500)],
    }
    eventually(results, expected)
    second.wait_until_drained()
    assert results() == expected
