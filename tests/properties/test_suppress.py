"""suppress sends what a buffer in memory would, and the steps below end up with the whole table."""

from collections import Counter

from hypothesis import strategies as st

from tests.properties import models
from tests.properties.inputs import BOTH, records
from tests.properties.runs import for_any_run, unordered
from tests.properties.steps import GROUPINGS, OUT, WITH_VALUES, fold, join, source_table, stream

intervals = st.sampled_from([7, 1, 30])


def suppress(interval, **fields):
    return {"suppress": {"interval": f"{interval}ms", "store": "held"}, **fields}


def sent_after_each(records, interval):
    """For each record, the updates that have been sent by then. Any record of the table moves time."""
    held, sent, now = {}, [], 0
    for record in records:
        if record.topic == "left":
            now = max(now, record.timestamp)
            if record.key is not None:
                held[record.key] = (held.get(record.key, (record.timestamp,))[0], record)
        for key in sorted(held, key=lambda key: (held[key][0], key)):
            if held[key][0] + interval <= now:
                sent = [*sent, held.pop(key)[1]]
        yield sent


@for_any_run(records(order="late"), interval=intervals)
def test_each_key_sends_its_latest_update_once_in_an_interval(records, run, interval):
    *_, sent = sent_after_each(records, interval)
    with run.driver([source_table(), suppress(interval), OUT], partitions=1) as driver:
        run.pipe(driver, records)

        assert [(row.key, row.value, row.timestamp) for row in driver.read("out")] == [
            row[1:] for row in sent
        ]


@for_any_run(records(BOTH, order="strict"), interval=intervals)
def test_a_stream_meets_the_row_that_was_last_sent(records, run, interval):
    expected = [
        [record.value["id"], row.value["id"] if (row := models.rows(sent).get(record.key)) else None]
        for record, sent in zip(records, sent_after_each(records, interval), strict=True)
        if record.topic == "right" and record.value
    ]
    steps = [
        source_table(),
        suppress(interval, name="calm"),
        stream("right"),
        join("left", **{"with": "calm"}),
    ]
    with run.driver([*steps, OUT], partitions=1) as driver:
        run.pipe(driver, records)

        assert [row.value for row in driver.read("out")] == expected


@for_any_run(records(BOTH, order="late"), interval=intervals, foreign_key=st.booleans())
def test_the_steps_below_end_with_the_whole_table(records, run, interval, foreign_key):
    rows, others = models.rows(records), models.rows(records, "right")
    if foreign_key:
        others = {
            key: others[row.value["group"]] for key, row in rows.items() if row.value["group"] in others
        }
    steps = [
        source_table("right") | {"name": "all"},
        {"suppress": {"interval": "4ms", "store": "held-right"}, "name": "right"},
        source_table(),
        suppress(interval, name="calm"),
        join("left", store="joined", **({"foreignKey": "value.group"} if foreign_key else {})),
        OUT,
        {"from": "calm", "groupBy": "value.group"},
        fold("count"),
        {"to": {"topic": "counts"}},
    ]
    with run.driver(steps) as driver:
        run.pipe(driver, records)
        driver.close_windows()

        assert driver.store("held") == {}
        assert driver.read_table("out") == models.as_table(models.joined_rows(rows, others, "left"))
        groups = Counter(row.value["group"] for row in rows.values() if row.value["group"])
        assert {key: count for key, count in driver.read_table("counts").items() if count} == groups


@for_any_run(records(), interval=intervals, by=st.sampled_from([*GROUPINGS]))
def test_no_update_is_late_for_a_window_below(records, run, interval, by):
    window = [{"groupBy": "'all'"}, {"window": {"type": "tumbling", "size": "2ms"}}]
    steps = [
        stream(watermark=True),
        WITH_VALUES,
        {"selectKey": GROUPINGS[by]["groupBy"]} if by == "group" else {"filter": "True"},
        {"toTable": {"store": "rows"}},
        suppress(interval, name="calm"),
        {"to": {"topic": "sent"}},
        {"from": "calm", "toStream": {}},
        *window,
        fold("count", outputMode="append"),
        OUT,
    ]
    with run.driver(steps) as driver:
        run.pipe(driver, records)
        driver.advance_event_time(records[-1].timestamp + 100)

        sent = Counter(row.timestamp // 2 * 2 for row in driver.read("sent"))
        assert unordered((row.key.start, row.value) for row in driver.read("out")) == unordered(sent.items())
        assert (driver.counts("late"), driver.store("held")) == (0, {})
