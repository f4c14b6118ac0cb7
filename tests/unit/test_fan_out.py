"""What one record makes at a step that cannot be split has a limit."""

import pytest

from headrace import RecordFailedError
from headrace._verbs.kit import fan_out
from headrace.testing import TestDriver
from tests.samples import manifest
from tests.unit.embedded import driver_for, rows

CODE = """
import itertools
import headrace

def endless(value):
    return itertools.count() if value else [0]

def with_state(key, values, state):
    state.update(values[0])
    yield from endless(values[0])

def large_with_state(key, values, state):
    yield from ("x" * 100_000 if values[0] else 0 for _ in endless(values[0]))

class Forwarder(headrace.Processor):
    def process(self, record):
        for item in endless(record.value):
            self.context.forward(record.key, item)
"""


def through(*steps):
    return "\n".join(f"- {step}" for step in ["stream: {topic: in}", *steps, "to: {topic: out}"])


@pytest.fixture
def _small_limits(monkeypatch):
    monkeypatch.setattr(fan_out, "MOST_RECORDS", 1000)
    monkeypatch.setattr(fan_out, "MOST_BYTES", 1 << 20)


@pytest.mark.usefixtures("_small_limits")
@pytest.mark.parametrize(
    ("steps", "limit"),
    [
        (["flatMapValues: range(1 + value * 10**12)"], "1,000 records"),
        (['flatMap: "[(key, n) for n in range(1 + value * 10**12)]"'], "1,000 records"),
        (["flatMapValues: endless(value)", "filter: value == 0"], "1,000 records"),
        (['flatMapValues: "[value] * (1 + 9 * value)"'] * 4, "1,000 records"),
        (['flatMapValues: "[value] * (1 + 500 * value)"', "mapValues: value and 'x' * 5000"], "1 MiB"),
        (["process: {processor: Forwarder}"], "1,000 records"),
        (["groupBy: key", "flatMapGroupsWithState: {function: with_state, store: s}"], "1,000 records"),
        (["groupBy: key", "flatMapGroupsWithState: {function: large_with_state, store: s}"], "1 MiB"),
    ],
)
def test_a_record_that_makes_too_much_is_refused_whole_and_the_others_pass(steps, limit):
    with driver_for(through(*steps), code=CODE, dead_letter_topic="dead") as driver:
        driver.pipe_all("in", [("a", 0), ("b", 1), ("c", 0)])
        assert rows(driver.read("out")) == [("a", 0), ("c", 0)]
        (letter,) = driver.read("dead")
    assert letter.headers["headrace.offset"] == "1"
    assert f"more than {limit}" in letter.headers["headrace.cause"]


@pytest.mark.usefixtures("_small_limits")
def test_each_record_may_reach_the_limit():
    with driver_for(through("flatMapValues: (n for n in range(value))")) as driver:
        driver.pipe_all("in", [("k", 1000)] * 3)
        assert len(driver.read("out")) == 3000
        with pytest.raises(RecordFailedError, match=r"offset 3: it makes more than 1,000 .* memory limit"):
            driver.pipe("in", "k", 1001)


@pytest.mark.usefixtures("_small_limits")
def test_a_larger_memory_limit_allows_more():
    app = manifest(through("flatMapValues: range(value)"), resources={"limits": {"memory": "2Gi"}})
    with TestDriver(app) as driver:
        driver.pipe("in", "k", 4000)
        assert len(driver.read("out")) == 4000


def test_half_a_million_items_pass_and_one_more_does_not():
    with driver_for(
        through("flatMapValues: range(value)", "filter: value == 499_999"), on_error="skip"
    ) as driver:
        driver.pipe_all("in", [("a", 500_000), ("b", 500_001)])
        assert rows(driver.read("out")) == [("a", 499_999)]


def test_a_generators_late_fault_is_blamed_on_its_own_step():
    steps = through("{name: spread, flatMapValues: (1 / (100 - n) for n in range(200))}", "mapValues: value")
    with driver_for(steps) as driver, pytest.raises(RecordFailedError, match=r"spread.* ZeroDivisionError"):
        driver.pipe("in", "k", 1)
