"""Aggregating before a repartition sends less, and changes no result."""

import math

import pytest

from headrace._serdes.stored.envelope import Combined
from headrace._verbs.aggregation import combiner
from tests.unit.embedded import driver_for

FIELDS = "{records: count(), total: sum(value), least: min(value), most: max(value)}"


def topology(aggregation, below="to: {topic: out}"):
    return f"[stream: {{topic: in}}, groupBy: key.upper(), {aggregation}, {below}]"


def results(steps, values, **options):
    with driver_for(steps, **options) as driver:
        driver.pipe_all("in", [("a", value, time) for time, value in enumerate(values)])
        return [(record.key, record.value, record.timestamp) for record in driver.read("out")]


def test_a_key_crosses_once_in_each_commit(crossing):
    steps = topology(f"aggregate: {{store: s, fields: {FIELDS}}}")
    expected = {"records": 3, "total": 12, "least": 2, "most": 7}
    assert results(steps, [3, 7, None, 2]) == [("A", expected, 3)]
    assert crossing == [None, Combined("s", "A", expected, 3)]


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("sum(value)", [1, 2, 1e16, 1.0, -1e16, 5]),
        ("min(float(value))", ["3", None, "nan", "1"]),
        ("max(value)", ["b", "c", "a"]),
    ],
)
def test_what_depends_on_order_keeps_it(field, values):
    steps, found = topology(f"aggregate: {{store: s, fields: {{it: '{field}'}}}}"), []
    for optimize in (True, False):
        with driver_for(steps, optimize=optimize) as driver:
            for value in values:
                driver.commit() if value is None else driver.pipe("in", "a", value)
            found.append(driver.read_table("out")["A"]["it"])
    assert found[0] == found[1]
    assert not (isinstance(found[0], float) and math.isnan(found[0]))


@pytest.mark.parametrize(
    ("steps", "options"),
    [
        (topology("count: {store: s}"), {"optimize": False}),
        (topology("count: {store: s}"), {"on_error": "skip"}),
        (topology("count: {store: s}", "toStream: {}, filter: value > 0, to: {topic: out}"), {}),
        (topology("window: {type: tumbling, size: 1s, grace: 0s}, count: {store: s}"), {}),
        (topology("aggregate: {store: s, fields: {it: last(value)}}"), {}),
        (topology("aggregate: {store: s, fields: {it: max(key)}}"), {}),
        (topology("reduce: {store: s, add: acc - value}"), {}),
    ],
)
def test_records_cross_one_by_one_where_a_result_could_tell(crossing, steps, options):
    results(steps, [3, 7], **options)
    assert crossing == [3, 7]


def test_top_values_and_averages_are_combined(crossing):
    values = [3, 7, 0.1, 7, 1e16, 5, -1e16]
    for step in ("topN: {store: s, by: value, limit: 3}", "aggregate: {store: s, fields: {it: avg(value)}}"):
        crossing.clear()
        combined = results(topology(step), values)
        assert len(crossing) == 1
        assert combined == results(topology(step), values, optimize=False)


def test_it_stands_aside_while_keys_do_not_repeat(crossing, monkeypatch):
    monkeypatch.setattr(combiner, "_GROUPS_TO_JUDGE", 3)
    with driver_for(topology("count: {store: s}")) as driver:
        driver.pipe_all("in", [(key, 1, 0) for key in "abc"])
        driver.commit()
        crossing.clear()
        driver.pipe_all("in", [("a", 1, 0)] * 35)
        assert driver.read_table("out") == {"A": 36, "B": 1, "C": 1}
    assert crossing == [*[1] * 30, Combined("s", "A", 5, 0)]
