"""No row grows with the number of a key's records."""

import random

import pytest

from tests.memory_disk import memory_disks
from tests.unit.embedded import driver_for, rows

LARGE = "x" * 10_000


@pytest.fixture(autouse=True)
def _in_memory():
    with memory_disks():
        yield


def largest_row(driver):
    return max(len(row or b"") for rows in driver._runner.log._changelogs.values() for row in rows.values())


@pytest.mark.parametrize("on_error", ["fail", "skip"])
def test_a_join_keeps_many_large_records_of_one_key_and_timestamp(on_error):
    topology = """
        - {name: right, stream: {topic: right}}
        - stream: {topic: left}
        - join: {with: right, type: left, store: s, after: 10ms, grace: 0s, value: "[left.n, right]"}
        - to: {topic: out}
    """
    with driver_for(topology, on_error=on_error) as driver:
        driver.pipe_all("left", [(key, {"n": n, "pad": LARGE}, 5) for key in "ab" for n in range(150)])
        driver.commit()
        assert len(driver.store("s")["left", "a", 5]) == 150
        driver.pipe("right", "a", "r", 6)
        driver.advance_event_time(100)
        expected = [(key, [n, right]) for key, right in [("a", "r"), ("b", None)] for n in range(150)]
        assert rows(driver.read("out")) == expected


@pytest.mark.parametrize("on_error", ["fail", "skip"])
def test_a_sliding_window_folds_records_that_share_timestamps_in_their_order(on_error):
    topology = """
        - stream: {topic: in}
        - groupBy: key
        - window: {type: sliding, size: 10ms, grace: 5ms}
        - aggregate: {store: s, outputMode: append, init: "[]", add: "acc + [value.n]"}
        - to: {topic: out}
    """
    with driver_for(topology, on_error=on_error) as driver:
        driver.pipe_all("in", [("k", {"n": n, "pad": LARGE}, 20 + n % 2) for n in range(300)])
        driver.pipe("in", "k", {"n": 300}, 25)
        driver.advance_event_time(100)
        assert ("k", 15, 25, [*range(301)]) in rows(driver.read("out"))
        assert largest_row(driver) < 100


@pytest.mark.parametrize("seed", range(3))
def test_many_open_sessions_of_one_key_merge_as_few_do(seed):
    topology = """
        - stream: {topic: in}
        - groupBy: key
        - window: {type: session, gap: 10ms, grace: 1h}
        - count: {store: s, outputMode: append}
        - to: {topic: out}
    """
    chance = random.Random(seed)
    times = [chance.randrange(1, 8000) for _ in range(800)]
    expected = []
    for time in sorted(times):
        start, count = (expected.pop()[1::2]) if expected and time - expected[-1][2] <= 10 else (time, 0)
        expected.append(("k", start, time, count + 1))
    with driver_for(topology, cache_bytes=100_000) as driver:
        driver.pipe_all("in", [("k", 1, time) for time in times])
        driver.commit()
        assert len(expected) > 200 > largest_row(driver)
        driver.advance_event_time(10_000_000)
        assert rows(driver.read("out")) == expected
        assert largest_row(driver) < 20


def test_an_identity_that_is_kept_many_times_still_finds_its_repeats():
    topology = """
        - stream: {topic: in, watermark: {delay: 1h}}
        - dropDuplicates: {within: 10ms, store: s}
        - to: {topic: out}
    """
    chance, kept = random.Random(1), []
    times = [chance.randrange(1, 8000) for _ in range(800)]
    for time in times:
        if all(abs(time - other) > 10 for other in kept):
            kept.append(time)
    with driver_for(topology, cache_bytes=100_000) as driver:
        driver.pipe_all("in", [("k", 1, time) for time in times])
        assert [record.timestamp for record in driver.read("out")] == kept
        assert len(kept) > 200 > largest_row(driver)
        assert driver.store("s") == {"k": max(kept)}
        driver.advance_event_time(10_000_000)
        assert driver.store("s") == {}
