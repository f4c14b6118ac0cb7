from datetime import datetime
from unittest import mock

import pytest

from headrace import Topology
from headrace._errors import InvalidTopologyError, RecordFailedError
from headrace._state.store import Store
from headrace.testing import TestDriver
from tests.unit.embedded import driver_for, rows


def joined(left, right, options, value="[left, right]"):
    def source(verb, topic):
        return f"{verb}: {{topic: {topic}{'' if verb == 'stream' else f', store: {topic}'}}}"

    return f"""
        - {{name: other, {source(right, "right")}}}
        - {source(left, "left")}
        - join: {{with: other, value: "{value}", {options}}}
        - to: {{topic: out}}
    """


def output(topology, records, **options):
    with driver_for(topology, cache=False, **options) as driver:
        for record in records:
            driver.pipe(*record)
        return [value for _, value in rows(driver.read("out"))]


def test_a_stream_join_includes_both_ends_of_its_span():
    topology = joined("stream", "stream", "store: j, before: 2ms, after: 5ms, grace: 1s")
    rights = [("right", "k", time, time) for time in (7, 8, 15, 16)]
    assert output(topology, [*rights[:2], ("left", "k", "L", 10), *rights[2:]]) == [["L", 8], ["L", 15]]


def test_a_null_side_comes_only_once_the_window_has_closed():
    topology = joined("stream", "stream", "type: outer, store: j, before: 5ms, after: 5ms, grace: 2ms")
    records = [
        ("left", "a", "A", 10),
        ("right", "b", "B", 11),
        ("left", "c", "C", 12),
        ("right", "c", "c", 17),
    ]
    assert output(topology, records) == [["C", "c"]]
    assert output(topology, [*records, ("left", "z", "Z", 30)]) == [["C", "c"], ["A", None], [None, "B"]]


def test_a_watermarked_stream_join_turns_late_records_away_and_empties_its_store():
    topology = joined("stream", "stream", "store: j, after: 5ms, lateTopic: late")
    topology = topology.replace("topic: left", "topic: left, watermark: {delay: 0s}")
    with driver_for(topology) as driver:
        driver.pipe_all("left", [("k", "A", 10), ("k", "B", 100), ("k", "C", 11)])
        driver.advance_event_time(1000)
        assert (rows(driver.read("late")), driver.store("j")) == ([("k", "C")], {})


@pytest.mark.parametrize("table", ["table", "globalTable"])
def test_a_stream_meets_the_row_as_it_is_then(table):
    records = [
        ("left", "k", 1),
        ("right", "k", "a"),
        ("left", "k", 2),
        ("right", "k", None),
        ("left", "k", 3),
    ]
    assert output(joined("stream", table, "type: inner"), records) == [[2, "a"]]
    assert output(joined("stream", table, "type: left"), records) == [[1, None], [2, "a"], [3, None]]


def test_a_number_finds_the_row_whose_key_is_its_text():
    records = [("right", str(n), f"row {n}") for n in range(9)] + [("left", "k", {"id": n}) for n in range(9)]
    expected = [f"row {n}" for n in range(9)]
    rekeyed = joined("stream", "table", "", "right").replace(
        "- join", "- selectKey: value.id\n        - join"
    )
    assert output(rekeyed, records, partitions=4) == expected
    assert (
        output(joined("stream", "globalTable", "foreignKey: value.id", "right"), records, partitions=4)
        == expected
    )
    assert (
        output(joined("table", "table", "store: j, foreignKey: left.id", "right"), records, partitions=4)
        == expected
    )


def test_a_joiner_cannot_change_the_table():
    topology = joined("stream", "table", "", "right.append(left) or right")
    assert output(topology, [("right", "k", []), ("left", "k", 1), ("left", "k", 2)]) == [[1], [2]]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("inner", [["A", "b"], None]),
        ("left", [["A", None], ["A", "b"], None]),
        ("outer", [["A", None], ["A", "b"], [None, "b"], None]),
    ],
)
def test_table_joins(kind, expected):
    records = [("left", "k", "A"), ("right", "k", "b"), ("left", "k", None), ("right", "k", None)]
    assert output(joined("table", "table", f"store: j, type: {kind}"), records) == expected


def test_a_foreign_key_join_follows_changes_on_both_sides():
    topology = joined("table", "table", "store: j, foreignKey: value")
    records = [
        ("left", "order", "x"),
        ("right", "x", 1),
        ("right", "y", 2),
        ("left", "order", "y"),
        ("right", "x", 3),
        ("right", "y", None),
    ]
    assert output(topology, records, partitions=3) == [["x", 1], ["y", 2], None]


def test_a_regrouped_table_takes_the_old_value_out():
    topology = """
        - table: {topic: in, store: staff}
        - groupBy: value.team
        - aggregate: {store: teams, fields: {size: count(), pay: avg(value.pay)}}
        - to: {topic: out}
    """
    changes = [{"team": "a", "pay": 1}, {"team": "a", "pay": 3}, {"team": "b", "pay": 3}]
    assert output(topology, [("in", "ada", change) for change in changes]) == [
        {"size": 1, "pay": 1},
        {"size": 1, "pay": 3},
        {"size": 0, "pay": None},
        {"size": 1, "pay": 3},
    ]


@pytest.mark.parametrize(
    ("left", "right", "options", "message"),
    [
        ("stream", "stream", "after: 1s", "needs a store"),
        ("stream", "stream", "store: j", "needs before or after"),
        ("stream", "stream", "store: j, until: value, after: 1s", "with until takes no after"),
        ("stream", "stream", "store: j, until: value, window: {type: tumbling, size: 1s}", "takes no until"),
        ("stream", "stream", "store: j, window: {type: tumbling, size: 0s}", "must be more than 0"),
        ("table", "table", "store: j, until: value", "takes no until"),
        ("stream", "table", "type: outer", "is inner or left, not outer"),
        ("stream", "table", "before: 1s", "takes no before"),
        ("stream", "table", "foreignKey: value", "put selectKey before the join"),
        ("table", "stream", "store: j", "put toStream before the join"),
        ("globalTable", "table", "store: j", "can only be the `with` of a join"),
    ],
)
def test_options_that_do_not_fit_the_join_are_refused(left, right, options, message):
    with pytest.raises(InvalidTopologyError, match=rf"step 3 \(join\): .*{message}"):
        driver_for(joined(left, right, options))


WINDOW = "window: {type: tumbling, size: 10ms}"


def test_until_includes_both_ends_and_reads_a_time_as_a_source_does():
    topology = joined("stream", "stream", "store: j, until: left.end, before: 2ms, grace: 1s", "right")
    rights = [("right", "k", time, time) for time in (7, 8, 15, 16)]
    for end in (15, "1970-01-01T00:00:00.015Z"):
        assert output(topology, [*rights[:2], ("left", "k", {"end": end}, 10), *rights[2:]]) == [8, 15]


def test_a_left_record_with_no_match_is_written_and_stamped_at_its_until():
    topology = joined("stream", "stream", "type: left, store: j, until: value, grace: 0s")
    with driver_for(topology) as driver:
        driver.pipe_all("left", [("long", 500, 10), ("short", 20, 11), ("other", 600, 20)])
        assert driver.read("out") == []
        driver.pipe("right", "long", "bid", 21)
        results = [(result.value, result.timestamp) for result in driver.read("out")]
        assert results == [([500, "bid"], 21), ([20, None], 20)]
        assert driver.store("j").keys() == {
            ("left", "long", 10),
            ("left", "other", 20),
            ("right", "long", 21),
        }


@pytest.mark.parametrize("until", [None, "soon", -1])
def test_an_until_that_is_no_time_fails_its_record(until):
    with pytest.raises(RecordFailedError, match=r"(?s)step 3 \(join\).*until gave no time"):
        output(joined("stream", "stream", "store: j, until: value.end"), [("left", "k", {"end": until})])


def test_an_until_in_seconds_fails_its_record():
    with pytest.raises(RecordFailedError, match="looks like seconds"):
        output(
            joined("stream", "stream", "store: j, until: value"), [("left", "k", 1700000060, 1700000000000)]
        )


@pytest.mark.parametrize(
    ("bound", "stamps"),
    [("after: 5ms", [17, 17, 18, 14]), ("until: value", [30, 30, 40, 14]), (WINDOW, [19, 19, 19, 19])],
)
def test_results_can_be_stamped_with_the_end_of_their_period(bound, stamps):
    topology = joined("stream", "stream", f"type: outer, store: j, {bound}, resultTime: end")
    with driver_for(topology) as driver:
        driver.pipe("right", "a", 1, 13)
        driver.pipe_all("left", [("a", 30, 12), ("b", 40, 13)])
        driver.pipe_all("right", [("a", 2, 14), ("c", 3, 14)])
        driver.close_windows()
        assert [result.timestamp for result in sorted(driver.read("out"), key=lambda r: r.key)] == stamps


def test_a_window_join_follows_local_days_across_a_change_of_the_clocks():
    window = "window: {type: tumbling, size: 1d, timeZone: Europe/Berlin, offset: 1h}"
    topology = joined(
        "stream", "stream", f"store: j, {window}, grace: 0s", "[right, window.end - window.start]"
    )
    start, day = int(datetime.fromisoformat("2024-10-27T01:00+02:00").timestamp() * 1000), 25 * 3_600_000
    rights = [("right", "k", time, start + time) for time in (-1, 0, day - 1, day)]
    assert output(topology, [rights[0], ("left", "k", 0, start), *rights[1:]]) == [[0, day], [day - 1, day]]


def test_a_window_join_sees_its_window_and_turns_away_records_of_closed_ones():
    topology = joined(
        "stream", "stream", f"store: j, {WINDOW}, grace: 0s", "[key, window.start, left, right]"
    )
    times = [("left", 19), ("right", 10), ("right", 20), ("right", 19), ("left", 29)]
    with driver_for(topology) as driver:
        for side, time in times:
            driver.pipe(side, "k", time, time)
        assert rows(driver.read("out")) == [("k", ["k", 10, 19, 10]), ("k", ["k", 20, 29, 20])]
        assert driver.counts("late") == 1


@pytest.mark.parametrize(
    "bound", [{"until": lambda end: end}, {"window": {"type": "tumbling", "size": "1s"}}]
)
def test_a_stream_meets_itself_once_in_python_however_many_the_matches(bound):
    topology = Topology()
    events = topology.stream("in")
    events.join(events, lambda left, right: 1, store="j", grace="0s", **bound).to("out")
    with TestDriver(topology) as driver:
        driver.pipe_all("in", [("k", 999, 5)] * 270)
        assert len(driver.read("out")) == 270 * 270


@pytest.mark.parametrize("bound", ["until: timestamp + 4", WINDOW])
def test_among_many_matches_a_failure_that_is_skipped_loses_only_its_own(bound):
    topology = joined("stream", "stream", f"type: left, store: j, {bound}", "1 // (right - 280)")
    with driver_for(topology, dead_letter_topic="dead") as driver:
        driver.pipe_all("right", [("k", number, 5) for number in range(300)])
        driver.pipe("left", "k", "L", 5)
        driver.crash()
        driver.close_windows()
        assert (len(driver.read("out")), len(driver.read("dead"))) == (299, 1)


@pytest.mark.parametrize("bound", ["until: value", WINDOW])
def test_a_record_reads_few_rows_that_it_does_not_match(bound):
    """All lefts have one key and come first, so most are over or far ahead. One outlasts them all."""

    def rows_read(lefts):
        with driver_for(joined("stream", "stream", f"store: j, {bound}, grace: 1h")) as driver:
            driver.pipe_all("left", [("k", 10**9, 0)] + [("k", n * 10 + 9, n * 10) for n in range(lefts)])
            read, scan = [], Store.scan
            with mock.patch.object(Store, "scan", lambda *given: (read.append(0) or r for r in scan(*given))):
                driver.pipe("right", "k", "bid", lefts * 5 + 3)
            assert len(driver.read("out")) == (1 if bound == WINDOW else 2)
            return len(read)

    assert rows_read(1000) == rows_read(100) < 10
