import pytest

from headrace import Topology
from headrace._errors import InvalidTopologyError
from headrace.testing import TestDriver
from tests.unit.embedded import driver_for, pairs, rows, run_records

COUNTS = """
    - stream: {topic: in%s}
    - groupBy: key
    %s
    - count: {store: counts}
    - suppress: {interval: 30s, store: held}
    - to: {topic: out}
"""


def test_in_python_an_update_keeps_its_own_timestamp_and_headers():
    topology = Topology()
    topology.table("in", store="rows").suppress("10ms", store="held").to("out")
    with TestDriver(topology) as driver:
        driver.pipe("in", "a", 1, 0)
        driver.pipe("in", "a", 2, 9, headers={"trace": "x"})
        assert (driver.read("out"), driver.store("held")) == ([], {"a": 2})
        driver.crash(lose_state=True)
        driver.pipe("in", "b", 3, 10)
        assert [(row.value, row.timestamp, row.headers) for row in driver.read("out")] == [
            (2, 9, {"trace": "x"})
        ]


def test_the_end_of_a_file_sends_what_is_held():
    records = [("k", 1, time) for time in range(0, 70_000, 1000)]
    assert pairs(run_records(COUNTS % ("", ""), records)) == [("k", 31), ("k", 62), ("k", 70)]


def test_neither_an_open_window_nor_a_watermark_lengthens_the_wait():
    steps = COUNTS % (", watermark: {delay: 1h}", "- window: {type: tumbling, size: 1d}")
    with driver_for(steps) as driver:
        driver.pipe_all("in", [("k", 1, time) for time in (0, 29_999, 30_000, 31_000)])
        assert rows(driver.read("out")) == [("k", 0, 86_400_000, 3)]


def test_a_quiet_input_with_idle_after_sends_what_is_held():
    steps = COUNTS % (", watermark: {delay: 0s, idleAfter: 1s}", "- window: {type: tumbling, size: 1d}")
    with driver_for(steps) as driver:
        driver.pipe("in", "k", 1, driver.wall_clock)
        driver.advance_wall_clock("10s")
        assert driver.read("out") == []
        driver.advance_wall_clock("30s")
        assert [row.value for row in driver.read("out")] == [1]


def test_an_update_that_is_skipped_below_is_never_taken_back_out():
    steps = """
        - table: {topic: in, store: rows}
        - suppress: {interval: 1ms, store: held}
        - groupBy: str(6 // value)
        - count: {store: counts}
    """
    with driver_for(steps, on_error="skip") as driver:
        for step, value in enumerate([3, 0, 2]):
            driver.pipe("in", "k", value, step * 10)
            driver.advance_event_time(step * 10 + 5)
        assert (driver.store("counts"), driver.counts("errors")) == ({"2": 0, "3": 1}, 1)


@pytest.mark.parametrize(
    ("source", "interval", "message"),
    [
        ("stream: {topic: in}", "1s", "put toTable before it"),
        ("table: {topic: in, store: t}", "0s", "more than 0"),
    ],
)
def test_what_cannot_be_held_is_refused(source, interval, message):
    with pytest.raises(InvalidTopologyError, match=rf"step 2 \(suppress\): .*{message}"):
        driver_for(f"[{source}, suppress: {{interval: {interval}, store: held}}]")


def test_updates_that_all_have_one_timestamp_are_refused():
    window = "groupBy: key, window: {type: tumbling, size: 1m, grace: 0s, resultTime: end}, count: {store: n}"
    with pytest.raises(InvalidTopologyError, match="no interval would pass"):
        driver_for(
            f"[stream: {{topic: in}}, {window}, filter: value, suppress: {{interval: 1s, store: held}}]"
        )
