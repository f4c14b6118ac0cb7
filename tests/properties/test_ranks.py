"""Ranked and distinct values give the batch answer, and leave no row behind."""

import pytest
from hypothesis import strategies as st

from tests.properties import models
from tests.properties.inputs import records
from tests.properties.runs import for_any_run, table
from tests.properties.steps import GROUPINGS, OUT, WINDOWS, WITH_VALUES, source_table, stream
from tests.stored_rows import stored_rows

_RANKING_FIELDS = {
    "min": "min(value.amount)",
    "max": "max(value.amount)",
    "minBy": "minBy(value.id, value.amount)",
    "maxBy": "maxBy(value.id, value.amount)",
}
_DISTINCT_FIELDS = {"amounts": "countDistinct(value.amount)", "ids": "countDistinct(value.id % 5)"}
_STEPS = {
    "top": ("topN", {"by": "value.amount", "limit": 3}),
    "bottom": ("topN", {"by": "value.amount", "limit": 2, "order": "ascending"}),
    "extremes": ("aggregate", {"fields": _RANKING_FIELDS}),
    "distinct": ("aggregate", {"fields": _RANKING_FIELDS | _DISTINCT_FIELDS}),
}
names = st.sampled_from(list(_STEPS))
modes = st.sampled_from(["update", "append"])


def step(name, mode="update"):
    verb, options = _STEPS[name]
    return {verb: {"store": "folded", "outputMode": mode, **options}}


def answer(name, members):
    values = [member.value for member in members]
    ranked = [value for value in values if value["amount"] is not None]
    if name in ("top", "bottom"):
        sign, limit = (-1, 3) if name == "top" else (1, 2)
        return sorted(
            ranked, key=lambda v: (sign * v["amount"], v["group"] is not None, v["group"], v["id"])
        )[:limit]
    amounts = {value["amount"] for value in ranked}
    fields = {"min": min(amounts, default=None), "max": max(amounts, default=None)}
    for kind in ("min", "max"):
        fields[f"{kind}By"] = min((v["id"] for v in ranked if v["amount"] == fields[kind]), default=None)
    counts = {"amounts": len(amounts), "ids": len({value["id"] % 5 for value in values})}
    return fields | counts if name == "distinct" else fields


def answers(name, groups):
    return {key: answer(name, members) for key, members in groups.items()}


def window_step(kind, **options):
    return {"window": {k: f"{v}ms" if type(v) is int else v for k, v in WINDOWS[kind].items()} | options}


@pytest.mark.parametrize("name", _STEPS)
@for_any_run(records(order="late"), examples=7, by=st.sampled_from(list(GROUPINGS)))
def test_a_stream(name, records, run, by):
    with run.driver([stream(), GROUPINGS[by], step(name), OUT]) as driver:
        run.pipe(driver, records)

        assert driver.read_table("out") == driver.store("folded") == answers(name, models.groups(records, by))


@pytest.mark.parametrize("name", ["top", "bottom", "distinct"])
@for_any_run(records(order="late"), examples=7, rows=st.sampled_from([3, 12]), alike=st.booleans())
def test_a_table_whose_rows_change_and_leave(name, records, run, rows, alike):
    # More keys, so that groups outgrow their lists. With ids alike, different rows have equal values.
    records = [
        each._replace(key=f"k{n * 7 % rows}", value=each.value and each.value | ({"id": 0} if alike else {}))
        for n, each in enumerate(records)
    ]
    expected = answers(name, models.groups(models.rows(records).values(), "group"))
    empty = answer(name, [])
    with run.driver([source_table(), GROUPINGS["group"], step(name), OUT]) as driver:
        run.pipe(driver, records)

        found = driver.read_table("out")
        assert found == driver.store("folded")
        assert {k: v for k, v in found.items() if v != empty} == {
            k: v for k, v in expected.items() if v != empty
        }
        for key in models.rows(records):
            driver.pipe("left", key, None, records[-1].timestamp)
        left = driver.read_table("out")
        assert left == (dict.fromkeys(left, empty) if name == "distinct" else {})
        assert len(stored_rows(driver, "folded")) == len(left)


@pytest.mark.parametrize("kind", WINDOWS)
@for_any_run(records(order="late"), examples=7, name=st.sampled_from(["distinct", "distinct", "top"]))
def test_windows_that_never_close(kind, records, run, name):
    expected = answers(name, models.windows(models.groups(records, "group"), WINDOWS[kind]))
    with run.driver(
        [stream(), WITH_VALUES, GROUPINGS["group"], window_step(kind), step(name), OUT]
    ) as driver:
        run.pipe(driver, records)

        assert table(driver.read_table("out")) == table(driver.store("folded")) == expected


@pytest.mark.parametrize("name", ["distinct", "top"])
@pytest.mark.parametrize("kind", WINDOWS)
@for_any_run(records(), examples=7, mode=modes, by=st.sampled_from(list(GROUPINGS)))
def test_windows_that_close(kind, name, records, run, mode, by):
    steps = [stream(watermark=True), WITH_VALUES, GROUPINGS[by], window_step(kind), step(name, mode), OUT]
    expected = answers(name, models.windows(models.groups(records, by), WINDOWS[kind]))
    with run.driver(steps) as driver:
        run.pipe(driver, records)
        driver.advance_event_time(records[-1].timestamp + 100)

        assert table(driver.read_table("out")) == expected
        assert stored_rows(driver, "folded").keys() <= {b"N"}


@for_any_run(records(order="late"), examples=7, name=names, mode=modes, advance=st.sampled_from([5, 2]))
def test_count_windows(records, run, name, mode, advance):
    window = {"window": {"type": "count", "size": 5, "advance": advance}}
    groups = models.groups(records, "key")
    windows = {
        (key, start, start + 5): members[start : start + 5]
        for key, members in groups.items()
        for start in range(0, len(members), advance)
    }
    with run.driver([stream(), GROUPINGS["key"], window, step(name, mode), OUT]) as driver:
        run.pipe(driver, records)
        driver.close_windows()

        assert table(driver.read_table("out")) == answers(name, windows)
        assert len(stored_rows(driver, "folded")) == len(groups)


@pytest.mark.parametrize("kind", WINDOWS)
@for_any_run(records(order="late"), examples=7, grace=st.sampled_from(["0ms", "8ms", "20ms"]))
def test_late_records_meet_a_distinct_count_as_they_meet_a_set(kind, records, run, grace):
    merge = {"merge": "acc | other"} if kind == "session" else {}
    steps = [
        stream(),
        WITH_VALUES,
        GROUPINGS["key"],
        window_step(kind, grace=grace) | {"name": "windows"},
        {"aggregate": {"store": "folded", "fields": {"n": "countDistinct(value.id % 3)"}}},
        OUT,
        {
            "from": "windows",
            "aggregate": {"store": "s", "init": "set()", "add": "acc | {value.id % 3}"} | merge,
        },
        {"select": {"n": "len(value)"}},
        {"to": {"topic": "sets"}},
    ]
    with run.driver(steps) as driver:
        run.pipe(driver, records)
        driver.close_windows()

        assert driver.read_table("out") == driver.read_table("sets")
        assert stored_rows(driver, "folded").keys() <= {b"N"}
