"""Hot keys, large rows, clocks and failures, as a thread reports them."""

import contextlib
import random
from collections import Counter
from functools import partial

import pytest

from headrace import HeadraceError
from headrace._instance.inspecting.observer import Observer
from headrace._meters.failures import FailureLog
from headrace._meters.hot_keys import KeySketch, sampling
from headrace.model.inspection import Clock
from tests.unit.embedded import driver_for


@contextlib.contextmanager
def observed(steps, **options):
    """A driver, and a function that gives its Insight."""
    with (
        driver_for(steps, **options) as driver,
        contextlib.closing(Observer(driver._plan, 0, True, {})) as observer,
    ):
        # Only tasks that are made after the observer have sketches.
        driver.crash()
        yield driver, lambda: observer.insight(driver._runner.tasks)


def sketched(keys):
    sketch = KeySketch(0)
    sketch._random = random.Random(1).random
    receive = sampling(lambda *_: None, partial(sketch.sample, 3))
    for key in keys:
        receive(key, None, 0, None)
    return sketch


def test_a_slow_stream_is_counted_exactly():
    keys = ["a", "b", "a", None, 7, "a"]
    hottest = sketched(keys).hottest(10)
    assert (hottest.seconds, hottest.records) == (10, 6)
    assert [(it.key, it.records, it.partition) for it in hottest.keys] == [
        ('"a"', 3, 3),
        ('"b"', 1, 3),
        ("7", 1, 3),
    ]


def test_hot_keys_stand_out_of_a_million_records_in_little_memory():
    # It repeats every 100 records, which would fool a fixed stride.
    keys = ("hot" if n % 100 < 70 else "warm" if n % 100 < 78 else n for n in range(1_000_000))
    sketch = sketched(keys)
    hottest = sketch.hottest(1)
    assert hottest.records == pytest.approx(1_000_000, rel=0.001)
    assert {it.key: it.records / hottest.records for it in hottest.keys[:2]} == pytest.approx(
        {'"hot"': 0.7, '"warm"': 0.08}, abs=0.02
    )
    assert hottest.keys[2].records < 2000
    assert len(sketch._current.counts) <= 128


def test_a_key_that_has_cooled_goes():
    sketch = sketched(["a"] * 5)
    assert [len(sketch.hottest(now).keys) for now in (1, 31, 59, 62)] == [1, 1, 1, 0]


@pytest.mark.parametrize(
    "verb, is_combined",
    [("count: {store: s}", True), ("aggregate: {store: s, init: 0, add: acc + 1}", False)],
)
def test_each_record_counts_once_for_its_key(verb, is_combined):
    steps = f"[{{stream: {{topic: in}}}}, {{groupBy: value}}, {{name: keyed, {verb}}}]"
    with observed(steps, partitions=3) as (driver, insight):
        driver.pipe_all("in", [(str(number), "hot" if number < 7 else "cold") for number in range(10)])
        driver.commit()
        (step, hottest), *others = insight().hot_keys.items()
        assert (step, others, hottest.records) == ("keyed", [], 10)
        assert [(it.key, it.records) for it in hottest.keys] == [('"hot"', 7), ('"cold"', 3)]
        assert (hottest.keys[0].partition is None) == is_combined


def test_the_largest_rows_follow_changes_and_deletions():
    with observed("[{name: rows, table: {topic: in, store: rows}}]") as (driver, insight):

        def largest(*records):
            driver.pipe_all("in", records)
            driver.commit()
            return [(row.key, row.size // 1000) for row in insight().large_rows["rows"][:2]]

        small = [(f"k{number}", "x") for number in range(50)]
        assert largest(*small, ("a", "x" * 9000), ("b", "x" * 5000)) == [('"a"', 9), ('"b"', 5)]
        assert largest(("a", "x" * 2000), *small) == [('"b"', 5), ('"a"', 2)]
        assert largest(("b", None), ("c", "x" * 3000)) == [('"c"', 3), ('"a"', 2)]


WINDOW = """
    - window: {type: tumbling, size: 10s}
    - {name: counts, count: {store: counts, outputMode: append}}
"""


def test_a_clock_names_the_input_that_holds_it_back():
    steps = """
    - {name: fast, stream: {topic: fast, watermark: {delay: 1s}}}
    - {name: slow, stream: {topic: slow, watermark: {delay: 2s, idleAfter: 1m}}}
    - merge: [fast, slow]
    - groupBy: key"""
    with observed(steps + WINDOW) as (driver, insight):
        driver.pipe("fast", "k", 1, 50_000)
        assert insight().clocks == {"counts": [Clock(0, None, True, False, "slow", None, 2000, True)]}
        driver.pipe("slow", "k", 1, 15_000)
        assert insight().clocks == {
            "counts": [Clock(0, 13_000, True, False, "slow", None, 2000, True, 20_000)]
        }
        driver.pipe("slow", "k", 1, 90_000)
        assert insight().clocks == {
            "counts": [Clock(0, 49_000, True, False, "fast", None, 1000, False, 50_000)]
        }


def test_a_clock_below_a_repartition_leads_to_its_senders():
    steps = """
    - stream: {topic: in, watermark: {delay: 0s}}
    - groupBy: value"""
    with observed(steps + WINDOW, partitions=2) as (driver, insight):
        driver.pipe("in", None, "a", 95_000, partition=0)
        driver.pipe("in", None, "a", 5000, partition=1)
        driver.commit()
        ((topic, senders),) = insight().senders.items()
        assert [(it.topic, it.partition, it.time) for it in senders] == [("in", 0, 95_000), ("in", 1, 5000)]
        assert {(it.topic, it.time) for it in insight().clocks["counts"]} == {(topic, 5000)}


def test_a_clock_names_the_step_above_whose_open_windows_hold_it_back():
    steps = """
    - stream: {topic: in, watermark: {delay: 0s}}
    - groupBy: key"""
    below = """
    - toStream: {}
    - groupBy: key
    - window: {type: tumbling, size: 1m}
    - {name: totals, count: {store: totals}}
    """
    with observed(steps + WINDOW + below) as (driver, insight):
        driver.pipe("in", "k", 1, 15_000)
        driver.commit()
        found = insight()
        clocks = [*found.clocks["totals"], *(clock for each in found.senders.values() for clock in each)]
        assert (10_000, "counts") in [(it.time, it.step) for it in clocks]


CODE = "def price(order):\n    amount = order['amount']\n    return 1 / amount\n"
PRICES = "[{name: in, stream: {topic: in}}, {name: price, mapValues: price(value)}]"


def test_failures_are_grouped_by_the_line_that_raised_them():
    with observed(PRICES, code=CODE, dead_letter_topic="dead") as (driver, insight):
        driver.pipe_all("in", [("k", {"amount": 0}), ("k", {}), ("k", {"amount": 0}), ("k", b"secret")])
        failures = {(it.step, it.kind): it for it in insight().failures}
        assert {name: it.count for name, it in failures.items()} == {
            ("price", "ZeroDivisionError at <spec.code>:3"): 2,
            ("price", "KeyError at <spec.code>:2"): 1,
            ("in", "DecodeError"): 1,
        }
        missing = failures["price", "KeyError at <spec.code>:2"]
        assert (missing.place, missing.cause) == ("in[0]@1", "KeyError: 'amount'")
        assert missing.traceback.splitlines()[1:3] == [
            '  File "<spec.code>", line 2, in price',
            "    amount = order['amount']",
        ]


def test_a_record_that_stops_its_task_is_one_failure():
    with observed(PRICES, code=CODE) as (driver, insight):
        with pytest.raises(HeadraceError) as raised:
            driver.pipe("in", "k", {})
        driver._plan.meters.failures.note_fault(raised.value)
        assert [(it.step, it.count) for it in insight().failures] == [("price", 1)]


def test_endless_kinds_of_failure_take_bounded_memory():
    log = FailureLog(frozenset())
    for number in range(500):
        log.note("step", type(f"Error{number}", (Exception,), {})(), "\ud800", None)
    assert Counter(each.count for each in log.groups()) == {1: 100, 400: 1}
    assert log.groups()[0].cause == "\\ud800"
