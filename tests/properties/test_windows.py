"""Windows give the batch answer, and in append mode give it once, as soon as the watermark allows."""

from collections import Counter

import pytest
from confluent_kafka import consistent, murmur2
from hypothesis import strategies as st

from tests.memory_disk import real_disks
from tests.properties import models
from tests.properties.inputs import DELAY, records
from tests.properties.runs import for_any_run, plain_key, table, unordered
from tests.properties.steps import GROUPINGS, OUT, WINDOWS, WITH_VALUES, fold, stream, windowed

folds = st.sampled_from(list(models.FOLDS))


def finals(driver):
    return unordered((plain_key(result.key), result.value) for result in driver.read("out"))


@pytest.mark.parametrize("by", GROUPINGS)
@pytest.mark.parametrize("kind", WINDOWS)
@for_any_run(records(order="late"), name=folds, mode=st.sampled_from(["update", "update", "complete"]))
def test_windows_that_never_close(kind, by, records, run, name, mode):
    with run.driver([stream(), WITH_VALUES, *windowed(WINDOWS[kind], by, name, mode), OUT]) as driver:
        run.pipe(driver, records)

        expected = models.folded_windows(records, WINDOWS[kind], by, name)
        assert table(driver.read_table("out")) == table(driver.store("folded")) == expected


@pytest.mark.parametrize("kind", WINDOWS)
@for_any_run(records(), name=folds, by=st.sampled_from(["group", "key"]))
def test_updates_under_a_watermark(kind, records, run, name, by):
    with run.driver([stream(watermark=True), WITH_VALUES, *windowed(WINDOWS[kind], by, name), OUT]) as driver:
        run.pipe(driver, records)

        assert table(driver.read_table("out")) == models.folded_windows(records, WINDOWS[kind], by, name)
        assert driver.counts("late") == 0


@pytest.mark.parametrize("kind", WINDOWS)
@for_any_run(records(), watermark=st.booleans())
def test_regrouped_windows_take_back_each_result_that_is_replaced(kind, records, run, watermark):
    regroup = [{"groupBy": "str(value)"}, fold("count", "histogram"), OUT]
    counts = models.folded_windows(records, WINDOWS[kind], "group", "count").values()
    steps = [stream(watermark=watermark), WITH_VALUES, *windowed(WINDOWS[kind], "group", "count"), *regroup]
    with run.driver(steps) as driver:
        run.pipe(driver, records)

        assert +Counter(driver.read_table("out")) == Counter(map(str, counts))


def check_final_results(window, by, records, run, name):
    steps = [stream(watermark=True), WITH_VALUES, *windowed(window, by, name, "append"), OUT]
    expected = models.folded_windows(records, window, by, name).items()
    now = max(record.timestamp for record in records)
    closed = [result for result in expected if models.closing_time(result[0][2], window) <= now - DELAY]
    with run.driver(steps) as driver:
        run.pipe(driver, records)

        driver.advance_event_time(now)
        assert finals(driver) == unordered(closed)
        driver.advance_event_time(now + 100)
        assert finals(driver) == unordered(result for result in expected if result not in closed)
        assert driver.counts("late") == 0
        assert driver.store("folded") == {}


@pytest.mark.parametrize("by", GROUPINGS)
@pytest.mark.parametrize("kind", WINDOWS)
@for_any_run(records(), name=folds)
def test_final_results(kind, by, records, run, name):
    check_final_results(WINDOWS[kind], by, records, run, name)


@for_any_run(records(), examples=8, kind=st.sampled_from(list(WINDOWS)), name=folds)
def test_final_results_on_rocksdb(records, run, kind, name):
    with real_disks():
        check_final_results(WINDOWS[kind], "group", records, run, name)


@pytest.mark.parametrize("kind", WINDOWS)
@for_any_run(records(), width=st.sampled_from([1, 4]))
def test_final_results_feed_a_second_window_across_three_repartitions(kind, records, run, width):
    wide = {"type": "tumbling", "size": 20}
    steps = [
        stream(watermark=True),
        WITH_VALUES,
        {"repartition": {"partitions": width}},
        *windowed(WINDOWS[kind], "group", "count", "append", store="first"),
        {"mapValues": "{'group': 'all', 'amount': value}"},
        *windowed(wide, "group", "sums", "append"),
        OUT,
    ]
    # A result is stamped like the last of its window's records.
    firsts = [
        max(members, key=lambda each: each.timestamp)._replace(value={"group": "all", "amount": len(members)})
        for members in models.windows(models.groups(records, "group"), WINDOWS[kind]).values()
    ]
    with run.driver(steps) as driver:
        run.pipe(driver, records)
        driver.advance_event_time(records[-1].timestamp + 100)

        assert finals(driver) == unordered(models.folded_windows(firsts, wide, "group", "sums").items())
        assert driver.counts("late") == 0


@pytest.mark.parametrize("mode", ["update", "append"])
@for_any_run(
    records(order="late"),
    kind=st.sampled_from(["tumbling", "hopping"]),
    watermark=st.booleans(),
    hashed=st.sampled_from([murmur2, consistent]),
)
def test_what_is_late_depends_only_on_the_records_own_partition(mode, records, run, kind, watermark, hashed):
    def partition_of(record):
        return hashed(record.key.encode(), run.partitions)

    records = [record for record in models.with_values(records) if record.key is not None]
    expected, late = {}, []
    for number, record in enumerate(records):
        before = [each.timestamp for each in records[:number] if partition_of(each) == partition_of(record)]
        spans = models.spans([record.timestamp], WINDOWS[kind])
        still_open = [(start, end) for start, end, _ in spans if end + DELAY > max(before, default=0)]
        for span in still_open:
            expected.setdefault((record.key, *span), []).append(record.value["id"])
        late += [] if still_open else [record.value["id"]]
    grace = {} if watermark else {"grace": f"{DELAY}ms"}
    steps = windowed(WINDOWS[kind], "key", "ids", mode, lateTopic="late", **grace)
    with run.driver([stream(watermark=watermark), *steps, OUT]) as driver:
        run.pipe(driver, records, partition_of)
        driver.close_windows()

        assert table(driver.read_table("out")) == expected
        assert sorted(record.value["id"] for record in driver.read("late")) == late
        assert driver.counts("late") == len(late)


@pytest.mark.parametrize("mode", ["update", "append"])
@for_any_run(records(order="late"), advance=st.sampled_from([3, 2, 1]), name=folds)
def test_count_windows(mode, records, run, advance, name):
    window = {"window": {"type": "count", "size": 3, "advance": advance}}
    windows = {
        (key, start, start + 3): members[start : start + 3]
        for key, members in models.groups(records, "key").items()
        for start in range(0, len(members), advance)
    }
    with run.driver([stream(), GROUPINGS["key"], window, fold(name, outputMode=mode), OUT]) as driver:
        run.pipe(driver, records)

        if mode == "append":
            full = {window: members for window, members in windows.items() if len(members) == 3}
            assert finals(driver) == unordered(models.folded(full, name).items())
            driver.close_windows()
        assert table(driver.read_table("out")) == models.folded(windows, name)


@pytest.mark.parametrize("kind", WINDOWS)
@for_any_run(records(), examples=10, by=st.sampled_from(list(GROUPINGS)), width=st.sampled_from([1, 3]))
def test_results_stamped_with_their_end_reach_a_short_window_in_time(kind, records, run, by, width):
    short = {"type": "tumbling", "size": 2}
    steps = [
        stream(watermark=True),
        WITH_VALUES,
        *windowed(WINDOWS[kind], by, "count", "append", store="first", resultTime="end"),
        {"map": {"key": "'all'", "value": "{'amount': value}"}},
        {"repartition": {"partitions": width}},
        *windowed(short, "key", "sums", "append"),
        OUT,
    ]
    last = -1 if kind in ("tumbling", "hopping") else 0
    firsts = [
        members[0]._replace(key="all", value={"amount": len(members)}, timestamp=end + last)
        for (_, _, end), members in models.windows(models.groups(records, by), WINDOWS[kind]).items()
    ]
    with run.driver(steps) as driver:
        run.pipe(driver, records)
        driver.advance_event_time(records[-1].timestamp + 100)

        assert finals(driver) == unordered(models.folded_windows(firsts, short, "key", "sums").items())
        assert driver.counts("late") == 0
