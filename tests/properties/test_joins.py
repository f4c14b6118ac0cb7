"""Joins give the batch answer, whichever side is ahead."""

from collections import Counter
from unittest import mock

import pytest
from hypothesis import strategies as st

from headrace._engine.reshaped_rows import ReshapedRows
from headrace._verbs.joins import periods
from tests.properties import models
from tests.properties.inputs import BOTH, DELAY, records
from tests.properties.runs import for_any_run, plain_key, stamped_output, unordered
from tests.properties.steps import (
    GROUPINGS,
    OUT,
    fold,
    join,
    source_table,
    stream,
)

REKEY = {"selectKey": "value.group"}


def stream_join(kind, before, after, rekeyed, watermark):
    right = [stream("right", watermark) | {"name": "source"}, REKEY | {"name": "right"}]
    step = join(kind, store="joined", before=f"{before}ms", after=f"{after}ms")
    right = right if "right" in rekeyed else [stream("right", watermark)]
    return [*right, stream("left", watermark), *[REKEY] * ("left" in rekeyed), step]


def stream_pairs(records, kind, before, after, rekeyed):
    left, right = (models.side(records, topic, topic in rekeyed) for topic in BOTH)
    return models.joined_streams(left, right, kind, before, after)


spans = st.sampled_from([(5, 5), (11, 2), (0, 10), (0, 0)])
rekeyings = st.sampled_from([(), ("left",), ("right",), BOTH])


@pytest.mark.parametrize("watermark", [True, False])
@pytest.mark.parametrize("kind", ["inner", "left", "outer"])
@for_any_run(records(BOTH), span=spans, rekeyed=rekeyings)
def test_two_streams(kind, watermark, records, run, span, rekeyed):
    with run.driver([*stream_join(kind, *span, rekeyed, watermark), OUT]) as driver:
        run.pipe(driver, records)
        if watermark:
            driver.advance_event_time(records[-1].timestamp + 100)
            assert driver.store("joined") == {}
        else:
            driver.close_windows()

        assert stamped_output(driver) == models.as_written(stream_pairs(records, kind, *span, rekeyed))
        assert driver.counts("late") == 0


@for_any_run(records(BOTH), span=spans, rekeyed=rekeyings)
def test_an_outer_join_feeds_a_window_with_nothing_late(records, run, span, rekeyed):
    window = [{"groupBy": "'all'"}, {"window": {"type": "tumbling", "size": "10ms"}}]
    steps = [*stream_join("outer", *span, rekeyed, True), *window, fold("count", outputMode="append"), OUT]
    times = [time for *_, time in models.as_written(stream_pairs(records, "outer", *span, rekeyed))]
    expected = Counter(("all", time // 10 * 10, time // 10 * 10 + 10) for time in times)
    with run.driver(steps) as driver:
        run.pipe(driver, records)
        driver.advance_event_time(records[-1].timestamp + 100)

        assert unordered((plain_key(row.key), row.value) for row in driver.read("out")) == unordered(
            expected.items()
        )


@pytest.mark.parametrize("kind", ["inner", "left"])
@for_any_run(records(BOTH, order="strict"), filtered=st.booleans())
def test_a_stream_meets_the_row_of_its_own_time(kind, records, run, filtered):
    view = {"name": "right", "filter": "value.amount != 1" if filtered else "True"}
    pairs = []
    for record in models.side(records, "left"):
        row = models.rows(records[: record.value["id"]], "right").get(record.key)
        pairs.append((record, None if row and filtered and row.value["amount"] == 1 else row))
    with run.driver([source_table("right") | {"name": "all"}, view, stream(), join(kind), OUT]) as driver:
        run.pipe(driver, records)

        assert stamped_output(driver) == models.as_written(
            pair for pair in pairs if pair[1] or kind == "left"
        )


@pytest.mark.parametrize("verb", ["table", "globalTable"])
@for_any_run(records(BOTH), kind=st.sampled_from(["inner", "left"]))
def test_a_stream_looks_up_a_field_in_a_table_that_is_loaded(verb, records, run, kind):
    steps = [REKEY, join(kind)] if verb == "table" else [join(kind, foreignKey="value.group")]
    rows = models.rows(records, "right")
    pairs = [(record, rows.get(record.key)) for record in models.side(records, "left", rekeyed=True)]
    with run.driver([source_table("right", verb), stream(), *steps, OUT]) as driver:
        run.pipe(driver, [record for record in records if record.topic == "right"])
        driver.commit()
        run.pipe(driver, [record for record in records if record.topic == "left"])

        expected = [models.pair(*pair) for pair in pairs if pair[1] or kind == "left"]
        assert unordered(result.value for result in driver.read("out")) == unordered(expected)


def check_table_join(step, rows, records, run, sources=None):
    """The join's rows, and a regrouping that goes wrong if an update carries the wrong old value."""
    regrouped = [{"from": "joined", "groupBy": "str(value[1])"}, fold("count"), {"to": {"topic": "counts"}}]
    sources = sources or [source_table("right"), source_table()]
    with run.driver([*sources, step | {"name": "joined"}, OUT, *regrouped]) as driver:
        run.pipe(driver, records)

        assert driver.read_table("out") == driver.store("joined") == models.as_table(rows)
        counts = {key: count for key, count in driver.read_table("counts").items() if count}
        assert counts == Counter(str(right) for _, right in models.as_table(rows).values())


@pytest.mark.parametrize("kind", ["inner", "left", "outer"])
@for_any_run(records(BOTH, order="late"))
def test_two_tables(kind, records, run):
    rows = models.joined_rows(models.rows(records), models.rows(records, "right"), kind)
    check_table_join(join(kind, store="joined"), rows, records, run)


@for_any_run(records(BOTH, order="late"), kind=st.sampled_from(["inner", "left", "outer"]))
def test_a_table_and_an_aggregate_behind_a_repartition(records, run, kind):
    newest = {
        key: members[-1] for key, members in models.groups(models.side(records, "right"), "group").items()
    }
    right = [
        stream("right") | {"name": "source"},
        GROUPINGS["group"],
        fold("reduce", "new") | {"name": "right"},
    ]
    rows = models.joined_rows(models.rows(records), newest, kind)
    check_table_join(join(kind, store="joined"), rows, records, run, [*right, source_table()])


@pytest.mark.parametrize("right", ["right", "left"], ids=["another table", "itself"])
@pytest.mark.parametrize("kind", ["inner", "left"])
@for_any_run(records(BOTH, order="late"))
def test_a_foreign_key(kind, right, records, run):
    left, others = models.rows(records), models.rows(records, right)
    named = {key: others[row.value["group"]] for key, row in left.items() if row.value["group"] in others}
    step = join(kind, store="joined", foreignKey="value.group", **{"with": right})
    sources = [source_table("right"), {"to": {"topic": "copy"}}, source_table()]
    check_table_join(step, models.joined_rows(left, named, kind), records, run, sources)


@pytest.mark.parametrize("foreign_key", [False, True])
@for_any_run(records(BOTH), kind=st.sampled_from(["inner", "left"]), eager=st.sampled_from([*BOTH, None]))
def test_filtered_tables_of_which_one_may_hold_back_no_update(foreign_key, records, run, kind, eager):
    sources = []
    for topic in ("right", "left"):
        sources += [
            source_table(topic) | {"name": f"all-{topic}"},
            {"name": topic, "filter": "value.amount != 1"},
        ]
        if topic == eager:
            sources += [{"toStream": {}}, {"filter": "True"}, {"to": {"topic": "updates"}}]
    left, right = (
        {k: row for k, row in models.rows(records, topic).items() if row.value["amount"] != 1}
        for topic in BOTH
    )
    if foreign_key:
        right = {key: right[row.value["group"]] for key, row in left.items() if row.value["group"] in right}
    step = join(kind, store="joined", **({"foreignKey": "value.group"} if foreign_key else {}))
    check_table_join(step | {"from": "left"}, models.joined_rows(left, right, kind), records, run, sources)


def until_of(record):
    """As UNTIL has it. Some periods are empty, some are over before their record, and some are long."""
    amount = record.value["amount"] or 0
    return max(0, record.timestamp + amount * abs(amount) * 2)


UNTIL = "max(0, timestamp + (value.amount or 0) * abs(value.amount or 0) * 2)"
PERIODS = {
    "until": ({"until": UNTIL}, lambda left, right: left.timestamp <= right.timestamp <= until_of(left)),
    "until and before": (
        {"until": UNTIL, "before": "9ms"},
        lambda left, right: left.timestamp - 9 <= right.timestamp <= until_of(left),
    ),
    "window": (
        {"window": {"type": "tumbling", "size": "10ms"}},
        lambda left, right: left.timestamp // 10 == right.timestamp // 10,
    ),
}


def period_join(kind, period, rekeyed, watermark, **options):
    steps = stream_join(kind, 0, 0, rekeyed, watermark)[:-1]
    return [*steps, join(kind, store="joined", **PERIODS[period][0], **options)]


def period_results(records, kind, period, rekeyed=()):
    left, right = (models.side(records, topic, topic in rekeyed) for topic in BOTH)
    pairs = [
        (one, other)
        for one in left
        for other in right
        if one.key is not None and one.key == other.key and PERIODS[period][1](one, other)
    ]
    for one in left if kind != "inner" else ():
        if all(one is not pair[0] for pair in pairs):
            waits = period != "window" and one.key is not None
            pairs.append((one._replace(timestamp=max(one.timestamp, until_of(one))) if waits else one, None))
    if kind == "outer":
        pairs += [(None, other) for other in right if all(other is not pair[1] for pair in pairs)]
    return models.as_written(pairs)


kinds = st.sampled_from(["outer", "left", "inner"])


@pytest.mark.parametrize("period", PERIODS)
@for_any_run(
    records(BOTH),
    kind=kinds,
    rekeyed=rekeyings,
    watermark=st.sampled_from([True, True, False]),
    at_once=st.sampled_from([1, 2, 256]),
)
def test_two_streams_within_a_period(period, records, run, kind, rekeyed, watermark, at_once):
    steps = [*period_join(kind, period, rekeyed, watermark), OUT]
    with mock.patch.object(periods, "_ROWS_AT_ONCE", at_once), run.driver(steps) as driver:
        run.pipe(driver, records)
        if watermark:
            driver.advance_event_time(records[-1].timestamp + 200)
            assert driver.store("joined") == {}
        else:
            driver.close_windows()

        assert stamped_output(driver) == period_results(records, kind, period, rekeyed)
        assert driver.counts("late") == 0


@for_any_run(records(BOTH, order="late"), kind=kinds, period=st.sampled_from([*PERIODS]))
def test_a_period_joins_exactly_the_records_that_are_on_time(records, run, kind, period):
    steps = [*period_join(kind, period, (), True, grace="2ms", lateTopic="late"), OUT]
    with run.driver(steps) as driver:
        run.pipe(driver, records)
        driver.advance_event_time(records[-1].timestamp + 200)

        late = {record.value["id"] for record in driver.read("late")}
        on_time = [record for record in models.with_values(records) if record.value["id"] not in late]
        assert stamped_output(driver) == period_results(on_time, kind, period)
        for number in late:
            assert records[number].timestamp + DELAY + 2 < max(each.timestamp for each in records[:number])


@for_any_run(records(BOTH), period=st.sampled_from([*PERIODS]), rekeyed=rekeyings)
def test_a_period_feeds_a_window_with_nothing_late(records, run, period, rekeyed):
    window = [{"groupBy": "'all'"}, {"window": {"type": "tumbling", "size": "3ms"}}]
    steps = [*period_join("outer", period, rekeyed, True), *window, fold("count", outputMode="append"), OUT]
    expected = Counter(time // 3 * 3 for *_, time in period_results(records, "outer", period, rekeyed))
    with run.driver(steps) as driver:
        run.pipe(driver, records)
        driver.advance_event_time(records[-1].timestamp + 200)

        assert unordered((row.key.start, row.value) for row in driver.read("out")) == unordered(
            expected.items()
        )


@pytest.mark.parametrize("rekeyed", [False, True])
@for_any_run(records(("right",), order="late"), batch=st.sampled_from([1, 7, 60]))
def test_a_reshaped_global_table_holds_the_reshaped_rows(rekeyed, records, run, batch):
    """The driver loads a record at a time, and Kafka many, so their records are also handed over in lists."""
    steps = [{"filter": "value.amount != 1"}, *[REKEY] * rekeyed, {"mapValues": "value.id"}]
    source = source_table("right", "globalTable") | {"name": "all"}
    load, waiting = ReshapedRows.of, []

    def in_lists(self, given):
        waiting.extend(given)
        is_due = next(left) == 1 or len(waiting) == batch
        return load(self, [waiting.pop(0) for _ in waiting[:]]) if is_due else []

    left = iter(range(len(records), 0, -1))
    with (
        mock.patch.object(ReshapedRows, "of", in_lists),
        run.driver([source, *steps, stream(), OUT]) as driver,
    ):
        run.pipe(driver, records)

        rows = sorted(models.rows(records, "right").values(), key=lambda row: (row.timestamp, row.key))
        kept = [(row.value["group"] if rekeyed else row.key, row.value) for row in rows]
        expected = {key: value["id"] for key, value in kept if key is not None and value["amount"] != 1}
        assert driver.store("right") == expected
