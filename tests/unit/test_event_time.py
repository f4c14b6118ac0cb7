import pytest

from headrace import RecordFailedError
from tests.unit.embedded import driver_for, rows

YEAR = 365 * 86_400_000


def finals(watermark, group_by="key", size="10ms"):
    return f"""
        - stream: {{topic: in, watermark: {{{watermark}}}}}
        - groupBy: {group_by}
        - window: {{type: tumbling, size: {size}}}
        - count: {{store: s, outputMode: append}}
        - to: {{topic: out}}
    """


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (1500, 1500),
        (1.001 * 1000, 1001),
        ("1500", 1500),
        ("1970-01-01T00:00:01.5Z", 1500),
        ("1970-01-01 01:00:01+01:00", 1000),
        ("1970-01-01T00:01", 60_000),
        ("19700102", 86_400_000),
    ],
)
def test_event_time_from_a_field(given, expected):
    with driver_for("[stream: {topic: in, timestamp: value.at}, to: {topic: out}]") as driver:
        driver.pipe("in", "k", {"at": given}, 5)
        assert driver.read("out")[0].timestamp == expected


@pytest.mark.parametrize("given", [None, "noon", -1, True, 1e30, [1]])
def test_a_record_with_no_usable_timestamp_follows_the_error_policy(given):
    message = r"step 1 \(stream\) failed on topic in, partition 0, offset 0: no usable timestamp"
    with (
        driver_for("[stream: {topic: in, timestamp: value.at}]") as driver,
        pytest.raises(RecordFailedError, match=message),
    ):
        driver.pipe("in", "k", {"at": given})


def test_processing_time():
    with driver_for("[stream: {topic: in, timestamp: processing_time}, to: {topic: out}]") as driver:
        driver.advance_wall_clock("1s")
        driver.pipe("in", "k", 1, 5)
        assert driver.read("out")[0].timestamp == driver.wall_clock == 1_001_000


def test_the_slowest_partition_holds_the_watermark_across_a_repartition_and_a_crash():
    with driver_for(finals("delay: 2ms", "value"), partitions=2) as driver:
        driver.pipe("in", None, "x", 500, partition=0)
        driver.pipe("in", None, "x", 11, partition=1)
        assert driver.read("out") == []
        driver.crash(lose_state=True)
        driver.pipe("in", None, "x", 9, partition=1)
        driver.pipe("in", None, "x", 12, partition=1)
        assert rows(driver.read("out")) == [("x", 0, 10, 1)]


@pytest.mark.parametrize("group_by", ["key", "value"])
def test_silence_closes_a_window_once_the_clock_has_passed_its_end(group_by):
    with driver_for(finals("delay: 1s, idleAfter: 5s", group_by, "1m"), partitions=3) as driver:
        driver.pipe_all("in", [("k", "k", time) for time in (1000, 2000, 3000)])
        driver.advance_wall_clock("57s")
        assert driver.read("out") == []
        driver.advance_wall_clock("1s")
        assert rows(driver.read("out")) == [("k", 0, 60_000, 3)]
        driver.advance_wall_clock("1h")
        assert driver.read("out") == []


def test_an_idle_partition_does_not_hold_back_the_others():
    with driver_for(finals("delay: 0s, idleAfter: 5s", "value"), partitions=2) as driver:
        for time in (1, 20):
            driver.pipe("in", None, "x", time, partition=0)
            assert driver.read("out") == []
            driver.advance_wall_clock("3s")
        assert rows(driver.read("out")) == [("x", 0, 10, 1)]


def test_a_record_from_next_year_follows_the_error_policy_and_moves_no_time():
    with driver_for(finals("delay: 0s, maxAhead: 1h"), dead_letter_topic="dead") as driver:
        driver.pipe("in", "k", 0, driver.wall_clock + YEAR)
        driver.pipe_all("in", [("k", 0, time) for time in range(10)])
        driver.advance_event_time(10)
        assert rows(driver.read("out")) == [("k", 0, 10, 10)]
        assert ["maxAhead" in letter.headers["headrace.cause"] for letter in driver.read("dead")] == [True]


def test_a_closed_window_stays_closed_when_its_task_is_rebuilt():
    with driver_for(finals("delay: 0s")) as driver:
        driver.pipe_all("in", [("k", 0, 1), ("k", 0, 10)])
        driver.commit()
        driver.crash(lose_state=True)
        driver.pipe("in", "k", 0, 2)
        driver.close_windows()
        assert rows(driver.read("out")) == [("k", 0, 10, 1), ("k", 10, 20, 1)]
        assert driver.counts("late") == 1


@pytest.mark.parametrize("regroup", ["key", "\"'all'\""])
def test_minute_finals_feed_a_five_minute_sum_with_one_partition_an_hour_behind(regroup):
    second_stage = f"""- groupBy: {regroup}
        - window: {{type: tumbling, size: 5m}}
        - reduce: {{store: sums, add: acc + value, outputMode: append}}
        - to:"""
    with driver_for(
        finals("delay: 0s", "value", "1m").replace("- to:", second_stage), partitions=2
    ) as driver:
        for partition in (0, 1):
            for minute in range(61):
                driver.pipe("in", None, "all", minute * 60_000 + 1, partition=partition)
                driver.commit()
        assert rows(driver.read("out")) == [("all", n * 300_000, (n + 1) * 300_000, 10) for n in range(12)]
        assert driver.counts("late") == 0


def test_restored_windows_leave_the_store_when_they_close():
    with driver_for(finals("delay: 0s")) as driver:
        driver.pipe_all("in", [(str(key), 0, 1) for key in range(50)])
        driver.commit()
        driver.crash(lose_state=True)
        assert len(driver.store("s")) == 50
        driver.advance_event_time(10)
        driver.crash(lose_state=True)
        assert driver.store("s") == {}


def test_a_table_of_another_era_does_not_move_the_time_of_the_stream_that_looks_it_up():
    topology = """
        - {name: users, table: {topic: users, store: users}}
        - stream: {topic: in}
        - join: {with: users, value: right}
        - groupBy: key
        - window: {type: tumbling, size: 10ms, grace: 0s}
        - count: {store: s}
        - to: {topic: out}
    """
    with driver_for(topology) as driver:
        driver.pipe("users", "k", "Ada", 50 * YEAR)
        driver.pipe("in", "k", 0, 1)
        assert rows(driver.read("out")) == [("k", 0, 10, 1)]


def test_a_record_that_a_crash_aborted_does_not_hold_a_watermark():
    topology = """
    - stream: {topic: in, watermark: {delay: 0s}}
    - repartition: {partitions: 6}
    - groupBy: value
    - window: {type: tumbling, size: 1s}
    - count: {store: n, outputMode: append}
    - to: {topic: out}
    """
    with driver_for(topology) as driver:
        driver.pipe("in", None, "a", 5)
        driver.crash()
        driver.advance_event_time(5000)
        assert rows(driver.read("out")) == [("a", 0, 1000, 1)]
