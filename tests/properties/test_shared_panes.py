"""Hopping windows that share panes give what they give when a record goes into each of them."""

import random

import pytest

from headrace._verbs.windows import held_panes
from headrace.testing import TestDriver
from tests.properties.listening import listen_to_all
from tests.samples import manifest

_WINDOWS = [
    "size: 150ms, advance: 50ms, grace: 0s",
    "size: 170ms, advance: 60ms, grace: 25ms, offset: 11ms, resultTime: end",
    "size: 40ms, advance: 7ms, grace: 100ms, lateTopic: out",
]
_AGGREGATIONS = [
    "count: {store: s, outputMode: %s}",
    "topN: {store: s, outputMode: %s, by: value.x, limit: 2}",
    "aggregate: {store: s, outputMode: %s, fields: {n: count(), sum: sum(value.x), mean: avg(value.x), "
    "low: min(value.x), first: first(value), last: last(value.n), best: 'maxBy(value, value.x)'}}",
]
_SPOIL = """
def spoil(value):
    shown = repr(value)
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        if isinstance(part, dict):
            part.clear()
    return shown
"""


def history(window, aggregation, seed, optimize):
    """All the output in its order, with the store's contents now and then."""
    steps = f"""
        - stream: {{topic: in}}
        - groupBy: key
        - window: {{type: hopping, {window}}}
        - {aggregation}
        - mapValues: spoil(value)
        - to: {{topic: out}}
    """
    choose, seen = random.Random(seed), []
    with TestDriver(manifest(steps, code=_SPOIL), optimize=optimize) as driver:
        for number in range(300):
            time = max(0, 3 * (number // 2) - choose.choice([0, 0, choose.randrange(250)]))
            value = {"x": choose.choice([1, 2, 7, 0.1, 1e16, -1e16, None]), "n": number}
            key, headers = choose.choice(["a", "a", "b", None]), {"n": str(number)}
            driver.pipe("in", key, choose.choice([None, *[value] * 9]), time, headers=headers)
            if (chance := choose.random()) < 0.01:
                seen.append(driver.read("out"))
            elif chance < 0.02:
                seen.append(repr([*driver._runner.contents("s")]))
            elif chance < 0.025:
                driver.crash()
            if number == 250:
                listen_to_all(driver._runner)
        driver.close_windows()
        return [*seen, driver.read("out"), driver._runner.counts]


@pytest.mark.parametrize("mode", ["append", "update"])
@pytest.mark.parametrize("aggregation", range(len(_AGGREGATIONS)))
@pytest.mark.parametrize("window", range(len(_WINDOWS)))
def test_results_their_order_and_their_headers_are_the_same(monkeypatch, window, aggregation, mode):
    if window == aggregation:
        monkeypatch.setattr(held_panes, "_MOST_ROWS", 10)
    case = (_WINDOWS[window], _AGGREGATIONS[aggregation] % mode, 10 * window + aggregation)
    assert history(*case, optimize=True) == history(*case, optimize=False)
