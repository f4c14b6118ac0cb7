"""Groups with distinct values may be held too, and give the updates and rows that the plain path does."""

import random

import pytest

from headrace._state.chain import PAST_ALL_ROWS
from headrace.testing import TestDriver
from tests.properties.test_held_sessions import without_holding
from tests.samples import manifest

FIELDS = {"kinds": "countDistinct(value)", "odd": "countDistinct(value if value % 2 else None)"}
WINDOWS = {
    "none": [],
    "tumbling": [{"window": {"type": "tumbling", "size": "40ms", "grace": "5ms"}}],
    "hopping": [{"window": {"type": "hopping", "size": "40ms", "advance": "15ms", "grace": "5ms"}}],
}


def all_that_is_seen(window, mode, seed):
    fold = {"aggregate": {"fields": FIELDS, "store": "kinds", "outputMode": mode}}
    steps = [
        {"stream": {"topic": "in"}},
        {"groupBy": "key"},
        *WINDOWS[window],
        fold,
        {"to": {"topic": "out"}},
    ]
    chance, seen = random.Random(seed), []
    with TestDriver(manifest(steps), wall_clock=0) as driver:
        for now in range(20, 220):
            driver.pipe("in", chance.choice("abc"), chance.randrange(8), now - chance.randrange(12))
            if chance.random() < 0.1:
                seen.append(driver.read("out"))
                seen.append([*driver._runner.tasks[0].stores["kinds"].scan(b"", PAST_ALL_ROWS)])
            if chance.random() < 0.05:
                driver.crash()
        return seen


@pytest.mark.parametrize(
    ("window", "mode"), [*((window, "update") for window in WINDOWS), ("hopping", "append")]
)
def test_nothing_can_tell(window, mode):
    for seed in range(5):
        with without_holding():
            expected = all_that_is_seen(window, mode, seed)

        assert all_that_is_seen(window, mode, seed) == expected
