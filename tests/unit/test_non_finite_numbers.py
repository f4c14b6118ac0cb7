"""NaN and infinity give the same answer in any order, and never delete a key."""

import itertools
import math

import pytest

from headrace import HeadraceError
from tests.unit.embedded import driver_for
from tests.unit.test_queries import read

FIELDS = (
    "{" + ", ".join(f"{kind}: {kind}(float(value))" for kind in ("count", "sum", "avg", "min", "max")) + "}"
)
GROUPINGS = {
    "plain": "groupBy: key",
    "combined": "groupBy: key.lower()",
    "tumbling": "groupBy: key, window: {type: tumbling, size: 1m, grace: 1m}",
    "hopping": "groupBy: key, window: {type: hopping, size: 1m, advance: 30s, grace: 1m}",
    "sliding": "groupBy: key, window: {type: sliding, size: 1m, grace: 1m}",
    "session": "groupBy: key, window: {type: session, gap: 1s, grace: 1m}",
}


@pytest.mark.parametrize("grouping", GROUPINGS)
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["3", "nan", "1"], "3 4.0 2.0 1.0 3.0"),
        (["3", "inf", "1"], "3 inf inf 1.0 inf"),
        (["-inf", "inf", "nan"], "3 nan nan -inf inf"),
        (["nan", "nan", "nan"], "3 0 None None None"),
    ],
)
def test_fields_leave_nan_out_whatever_the_order(grouping, values, expected):
    steps = f"""[stream: {{topic: in}}, {GROUPINGS[grouping]}, aggregate: {{store: s, fields: {FIELDS}}},
        mapValues: "' '.join(map(str, value.values()))", to: {{topic: out}}]"""
    with driver_for(steps) as driver:
        for number, order in enumerate(itertools.permutations(values)):
            # The last joins two sessions.
            for value, timestamp in zip(order, (1000, 3000, 2000), strict=True):
                driver.pipe("in", f"k{number}", value, timestamp=timestamp)
                driver.commit()
        whole = [record.value for record in driver.read("out") if (record.value or "").startswith("3 ")]
        assert len(whole) >= 6
        assert set(whole) == {expected}


@pytest.mark.parametrize(("number", "name"), [("nan", "NaN"), ("inf", "Infinity"), ("-inf", "-Infinity")])
@pytest.mark.parametrize("table", ["", "toTable: {store: s},"])
def test_a_whole_value_that_json_cannot_hold_follows_on_error(number, name, table):
    steps = f"[stream: {{topic: in}}, mapValues: float(value), {table} to: {{topic: out}}]"
    with driver_for(steps, on_error="skip") as driver:
        driver.pipe_all("in", [("k", "1"), ("k", number)])
        assert (driver.read_table("out"), driver.counts("errors")) == ({"k": 1.0}, 1)
    with (
        driver_for(steps) as driver,
        pytest.raises(HeadraceError, match=f"JSON has no {name}.*math.isfinite"),
    ):
        driver.pipe("in", "k", number)
        driver.commit()


def test_other_serdes_write_it_and_inside_json_it_is_null():
    steps = """
      - stream: {topic: in}
      - mapValues: float(value)
      - to: {topic: text, value: string}
      - to: {topic: double, value: double}
      - select: {it: value}
      - to: {topic: out}
    """
    with driver_for(steps) as driver:
        driver.pipe("in", "k", "-inf")
        found = [driver.read_table(topic)["k"] for topic in ("text", "double", "out")]
        assert found == ["-Infinity", -math.inf, {"it": None}]


def test_a_query_shows_it_as_text():
    with driver_for("[stream: {topic: in}, mapValues: float(value), toTable: {store: s}]") as driver:
        driver.pipe("in", "k", "nan")
        driver.commit()
        assert [row["value"] for row in read(driver, "s")] == ["nan"]


def test_piping_nan_is_not_a_tombstone():
    with driver_for("[table: {topic: in, store: s}]") as driver, pytest.raises(ValueError, match="no NaN"):
        driver.pipe("in", "k", math.nan)


def test_pythons_nan_token_is_refused_with_a_way_to_read_it():
    record = b'{"a": NaN, "b": 2}'
    with (
        driver_for("[stream: {topic: in}, to: {topic: out}]") as driver,
        pytest.raises(HeadraceError, match=r"JSON has no NaN.*as string.*json\.loads"),
    ):
        driver.pipe("in", "k", record)
    steps = "[stream: {topic: in, value: string}, mapValues: json.loads(value), to: {topic: out}]"
    with driver_for(steps) as driver:
        driver.pipe("in", "k", record)
        assert driver.read_table("out") == {"k": {"a": None, "b": 2}}
