import pytest

from tests.unit.embedded import driver_for, pairs, rows, run_records


def windowed(window, aggregation="count: {store: s}", source=""):
    return f"""
        - stream: {{topic: in, {source}}}
        - groupBy: key
        - window: {{{window}}}
        - {aggregation}
        - to: {{topic: out}}
    """


FINAL = "count: {store: s, outputMode: append}"


def updates(topology, times, values=None):
    with driver_for(topology, cache=False) as driver:
        driver.pipe_all("in", zip("k" * len(times), values or times, times, strict=True))
        return [row[1:] for row in rows(driver.read("out"))]


def test_tumbling_windows_exclude_their_end_and_close_after_grace():
    topology = windowed("type: tumbling, size: 10ms, grace: 5ms")
    assert updates(topology, [9, 10, 14, 0, 15, 1]) == [
        (0, 10, 1),
        (10, 20, 1),
        (10, 20, 2),
        (0, 10, 2),
        (10, 20, 3),
    ]


def test_a_record_joins_each_hopping_window_that_is_still_open():
    topology = windowed("type: hopping, size: 10ms, advance: 5ms, grace: 0s")
    assert updates(topology, [3, 12, 7]) == [(0, 10, 1), (5, 15, 1), (10, 20, 1), (5, 15, 2)]


def test_with_no_grace_and_no_watermark_a_window_stays_open():
    assert updates(windowed("type: tumbling, size: 10ms"), [1, 10**12, 2])[-1] == (0, 10, 2)


def test_a_record_merges_the_sessions_on_either_side():
    aggregate = "aggregate: {store: s, init: [], add: 'acc + [value]', merge: acc + other}"
    assert updates(windowed("type: session, gap: 5ms", aggregate), [0, 10, 5]) == [
        (0, 0, [0]),
        (10, 10, [10]),
        (0, 0, None),
        (10, 10, None),
        (0, 10, [0, 10, 5]),
    ]


def test_sliding_windows_end_at_each_record_and_start_just_after_it():
    assert updates(windowed("type: sliding, size: 10ms, grace: 1s"), [20, 25, 30]) == [
        (10, 20, 1),
        (21, 31, 1),
        (15, 25, 2),
        (21, 31, 2),
        (26, 36, 1),
        (20, 30, 3),
    ]


def test_count_windows_close_when_full():
    total = "reduce: {store: s, add: acc + value, outputMode: append}"
    assert updates(windowed("type: count, size: 2", total), [1, 2, 3, 4, 5]) == [(0, 2, 3), (2, 4, 7)]
    assert updates(windowed("type: count, size: 3, advance: 1", total), [1, 2, 3, 4]) == [
        (0, 3, 6),
        (1, 4, 9),
    ]


@pytest.mark.parametrize(
    ("window", "bounds"),
    [
        ("type: tumbling, size: 1s, grace: 1h", (0, 1000)),
        ("type: sliding, size: 1s, grace: 1h", (0, 1000)),
        ("type: session, gap: 1s, grace: 1h", (7, 7)),
        ("type: count, size: 5", (0, 5)),
    ],
)
def test_the_end_of_a_file_closes_every_window_unless_told_not_to(window, bounds):
    topology, records = windowed(window, FINAL), [("k", 1, 7)]
    assert pairs(run_records(topology, records)) == [({"key": "k", "start": bounds[0], "end": bounds[1]}, 1)]
    assert run_records(topology, records, "--keep-open") == []


@pytest.mark.parametrize(
    "window", ["type: tumbling, size: 1s", "type: sliding, size: 1s", "type: session, gap: 1s"]
)
def test_late_records_are_counted_and_go_to_their_topic_and_closed_windows_leave_the_store(window):
    with driver_for(windowed(f"{window}, grace: 0s, lateTopic: late", FINAL)) as driver:
        driver.pipe_all("in", [("k", "first", 1000), ("other", "ahead", 9000), ("k", "behind", 1001)])
        assert [row[3] for row in rows(driver.read("out"))] == [1]
        assert [(r.key, r.value, r.timestamp) for r in driver.read("late")] == [("k", "behind", 1001)]
        assert driver.counts("late") == 1
        assert [window.key for window in driver.store("s")] == ["other"]


def test_fields_skip_nulls_and_take_first_and_last_by_event_time():
    kinds = ("count", "sum", "min", "max", "avg", "first", "last")
    fields = ", ".join(f"{kind}: {kind}(value.x)" for kind in kinds)
    topology = windowed(
        "type: session, gap: 5ms", f"aggregate: {{store: s, fields: {{rows: count(), {fields}}}}}"
    )
    result = updates(topology, [10, 0, 5, 6], [{"x": 4}, {"x": 7}, {"x": 1}, {}])[-1]
    assert result == (
        0,
        10,
        {"rows": 4, "count": 3, "sum": 12, "min": 1, "max": 7, "avg": 4, "first": 7, "last": 4},
    )


def test_later_steps_see_the_window_and_the_inner_key():
    topology = windowed("type: tumbling, size: 10ms").replace(
        "- to:", "- select: {at: window.end, who: key}\n        - to:"
    )
    assert updates(topology, [3]) == [(0, 10, {"at": 10, "who": "k"})]


def test_complete_mode_writes_the_whole_result_at_each_commit_that_changed_it():
    topology = (
        "[stream: {topic: in}, groupBy: key, count: {store: s, outputMode: complete}, to: {topic: out}]"
    )
    with driver_for(topology, partitions=4) as driver:
        driver.pipe_all("in", [(key, 1) for key in "abc"])
        assert rows(driver.read("out")) == [("a", 1), ("b", 1), ("c", 1)]
        assert driver.read("out") == []
        driver.pipe("in", "b", 1)
        assert rows(driver.read("out")) == [("a", 1), ("b", 2), ("c", 1)]


def test_a_window_whose_result_fails_is_dead_lettered_and_the_others_are_written():
    topology = windowed("type: tumbling, size: 10ms, grace: 0s", FINAL)
    with driver_for(
        topology.replace("- to:", "- mapValues: 6 // (value - 1)\n        - to:"), dead_letter_topic="dead"
    ) as driver:
        driver.pipe_all("in", [("a", 1, 1), ("b", 1, 1), ("b", 1, 2), ("c", 1, 10)])
        assert rows(driver.read("out")) == [("b", 0, 10, 6)]
        assert rows(driver.read("dead")) == [(b'{"key":"a","start":0,"end":10}', b"1")]


def test_a_late_record_still_starts_the_sliding_window_just_after_it():
    topology = """
        - stream: {topic: in}
        - groupBy: key
        - window: {type: sliding, size: 10ms, grace: 0ms}
        - count: {store: s}
        - to: {topic: out}
    """
    with driver_for(topology) as driver:
        driver.pipe_all("in", [("k", 1, 25), ("other", 1, 30), ("k", 1, 18), ("k", 1, 19)])
        assert rows(driver.read("out")) == [("k", 15, 25, 1), ("other", 20, 30, 1), ("k", 20, 30, 1)]
        assert driver.counts("late") == 2


def test_a_window_that_is_deleted_and_begun_again_within_a_commit_still_closes():
    fold = "reduce: {add: None if value == 0 else acc + value, store: s, outputMode: append}"
    with driver_for(windowed("type: tumbling, size: 10ms, grace: 5ms", fold)) as driver:
        driver.pipe_all("in", [("a", 1, 3), ("b", 1, 11), ("b", 0, 16), ("b", 7, 17), ("c", 1, 40)])

        assert [(it.key.key, it.value) for it in driver.read("out")] == [("a", 1), ("b", 7)]
