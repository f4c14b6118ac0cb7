"""Groups with distinct values may be held too, and give the updates and rows that the plain path does."""

import random

import pytest

from headrace._state.chain import PAST_ALL_ROWS
from headrace.testing import TestDriver
from tests.samples import manifest

FIELDS = {"kinds": "countDistinct(value)", "odd": "countDistinct(value if value % 2 else None)"}
WINDOWS = {
    "none": [],
    "tumbling": [{"window": {"type": "tumbling", "size": "40ms", "grace": "5ms"}}],
    "local": [{"window": {"type": "tumbling", "size": "1d", "timeZone": "Europe/Berlin"}}],
    "hopping": [{"window": {"type": "hopping", "size": "40ms", "advance": "15ms", "grace": "5ms"}}],
}


def manifest_of(window, mode):
    fold = {"aggregate": {"fields": FIELDS, "store": "kinds", "outputMode": mode}}
    steps = [
        {"stream": {"topic": "in"}},
        {"groupBy": "key"},
        *WINDOWS[window],
        fold,
        {"to": {"topic": "out"}},
    ]
    return manifest(steps)


def all_that_is_seen(window, mode, seed, on_error="fail"):
    chance, seen = random.Random(seed), []
    with TestDriver(manifest_of(window, mode), wall_clock=0, on_error=on_error) as driver:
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
        # Where a record may be skipped, neither rows nor members are held.
        assert all_that_is_seen(window, mode, seed) == all_that_is_seen(window, mode, seed, "skip")


@pytest.mark.parametrize("window", WINDOWS)
def test_held_members_count_towards_the_memory_budget(window):
    with TestDriver(manifest_of(window, "update")) as driver:
        driver.pipe_all("in", [("a", number, 50) for number in range(100)])
        (task,) = driver._runner.tasks
        assert task.held_bytes > 150 * 200

        driver.commit()
        assert task.held_bytes == 0
