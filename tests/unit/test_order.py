"""Answers that depend on the order of records are the same however the records are delivered."""

import random

import pytest

from headrace._engine.order import lanes
from headrace._engine.order.marks import Marks
from tests.memory_disk import memory_disks
from tests.unit.embedded import driver_for, rows

DELIVERIES = [{}, *({"shuffle": seed, "partitions": 1 + seed % 4} for seed in range(16))]
PRICED = """
    - {name: prices, table: {topic: prices, store: prices}}
    - stream: {topic: orders}
    - selectKey: value.item
    - join: {with: prices, value: "[left.id, right]"}
    - to: {topic: out}
"""
VISITS = """
def visit(key, values, state):
    if state.has_timed_out:
        count = state.get()
        state.remove()
        return count
    state.update(state.get(0) + 1)
    state.set_timeout_duration(10)
"""


@pytest.fixture(autouse=True)
def _in_memory():
    with memory_disks():
        yield


@pytest.mark.parametrize("delivery", DELIVERIES, ids=str)
def test_a_rekeyed_stream_meets_the_row_of_its_own_time(delivery):
    choose, prices, expected = random.Random(1), {}, []
    with driver_for(PRICED, **delivery) as driver:
        for time in range(1, 200):
            item = choose.choice("abcde")
            if choose.random() < 0.4:
                prices[item] = time
                driver.pipe("prices", item, time, time)
            else:
                driver.pipe("orders", None, {"id": time, "item": item}, time)
                expected += [[time, prices[item]]] if item in prices else []
        assert sorted(record.value for record in driver.read("out")) == expected


@pytest.mark.parametrize("most_lanes", [lanes.MAX_LANES, 2])
@pytest.mark.parametrize("delivery", DELIVERIES, ids=str)
def test_a_fold_behind_a_repartition_takes_each_record_once_and_by_time(delivery, most_lanes, monkeypatch):
    monkeypatch.setattr(lanes, "MAX_LANES", most_lanes)
    topology = """
        - stream: {topic: in}
        - groupBy: value % 2
        - aggregate: {store: seen, init: "[]", add: "[*acc, value]"}
        - to: {topic: out}
    """
    with driver_for(topology, **delivery) as driver:
        for time in range(1, 101):
            driver.pipe("in", None, time, time)
            if time % 37 == 0:
                driver.crash()
        found = driver.read_table("out")
    if delivery.get("partitions", 1) > most_lanes:
        found = {key: sorted(values) for key, values in found.items()}
    assert found == {"0": [*range(2, 101, 2)], "1": [*range(1, 101, 2)]}


@pytest.mark.parametrize("delivery", DELIVERIES, ids=str)
def test_stream_time_behind_a_repartition_makes_no_ordered_record_late(delivery):
    topology = """
        - stream: {topic: in}
        - groupBy: "'all'"
        - window: {type: tumbling, size: 10ms, grace: 0s}
        - count: {store: counts, outputMode: append}
        - to: {topic: out}
    """
    with driver_for(topology, **delivery) as driver:
        driver.pipe_all("in", [(None, 1, time) for time in range(10, 111)])
        assert rows(driver.read("out")) == [("all", start, start + 10, 10) for start in range(10, 110, 10)]


@pytest.mark.parametrize("delivery", DELIVERIES, ids=str)
def test_a_record_far_past_the_delay_is_late_behind_a_repartition_too(delivery):
    topology = """
        - stream: {topic: in, watermark: {delay: 5ms}}
        - groupBy: value
        - window: {type: tumbling, size: 50ms, lateTopic: late}
        - count: {store: counts, outputMode: append}
        - to: {topic: out}
    """
    with driver_for(topology, **delivery) as driver:
        driver.pipe_all("in", [(None, "a", time) for time in [*range(100), 7, *range(100, 120)]])
        assert rows(driver.read("out")) == [("a", 0, 50, 50), ("a", 50, 100, 50)]
        assert [record.timestamp for record in driver.read("late")] == [7]


@pytest.mark.parametrize("delivery", DELIVERIES, ids=str)
def test_timeouts_behind_a_repartition_fire_between_the_records_that_they_fall_between(delivery):
    topology = """
        - stream: {topic: in, watermark: {delay: 0s}}
        - filter: value != "other"
        - groupBy: value
        - mapGroupsWithState: {function: visit, store: visits, timeout: eventTime}
        - to: {topic: out}
    """
    with driver_for(topology, code=VISITS, **delivery) as driver:
        driver.pipe_all("in", [(None, "ada" if time % 40 < 3 else "other", time) for time in range(40, 200)])
        assert rows(driver.read("out")) == [("ada", 3)] * 4


@pytest.mark.parametrize("seed", range(16))
def test_an_input_that_was_idle_holds_time_back_once_it_is_written_to(seed):
    topology = """
        - stream: {topic: in, watermark: {delay: 0s, idleAfter: 1s}}
        - groupBy: value
        - window: {type: tumbling, size: 1s}
        - count: {store: counts}
        - to: {topic: out}
    """
    with driver_for(topology, shuffle=seed, partitions=4) as driver:
        driver.pipe_all("in", [(None, "a", 1)] * 4)
        driver.advance_wall_clock("2s")
        driver.crash()
        driver.pipe_all("in", [(None, "a", time) for time in range(10_000, 30_000, 100)])
        assert driver.counts("late") == 0
        assert sum(driver.read_table("out").values()) == 204


def test_a_restart_keeps_the_time_of_each_of_many_partitions():
    topology = """
        - stream: {topic: in, watermark: {delay: 0s}}
        - groupBy: value
        - window: {type: tumbling, size: 1m}
        - count: {store: counts}
    """
    with driver_for(topology, partitions=151) as driver:
        for partition in range(151):
            driver.pipe("in", None, "a", 3_600_000 if partition == 150 else 1, partition=partition)
        driver.commit()
        driver.crash()
        for partition in range(150):
            driver.pipe("in", None, "a", 2, partition=partition)
        assert driver.counts("late") == 0


@pytest.mark.parametrize("delivery", DELIVERIES[:9], ids=str)
def test_a_tombstone_with_no_event_time_holds_up_no_later_row(delivery):
    topology = PRICED.replace("store: prices", "store: prices, timestamp: value.at").replace(
        "right]", "right.at]"
    )
    today = 1_700_000_000_000
    with driver_for(topology, **delivery) as driver:
        driver.pipe_all("prices", [("a", {"at": 10}, today), ("a", None, today), ("a", {"at": 30}, today)])
        driver.pipe("orders", None, {"id": 1, "item": "a"}, 40)
        assert rows(driver.read("out")) == [("a", [1, 30])]


def test_marks_stay_few_and_keep_the_first_and_the_last():
    marks = Marks()
    for offset in range(1, 10_001):
        marks.add(offset, offset)
    reached = [fact for offset in range(10_001) if (fact := marks.reach(offset))]
    assert (reached[0], reached[-1]) == (1, 10_000)
    assert len(reached) <= 256


@pytest.mark.parametrize("shuffle", [None, *range(20)])
def test_the_same_records_are_late_however_a_watermark_arrives(shuffle):
    steps = """[stream: {topic: in, watermark: {delay: 0ms}}, groupBy: value,
        window: {type: tumbling, size: 10ms}, count: {store: s}, to: {topic: out}]"""
    with driver_for(steps, shuffle=shuffle, optimize=False) as driver:
        driver.pipe_all("in", [("k", "g", time + 10 * step) for step in range(10) for time in (1012, 1002)])
        assert driver.counts("late") == 10
