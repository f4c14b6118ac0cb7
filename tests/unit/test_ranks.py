"""topN, countDistinct, minBy and maxBy: their rules, their cost, and how their rows go."""

import math
import random
from collections import Counter
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import Field, InvalidTopologyError, RecordFailedError, Topology
from headrace._compile.yaml.check import check_app
from headrace._serdes.values.digits import with_digits
from headrace._state.store import Store
from headrace._verbs.aggregation.sort_keys import rank_key, tie_break
from headrace._verbs.moving import row_homes
from headrace.model.manifest import parse_app
from headrace.testing import TestDriver
from tests.memory_disk import MemoryDisk, memory_disks
from tests.properties.runs import trying
from tests.samples import manifest
from tests.stored_rows import stored_rows
from tests.unit.embedded import driver_for, rows
from tests.unit.test_compatibility import grouped, plan, refusals, windowed
from tests.unit.test_long_work import Interrupted
from tests.unit.test_queries import read

STREAM = "stream: {topic: in}, groupBy: key"
TABLE = "table: {topic: in, store: t}, groupBy: '\"g\"'"
TOP = "topN: {store: s, by: value, limit: 3}"
DISTINCT = "aggregate: {store: s, fields: {n: countDistinct(value)}}"
EXTREMES = "aggregate: {store: s, fields: {low: min(value), high: 'maxBy(-value, value)'}}"
WINDOWS = {
    "tumbling": "window: {type: tumbling, size: 1h, grace: 0s}",
    "sliding": "window: {type: sliding, size: 1h, grace: 0s}",
    "session": "window: {type: session, gap: 1h, grace: 1d}",
    "count": "window: {type: count, size: 5000}",
}
HOUR = 3_600_000


@pytest.fixture(autouse=True)
def _in_memory():
    with memory_disks():
        yield


def app(*steps, **options):
    return driver_for(f"[{', '.join(steps)}, to: {{topic: out}}]", **options)


def result(values, *steps):
    with app(*steps) as driver:
        driver.pipe_all("in", [("g" if steps[0] == STREAM else str(n), v) for n, v in enumerate(values)])
        return driver.read_table("out").get("g")


numbers = st.integers() | st.integers(-9, 9) | st.decimals(allow_nan=False)


@trying(100)
@given(
    st.one_of(
        *(
            st.lists(kind, max_size=8)
            for kind in (
                numbers,
                st.floats(allow_nan=False),
                st.text("a\0é😀"),
                st.binary(),
                st.lists(numbers),
                st.datetimes(),
                st.dates(),
                st.times(),
                st.uuids(),
                st.tuples(st.text("ab"), st.booleans(), st.timedeltas(timedelta(-999), timedelta(999))),
            )
        )
    )
)
def test_ranks_sort_as_their_values_do(values):
    for descending in (False, True):
        assert sorted(values, key=lambda v: rank_key(v, descending)) == sorted(values, reverse=descending)


def test_a_rank_is_exact_whatever_its_type():
    rising = [
        -math.inf,
        -1.5,
        0.1,
        with_digits(b"0.10000000000000000001"),
        2.0**53,
        2**53 + 1,
        with_digits(b"1e400"),
        math.inf,
    ]
    keys = [rank_key(number, False) for number in rising]
    assert keys == sorted(set(keys))
    alike = [1, 1.0, Decimal("1.00"), with_digits(b"1.000"), True]
    assert len({rank_key(number, False) for number in alike}) == 1
    assert len({*map(tie_break, alike)}) == len(alike)
    noon = datetime(2024, 1, 1, 12, tzinfo=UTC)
    assert rank_key(noon, False) == rank_key(noon.astimezone(timezone(timedelta(hours=2))), False)
    assert rank_key(math.nan, False) is rank_key(None, False) is None
    assert tie_break({"a": {1, 9}, "b": date.max}) == tie_break({"b": date.max, "a": {9, 1}})


@pytest.mark.parametrize("source", [STREAM, TABLE])
def test_ties_do_not_depend_on_arrival(source):
    values = [{"n": 1, "text": "x" * 300 + letter} for letter in "abcde"] + [{"n": 1, "text": "a"}] * 2
    top = "topN: {store: s, by: value.n, limit: 4}"
    forwards = result(values, source, top)
    assert forwards == result(values[::-1], source, top)
    assert [value["text"][0] for value in forwards] == [*"aaxx"]


@pytest.mark.parametrize("source", [STREAM, TABLE])
def test_values_are_distinct_as_keys_are(source):
    long = "x" * 100
    same = [
        [7, 7.0, "7"],
        ["007"],
        [True, "true"],
        [1],
        [{"a": 1, "b": 2}, {"b": "2", "a": 1}],
        [long, long],
        [long + "y"],
    ]
    values = [{"x": x} for each in [*same, [None]] for x in each]
    assert result(values, source, DISTINCT.replace("value", "value.x")) == {"n": len(same)}


def test_only_a_missing_rank_leaves_a_record_out():
    values = [{"x": "unranked"}, {"x": None, "by": 1}, {"x": "high", "by": 2}]
    fields = (
        "aggregate: {store: s, fields: {low: 'minBy(value.x, value.by)', high: 'maxBy(value.x, value.by)'}}"
    )
    assert result(values, STREAM, fields) == {"low": None, "high": "high"}
    top = "topN: {store: s, by: value.by, limit: 3}"
    assert (result(values[:1], STREAM, top), result(values[:1], TABLE, top)) == ([], None)


@pytest.mark.parametrize(
    ("values", "message"), [([9, "10"], "cannot compare text with a number"), ([{"a": 1}], "cannot rank by")]
)
@pytest.mark.parametrize("source", [STREAM, TABLE])
def test_a_rank_with_no_order_fails_its_record(source, values, message):
    with pytest.raises(RecordFailedError, match=message):
        result(values, source, TOP)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ((TABLE, TOP.replace("value", "timestamp")), "by reads the timestamp"),
        ((TABLE, "aggregate: {store: s, fields: {x: 'maxBy(value, timestamp)'}}"), "x reads the timestamp"),
        ((TABLE, "aggregate: {store: s, fields: {x: last(value)}}"), "use minBy or maxBy"),
        ((STREAM, "aggregate: {store: s, fields: {x: maxBy(value)}}"), "minBy or maxBy around two"),
        (("stream: {topic: in}", TOP), "needs a groupBy"),
    ],
)
def test_refusals(steps, message):
    with pytest.raises(InvalidTopologyError, match=message):
        app(*steps)


@pytest.mark.parametrize("options", [{"limit": 0}, {"limit": 2.0}, {"limit": 1, "order": "desc"}])
def test_the_builder_checks_top_n(options):
    with pytest.raises(InvalidTopologyError, match=r"limit must be|is not an order"):
        Topology().stream("in").group_by_key().top_n(abs, store="s", **options)


def test_edits_that_would_misread_a_store_are_refused():
    day = "type: tumbling, size: 1d"
    for old, new, trait in [
        (grouped(TOP), grouped(TOP.replace("3", "4")), "limit: 4"),
        (grouped(TOP), grouped(TOP.replace("3", "3, order: ascending")), "order: ascending"),
        (windowed(day), windowed(f"{day}, timeZone: Asia/Kolkata"), "tumbling in Asia/Kolkata"),
        (windowed(f"{day}, offset: 1h"), windowed(day), "tumbling offset by 1h"),
    ]:
        (refusal,) = refusals(plan(old), plan(new))
        assert trait in refusal
    assert not refusals(
        plan(windowed(day)), plan(windowed(f"{day}, timeZone: UTC, offset: 0s, resultTime: end"))
    )


@pytest.mark.parametrize(
    ("source", "field", "is_refused"),
    [("stream", "countDistinct", True), ("table", "max", True), ("stream", "max", False)],
)
def test_a_field_that_keeps_values_cannot_come_or_go(source, field, is_refused):
    start = "stream: {topic: in}" if source == "stream" else "table: {topic: in, store: t}"
    steps = "[%s, groupBy: value, aggregate: {store: s, fields: {n: count()%s}}]"
    plans = [check_app(parse_app(manifest(steps % (start, more)))) for more in ("", f", x: {field}(value)")]
    for old, new in (plans, plans[::-1]):
        assert ["a store of its own" in refusal for refusal in refusals(old, new)] == [True] * is_refused


@pytest.mark.parametrize("window", [None, *WINDOWS.values()])
def test_a_skipped_record_is_not_remembered(window):
    fields = "aggregate: {store: s, fields: {n: countDistinct(value.x), check: sum(1 / value.y)}}"
    with app(STREAM, *filter(None, [window]), fields, on_error="skip") as driver:
        driver.pipe_all("in", [("g", {"x": x, "y": y}, 5) for x, y in [(1, 1), (2, 0), (3, 0), (2, 1)]])
        assert [row["n"] for row in driver.read_table("out").values()] == [2]
        assert driver.counts("errors") == 2


def test_functions_that_change_a_value_do_not_reach_the_stored_one():
    def spoil(values):
        return [value.pop("n") for value in values]

    topology = Topology()
    rows_by_group = topology.table("in", store="t").group_by(lambda _key, _value: "g")
    rows_by_group.top_n(lambda value: value["n"], limit=2, store="s").map_values(spoil).to("out")
    fields = {"n": Field.count_distinct(len), "least": Field.min_by(dict, lambda value: value["n"])}
    rows_by_group.aggregate(fields=fields, store="f")
    with TestDriver(topology, cache=False) as driver:
        driver.pipe_all("in", [("a", {"n": 1}), ("b", {"n": 2}), ("c", {"n": 3}), ("c", None)])
        assert driver.read_table("out") == {"g": [2, 1]}
        assert driver.store("f") == {"g": {"n": 1, "least": {"n": 1}}}


def test_queries_and_joins_see_only_the_groups():
    joined = f"{{name: top, {TOP}}}, stream: {{topic: asks}}, join: {{with: top, value: right}}"
    with app(TABLE, joined) as driver:
        driver.pipe_all("in", [(str(n), n, 1) for n in range(9)])
        driver.commit()
        driver.pipe("asks", "g", "?", 2)
        assert rows(driver.read("out")) == [("g", [8, 7, 6])]
        assert [(row["key"], row["value"]) for row in read(driver, "s")] == [("g", [8, 7, 6])]


@pytest.mark.parametrize("steps", [(TABLE, TOP), *((STREAM, each, DISTINCT) for each in WINDOWS.values())])
def test_every_row_can_follow_its_key_to_another_partition(steps):
    with app(*steps) as driver:
        driver.pipe_all(
            "in",
            [("g" if steps[0] == STREAM else str(n), n % 5, n * HOUR * 2 // 3 ** (n % 2)) for n in range(12)],
        )
        home = row_homes(driver._plan, "s")
        assert {home(row_key) for row_key in stored_rows(driver, "s").keys() - {b"N"}} == {b"g"}


@pytest.mark.parametrize("seed", range(4))
def test_sessions_that_merge_in_any_order_count_each_value_once(seed):
    chance = random.Random(seed)
    records = [("g", chance.randrange(12), chance.randrange(1500)) for _ in range(250)]
    sessions = []
    for _, value, time in sorted(records, key=lambda record: record[2]):
        if not sessions or time - sessions[-1][1] > 10:
            sessions.append([time, time, set()])
        sessions[-1][1] = time
        sessions[-1][2].add(value)
    with app(STREAM, "window: {type: session, gap: 10ms, grace: 1h}", DISTINCT) as driver:
        driver.pipe_all("in", records)
        found = {(key.start, key.end): row["n"] for key, row in driver.read_table("out").items()}
        assert found == {(start, end): len(values) for start, end, values in sessions}
        driver.close_windows()
        assert stored_rows(driver, "s") == {}


@pytest.mark.parametrize("kind", WINDOWS)
def test_a_closed_windows_values_go_in_pieces_that_survive_crashes(kind, monkeypatch):
    window = WINDOWS[kind].replace("5000", "1001")
    with app(STREAM, window, DISTINCT.replace("s,", "s, outputMode: append,")) as driver:
        driver.pipe_all("in", [("g", n, 5) for n in range(1000)])
        assert len(stored_rows(driver, "s")) > 1000
        cut = Interrupted(driver, monkeypatch)
        cut.do(driver.pipe, "in", "g", 0, 100 * HOUR)
        assert [row.value for row in driver.read("out")] == [{"n": 1000}]
        assert len(stored_rows(driver, "s")) <= 6
        assert cut.kills >= 2


@pytest.fixture
def touched(monkeypatch):
    """Counts the rows that stores look at, deleted ones too, and the bytes that they write."""
    counts = Counter()

    def counting(owner, method, measure, name):
        original = getattr(owner, method)

        def counted(*arguments, **options):
            returned = original(*arguments, **options)
            counts[name] += measure(returned)
            return returned

        monkeypatch.setattr(owner, method, counted)

    counting(Store, "get", lambda _: 1, "rows")
    counting(Store, "_dirty_page", len, "rows")
    counting(MemoryDisk, "page", len, "rows")
    counting(Store, "changes", lambda found: sum(len(key) + len(row or b"") for key, row in found), "bytes")
    return counts


def changes_of_rows(size):
    """A leader that keeps rising, new leaders that come and go, and the best rows leaving in turn."""
    rising = [("leader", 10**6 + n) for n in range(30)]
    passing = [record for n in range(30) for record in [("guest", 10**7 + n), ("guest", None)]]
    return rising + passing + [(str(size - 1 - n), None) for n in range(30)]


@pytest.mark.parametrize(
    "steps",
    [(TABLE, TOP), (TABLE, EXTREMES), (TABLE, DISTINCT), (STREAM, TOP), (STREAM, DISTINCT)]
    + [(STREAM, window, DISTINCT) for window in WINDOWS.values()],
)
def test_a_record_costs_the_same_in_a_group_ten_times_as_large(steps, touched):
    def cost(size):
        of_table = steps[0] == TABLE
        with app(*steps) as driver:
            driver.pipe_all("in", [(str(n) if of_table else "g", 1000 + n, 5) for n in range(size)])
            driver.commit()
            touched.clear()
            later = changes_of_rows(size) if of_table else [("g", 1000 + size - 30 + n) for n in range(60)]
            for number, (key, value) in enumerate(later):
                driver.pipe("in", key, value, 5)
                if number % 10 == 9:
                    driver.commit()
            return touched.copy()

    small, large = cost(100), cost(1000)
    assert 0 < large["rows"] <= small["rows"] * 1.1
    assert 0 < large["bytes"] <= small["bytes"] * 1.1


def test_merging_sessions_reads_none_of_their_values(touched):
    with app(STREAM, WINDOWS["session"], DISTINCT) as driver:
        driver.pipe_all("in", [("g", n + side * 100, side * 2 * HOUR) for side in (0, 1) for n in range(300)])
        driver.commit()
        touched.clear()
        driver.pipe("in", "g", 0, HOUR)
        assert [*driver.read_table("out").values()] == [{"n": 400}]
        assert touched["rows"] < 30


def test_a_late_record_that_a_later_sliding_window_holds_is_counted_once():
    with app(STREAM, "window: {type: sliding, size: 10ms, grace: 0s}", DISTINCT) as driver:
        driver.pipe_all("in", [("other", 0, 11), ("g", "x", 9), ("g", "y", 17), ("g", "x", 12)])
        assert driver.counts("late") == 1
        assert ("g", 7, 17, {"n": 2}) in rows(driver.read("out"))


def test_a_field_that_yaml_cut_at_its_comma_gets_a_hint():
    with pytest.raises(InvalidTopologyError, match="ends it at a comma, unless you put it in quotes"):
        app(STREAM, "aggregate: {store: s, fields: {best: maxBy(value.x, value.y)}}")
