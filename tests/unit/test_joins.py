import pytest

from headrace._errors import InvalidTopologyError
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
