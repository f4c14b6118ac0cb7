"""What a listener is shown, and that the app cannot tell whether there is one."""

import json
import random
import sys
from collections import Counter

import pytest

from headrace import Windowed
from headrace._compile.plan.placement import Placement
from headrace._engine.insight.listener import Listener
from tests.unit import test_queries
from tests.unit.embedded import driver_for
from tests.unit.insight.watched import attach, in_and_out, listen, ways

ORDERS = """
    - {name: orders, stream: {topic: in}}
    - {name: paid, filter: value.amount > 0}
    - {name: by-shop, groupBy: value.shop}
    - {name: sums, aggregate: {store: sums, init: 0, add: acc + value.amount}}
    - {name: out, to: {topic: out}}
"""
FIRST, FREE, OTHER = (
    {"shop": "a", "amount": 2, "note": "no step reads this"},
    {"shop": "a", "amount": 0},
    {"shop": "b", "amount": 5},
)


def test_a_step_shows_whole_records_as_they_enter_and_leave():
    with driver_for(ORDERS) as driver:
        listener = listen(driver, "paid")
        driver.pipe_all("in", [("o1", FIRST), ("o2", FREE)])
        assert ways(listener) == [
            [("paid", "in", "o1", FIRST), ("paid", "out", "o1", FIRST)],
            [("paid", "in", "o2", FREE)],
        ]


def test_a_record_does_not_go_back_into_its_source_where_the_plan_repartitions_that(monkeypatch):
    monkeypatch.setattr("headrace._compile.plan.plan.Placement", lambda: Placement(moved=frozenset({"in"})))
    with driver_for(ORDERS.replace("value.shop", "key")) as driver:
        listener = listen(driver, key="o1")
        driver.pipe("in", "o1", FIRST)
        before, after, *_ = ([sighting[:2] for sighting in way] for way in ways(listener))
    assert before == [("orders", "in"), ("orders", "out"), ("paid", "in"), ("paid", "out")]
    assert after[:2] == [("sums", "in"), ("sums", "state")]


def test_a_key_is_followed_through_every_step_with_its_state():
    with driver_for(ORDERS, partitions=3) as driver:
        listener = listen(driver, key="a")
        driver.pipe_all("in", [("o1", FIRST), ("o2", OTHER), ("o3", FIRST)])
        driver.commit()
        traces = listener.drain().traces
        events = [[(it.step, it.event) for it in trace.sightings] for trace in traces]
        assert events == [
            *[[("by-shop", "out"), ("sums", "in")], [("sums", "in"), ("sums", "state")]] * 2,
            [("sums", "out"), ("out", "in")],
        ]
        changes = [it for trace in traces for it in trace.sightings if it.event == "state"]
        assert [(it.store, it.key, it.before, it.value) for it in changes] == [
            ("sums", '"a"', None, "2"),
            ("sums", '"a"', "2", "4"),
        ]
        assert (traces[2].topic, traces[2].offset) in {("in", 0), ("in", 1), ("in", 2)}


def test_a_record_is_followed_on_when_its_key_changes():
    with driver_for(ORDERS) as driver:
        listener = listen(driver, "paid", key="o1")
        driver.pipe_all("in", [("o1", FIRST), ("o2", FIRST)])
        (way,) = ways(listener)
        assert [each[:3] for each in way] == [
            ("paid", "in", "o1"),
            ("paid", "out", "o1"),
            ("by-shop", "in", "o1"),
            ("by-shop", "out", "a"),
            ("sums", "in", "a"),
        ]


def test_what_combiners_send_shows_as_a_change_of_state():
    steps = "[{stream: {topic: in}}, {groupBy: value}, {name: counts, count: {store: counts}}]"
    with driver_for(steps) as driver:
        listener = listen(driver, "counts", key="a")
        driver.pipe_all("in", [("k", "a"), ("k", "a")])
        driver.commit()
        assert [way[-1][1:] for way in ways(listener)] == [
            *[("in", "a", "a")] * 2,
            ("state", "a", 2),
            ("out", "a", 2),
        ]


@pytest.mark.parametrize("given, wanted", [(7, "7"), ("7", 7), (b"a", "a"), (Windowed("a", 0, 5), "a")])
def test_a_key_is_wanted_in_any_spelling_and_any_window(given, wanted):
    assert Listener((), wanted, 1).wants(given)
    assert not any(map(Listener((), wanted, 1).wants, ("b", 8, None, object())))


def test_late_dropped_and_failed_records_say_so():
    steps = """
        - {name: in, stream: {topic: in}}
        - groupBy: key
        - window: {type: tumbling, size: 1s, grace: 0s}
        - {name: sums, aggregate: {store: sums, init: 0, add: acc + value}}
        - {name: invert, mapValues: 1 / value}
    """
    with driver_for(steps, on_error="skip") as driver:
        listener = listen(driver)
        driver.pipe_all(
            "in", [("a", 1, 5000), ("a", 1, 0), (None, 1, 5000), ("a", -1, 5000), ("a", b"{", 5000)]
        )
        good, late, dropped, failed, unread = (trace.sightings for trace in listener.drain().traces)
        assert [(it.window, it.value) for it in good if it.event == "state"] == [((5000, 6000), "1")]
        assert [(way[-1].step, way[-1].event) for way in (late, dropped, failed, unread)] == [
            ("sums", "late"),
            ("sums", "dropped"),
            ("invert", "failed"),
            ("in", "failed"),
        ]
        assert failed[-1].cause == "ZeroDivisionError: division by zero"
        assert not any(each.event == "state" for each in failed)


@pytest.mark.parametrize("on_error", ["fail", "skip"])
def test_changes_of_state_add_up_to_every_kind_of_store_and_listening_changes_nothing(on_error):
    options = {"code": test_queries.CODE, "partitions": 2, "on_error": on_error}
    with (
        driver_for(test_queries.STEPS, **options) as watched,
        driver_for(test_queries.STEPS, **options) as plain,
    ):
        listener, chance = listen(watched), random.Random(3)
        for time in range(0, 400, 4):
            record = (chance.choice("abc"), chance.randrange(9), time)
            for driver in (watched, plain):
                driver.pipe("in", *record)
                if time % 60 == 0:
                    driver.commit()
        assert in_and_out(watched) == in_and_out(plain)
        sightings = [each for trace in listener.drain().traces for each in trace.sightings]
        outs = Counter(each.step for each in sightings if each.event == "out")
        assert outs == +Counter({step: out for step, (_, out) in in_and_out(plain).items()})
        rows = {}
        for each in (each for each in sightings if each.event == "state" and each.store != "seen"):
            name = (each.store, json.loads(each.key), each.window)
            assert rows.get(name) == each.before
            rows[name] = each.value
        for store in test_queries.STORES:
            assert watched.store(store) == plain.store(store)
        for store in ("hopping", "sliding", "sessions", "means", "joined", "own", "own-sessions", "table"):
            held = watched.store(store)
            seen = {
                Windowed(key, *window) if window else key: json.loads(value)
                for (name, key, window), value in rows.items()
                if name == store and value is not None
            }
            assert held
            assert json.loads(json.dumps([seen[key] for key in held])) == json.loads(
                json.dumps([*held.values()])
            )


def test_a_row_that_is_only_on_disk_is_shown_as_it_was():
    with driver_for(ORDERS) as driver:
        driver.pipe("in", "o1", FIRST)
        driver.commit()
        driver.crash()
        listener = listen(driver, "sums")
        driver.pipe("in", "o2", FIRST)
        assert driver.read_table("out") == {"a": 4}
        seen = [it for trace in listener.drain().traces for it in trace.sightings]
        assert [(it.before, it.value) for it in seen if it.event == "state"] == [("2", "4")]


def test_steps_above_and_below_a_call_are_shown():
    steps = """
        - {name: in, stream: {topic: in}}
        - {name: call, mapAsync: {value: twice(value)}}
        - {name: out, to: {topic: out}}
    """
    with driver_for(steps, code="async def twice(value):\n    return 2 * value") as driver:
        listener = listen(driver, key="a")
        driver.pipe_all("in", [("a", 1), ("b", 5)])
        assert [record.value for record in driver.read("out")] == [2, 10]
        seen = [(step, event, value) for way in ways(listener) for step, event, _, value in way]
        assert seen == [
            ("in", "in", 1),
            ("in", "out", 1),
            ("call", "in", 1),
            ("call", "out", 2),
            ("out", "in", 2),
        ]


def test_a_flood_is_sampled_and_a_long_trace_is_cut(monkeypatch):
    monkeypatch.setattr("headrace._engine.insight.listener.time.monotonic", lambda: 1000.0)
    steps = "[{stream: {topic: in}}, {name: many, flatMapValues: \"['x' * 5000] * value\"}]"
    with driver_for(steps) as driver:
        listener = listen(driver, "many", key="a", kind=Listener, rate=4)
        driver.pipe_all("in", [("a", 1000)] * 10)
        tail = listener.drain()
        assert (len(tail.traces), tail.missed, listener.drain().missed) == (4, 6, 0)
        assert all(trace.cut and len(trace.sightings) < 40 for trace in tail.traces)
        assert tail.traces[0].sightings[1].value == '"' + "x" * 1999 + "…"
        assert in_and_out(driver)["many"] == (10, 10_000)


def test_a_value_that_cannot_be_shown_does_not_fail_its_record():
    code = "class Odd:\n    def __repr__(self):\n        raise ValueError"
    steps = "[{stream: {topic: in}}, {name: odd, mapValues: Odd()}, {mapValues: '1'}, {to: {topic: out}}]"
    with driver_for(steps, code=code) as driver:
        listener = listen(driver, "odd")
        driver.pipe("in", "k", 0)
        assert ways(listener)[0][1] == ("odd", "out", "k", "<Odd>")
        assert driver.read_table("out") == {"k": 1}


def test_no_code_for_listeners_runs_once_the_last_has_gone():
    def functions_called(driver):
        called = set()
        sys.setprofile(lambda frame, *_: called.add(frame.f_code.co_qualname))
        try:
            driver.pipe("in", "o1", FIRST)
            driver.commit()
        finally:
            sys.setprofile(None)
        return {name for name in called if name.startswith(("Tap.", "Listener.", "Recording."))}

    with driver_for(ORDERS) as driver:
        assert not functions_called(driver)
        listen(driver)
        assert functions_called(driver)
        attach(driver)
        assert not functions_called(driver)
        assert driver.read_table("out") == {"a": 6}


def test_four_listeners_can_follow_a_key_through_200_steps():
    steps = [
        {"table": {"topic": "in", "store": "in"}},
        *[{"mapValues": "value + 1"}] * 198,
        {"to": {"topic": "out"}},
    ]
    limit = sys.getrecursionlimit()
    try:
        with driver_for(steps) as driver:
            listeners = [listen(driver, key="k") for _ in range(4)]
            attach(driver, *listeners)
            driver.pipe("in", "k", 0)
            assert driver.read_table("out") == {"k": 198}
            assert all(ways(each)[-1][-1] == ("step 200 (to)", "in", "k", 198) for each in listeners)
    finally:
        sys.setrecursionlimit(limit)
