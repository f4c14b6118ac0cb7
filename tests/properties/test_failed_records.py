"""Under skip or a dead-letter topic, a run equals one that never had the records that failed."""

import json

import pytest
from hypothesis import strategies as st

from tests.properties import models
from tests.properties.inputs import BOTH, records
from tests.properties.runs import for_any_run, plain_key, stamped_output, table, unordered
from tests.properties.steps import (
    GROUPINGS,
    OUT,
    WINDOWS,
    WITH_VALUES,
    fold,
    join,
    source_table,
    stream,
    windowed,
)

# The last branch, so that all the others have done their work by the time that it raises.
TRAP = [
    {"from": "left", "filter": "value is None or value.amount != 2 or 1 / 0"},
    {"to": {"topic": "passed"}},
]
policies = st.sampled_from([{"on_error": "skip"}, {"on_error": "skip", "dead_letter_topic": "dead"}])


def fails(record):
    return record.topic == "left" and record.value is not None and record.value["amount"] == 2


def good(records):
    return [record for record in records if not fails(record)]


def check_failures(driver, policy, failed):
    assert driver.counts("errors") == len(failed)
    if "dead_letter_topic" in policy:
        letters = [json.loads(letter.value)["id"] for letter in driver.read("dead")]
        assert sorted(letters) == sorted(record.value["id"] for record in failed)


@pytest.mark.parametrize("by", GROUPINGS)
@for_any_run(records(), policy=policies, name=st.sampled_from(list(models.FOLDS)))
def test_an_aggregation(by, records, run, policy, name):
    with run.driver([stream(), GROUPINGS[by], fold(name), OUT, *TRAP], **policy) as driver:
        run.pipe(driver, records)

        expected = models.folded(models.groups(good(records), by), name)
        assert driver.read_table("out") == driver.store("folded") == expected
        assert len(driver.read("passed")) == len(good(records))
        check_failures(driver, policy, list(filter(fails, records)))


@pytest.mark.parametrize("by", GROUPINGS)
@for_any_run(records(), policy=policies)
def test_a_value_that_a_sum_cannot_take(by, records, run, policy):
    fields = {"rows": "count()", "sum": "sum('text' if value.amount == 2 else value.amount)"}
    step = {"aggregate": {"store": "folded", "fields": fields}}
    sums = models.folded(models.groups(good(records), by), "sums")
    with run.driver([stream(), GROUPINGS[by], step, OUT], **policy) as driver:
        run.pipe(driver, records)

        assert driver.read_table("out") == {key: {name: sums[key][name] for name in fields} for key in sums}
        grouped = [record for members in models.groups(records, by).values() for record in members]
        check_failures(driver, policy, list(filter(fails, grouped)))


@for_any_run(records(), policy=policies)
def test_a_step_below_an_aggregation_takes_back_the_record_that_caused_the_update(records, run, policy):
    below = [{"toStream": {}}, {"mapValues": "value if value.amount != 2 else 1 / 0"}, OUT]
    with run.driver([stream(), GROUPINGS["key"], fold("reduce"), *below], **policy) as driver:
        run.pipe(driver, records)

        expected = models.folded(models.groups(good(records), "key"), "reduce")
        assert driver.read_table("out") == driver.store("folded") == expected
        check_failures(driver, policy, [each for each in records if fails(each) and each.key is not None])


@for_any_run(records(), policy=policies)
def test_a_result_that_the_sink_cannot_write_takes_back_its_record(records, run, policy):
    step = {"aggregate": {"store": "folded", "init": 0, "add": "'text' if value.amount == 2 else value.id"}}
    sink = {"to": {"topic": "out", "value": "long"}}
    newest = {key: members[-1].value["id"] for key, members in models.groups(good(records), "key").items()}
    with run.driver([stream(), GROUPINGS["key"], step, sink], **policy) as driver:
        run.pipe(driver, records)

        assert driver.read_table("out") == driver.store("folded") == newest
        check_failures(driver, policy, [each for each in records if fails(each) and each.key is not None])


@pytest.mark.parametrize("kind", WINDOWS)
@for_any_run(records(), policy=policies, mode=st.sampled_from(["update", "append"]))
def test_windows(kind, records, run, policy, mode):
    steps = [stream(watermark=True), WITH_VALUES, *windowed(WINDOWS[kind], "key", "ids", mode), OUT, *TRAP]
    # A record that fails must not move time either.
    ahead = [each._replace(timestamp=each.timestamp + 50 * fails(each)) for each in records]
    with run.driver(steps, **policy) as driver:
        run.pipe(driver, ahead)
        driver.close_windows()

        assert table(driver.read_table("out")) == models.folded_windows(
            good(records), WINDOWS[kind], "key", "ids"
        )
        if mode == "append":
            keys = [plain_key(result.key) for result in driver.read("out")]
            assert len(keys) == len(set(keys))
        check_failures(driver, policy, list(filter(fails, records)))


@pytest.mark.parametrize("watermark", [True, False])
@for_any_run(records(BOTH), policy=policies)
def test_a_stream_join(watermark, records, run, policy):
    step = join("outer", store="joined", before="5ms", after="5ms")
    pairs = models.joined_streams(*(models.side(good(records), topic) for topic in BOTH), "outer", 5, 5)
    steps = [stream("right", watermark), stream("left", watermark), step, OUT, *TRAP]
    with run.driver(steps, **policy) as driver:
        run.pipe(driver, records)
        driver.close_windows()

        assert stamped_output(driver) == models.as_written(pairs)
        check_failures(driver, policy, list(filter(fails, records)))


@pytest.mark.parametrize("foreign_key", [False, True])
@for_any_run(records(BOTH), policy=policies)
def test_a_table_join(foreign_key, records, run, policy):
    step = join("left", store="joined", **({"foreignKey": "value.group"} if foreign_key else {}))
    left, right = (models.rows(good(records), topic) for topic in BOTH)
    rows = {key: (row, right.get(row.value["group"] if foreign_key else key)) for key, row in left.items()}
    with run.driver([source_table("right"), source_table(), step, OUT, *TRAP], **policy) as driver:
        run.pipe(driver, records)

        assert driver.read_table("out") == models.as_table(rows)
        assert driver.store("left") == {key: row.value for key, row in left.items()}
        check_failures(driver, policy, [each for each in records if fails(each) and each.key is not None])


@for_any_run(records(), policy=policies)
def test_a_record_that_fails_below_deduplication_has_no_duplicates(records, run, policy):
    trap = {"filter": TRAP[0]["filter"]}
    records = [record for record in records if record.key is not None]
    firsts = {record.key: record.value for record in reversed(good(records))}
    with run.driver([stream(), {"dropDuplicates": {"store": "seen"}}, trap, OUT], **policy) as driver:
        run.pipe(driver, records)

        assert unordered((each.key, each.value) for each in driver.read("out")) == unordered(firsts.items())


@for_any_run(records(), policy=policies)
def test_records_that_cannot_be_decoded(records, run, policy):
    given = [each._replace(value=b"{broken") if fails(each) else each for each in records]
    with run.driver([stream(), GROUPINGS["group"], fold("sums"), OUT], **policy) as driver:
        run.pipe(driver, given)

        assert driver.read_table("out") == models.folded(models.groups(good(records), "group"), "sums")
        assert driver.counts("errors") == len(records) - len(good(records))
