"""Behind a widened source, a store sees its records in the order of their Kafka timestamps."""

import random
from collections import defaultdict

import pytest

from headrace._compile.plan.placement import Placement
from headrace._compile.plan.plan import Plan
from tests.unit.embedded import driver_for

TOPOLOGY = """
- {name: rates, table: {topic: rates, store: rates}}
- stream: {topic: in, timestamp: value.at}
- join: {with: rates, type: left, value: left.n}
- groupBy: key
- aggregate: {store: trails, init: '[]', add: 'acc + [value]'}
- to: {topic: out}
"""
MOVED = Placement(moved=frozenset({"in"}))


def trails(placement, seed, monkeypatch):
    """What the app and a model make of records that each lie in any partition, with any event time."""
    monkeypatch.setattr("headrace.testing._driver.Plan", lambda *given: Plan(*given).placed(placement))
    rng, expected = random.Random(seed), defaultdict(list)
    with driver_for(TOPOLOGY, partitions=3, shuffle=seed) as driver:
        for number in range(80):
            key, value = rng.choice("abcde"), {"n": number, "at": rng.randrange(1000)}
            driver.pipe("in", key, value, 5000 + number, partition=rng.randrange(3))
            expected[key].append(number)
            if rng.random() < 0.2:
                driver.pipe("rates", key, number, rng.randrange(1000))
        return driver.read_table("out"), expected


@pytest.mark.parametrize("seed", range(25))
def test_no_lag_commit_or_restart_changes_the_order(seed, monkeypatch):
    got, expected = trails(MOVED.measuring([("in", 2), ("in", 3)]), seed, monkeypatch)
    assert got == expected


def test_event_time_alone_would_not_keep_it(monkeypatch):
    assert any(got != expected for got, expected in (trails(MOVED, seed, monkeypatch) for seed in range(5)))
