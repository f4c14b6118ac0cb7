"""Every stateful verb gives the brute-force answer though its store changes partitions halfway."""

import math

import pytest
from confluent_kafka import murmur2
from hypothesis import strategies as st

from tests.properties import (
    models,
    test_aggregations,
    test_bounded_tables,
    test_failed_records,
    test_joins,
    test_keyed_state,
    test_keys,
    test_ranks,
    test_suppress,
    test_upgrades,
    test_windows,
)
from tests.properties.inputs import DELAY, records
from tests.properties.resizing import resize, resizes_among_the_input
from tests.properties.runs import for_any_run, table
from tests.properties.steps import OUT, WINDOWS, stream, windowed

# Each is a property whose answer does not depend on the partitions, and its parameters.
IN_EVERY_RUN = [
    *((test_windows.test_final_results, {"kind": kind, "by": "group"}) for kind in WINDOWS),
    (test_joins.test_two_streams, {"kind": "outer", "watermark": True}),
    (test_joins.test_a_foreign_key, {"kind": "left", "right": "right"}),
    (test_keyed_state.test_event_time_timeouts_cut_sessions, {"by": "key"}),
    (test_keyed_state.test_duplicates_are_dropped_within_their_span_and_then_forgotten, {"within": 10}),
    (test_keyed_state.test_a_processors_range_scan_sees_the_cache_and_the_disk_as_one, {}),
    (test_ranks.test_a_table_whose_rows_change_and_leave, {"name": "top"}),
    (test_ranks.test_windows_that_close, {"kind": "session", "name": "distinct"}),
]
THE_OTHERS = [
    (test_aggregations.test_a_stream, {"name": "ids", "by": "key"}),
    (test_ranks.test_windows_that_close, {"kind": "sliding", "name": "distinct"}),
    (test_aggregations.test_a_regrouped_table, {"name": "sums"}),
    (test_aggregations.test_fields_that_are_combined_before_the_repartition, {}),
    *((test_windows.test_windows_that_never_close, {"kind": kind, "by": "key"}) for kind in WINDOWS),
    (test_windows.test_final_results_feed_a_second_window_across_three_repartitions, {"kind": "session"}),
    (test_windows.test_count_windows, {"mode": "append"}),
    (test_joins.test_two_streams, {"kind": "left", "watermark": False}),
    *((test_joins.test_two_streams_within_a_period, {"period": period}) for period in test_joins.PERIODS),
    (test_joins.test_an_outer_join_feeds_a_window_with_nothing_late, {}),
    (test_joins.test_a_stream_meets_the_row_of_its_own_time, {"kind": "left"}),
    (test_joins.test_two_tables, {"kind": "outer"}),
    (test_joins.test_a_foreign_key, {"kind": "inner", "right": "left"}),
    (test_keyed_state.test_each_processing_time_timeout_fires_once, {}),
    (test_failed_records.test_windows, {"kind": "sliding"}),
    (test_ranks.test_count_windows, {}),
    (test_suppress.test_the_steps_below_end_with_the_whole_table, {}),
    (test_suppress.test_no_update_is_late_for_a_window_below, {}),
    *(
        (test_upgrades.test_old_values_are_upgraded_wherever_they_are_read, {"name": name})
        for name in ("sliding", "rekeyed")
    ),
    (test_ranks.test_windows_that_close, {"kind": "hopping", "name": "top"}),
    *(
        (test_bounded_tables.test_a_group_starts_again_after_its_ttl, {"name": name, "by": "group"})
        for name in test_bounded_tables.AGGREGATES
    ),
    (
        test_bounded_tables.test_a_rekeyed_record_meets_the_table_and_then_its_copy,
        {"keeping": "both", "lookup": "processor"},
    ),
]
counts = st.sampled_from([1, 2, 3, 4, 6])


def cases(listed, *marks):
    return [
        pytest.param(test, given, marks=marks, id="-".join([test.__name__[5:], *map(str, given.values())]))
        for test, given in listed
    ]


@pytest.mark.parametrize(("test", "given"), [*cases(IN_EVERY_RUN), *cases(THE_OTHERS, pytest.mark.long)])
def test_a_property_holds_across_resizes(test, given):
    with resizes_among_the_input():
        test(**given)


@pytest.mark.long
@pytest.mark.parametrize(
    "test", [test_keys.test_a_count, test_keys.test_a_stream_and_a_table, test_keys.test_two_tables]
)
@pytest.mark.parametrize("field", test_keys.BY)
def test_keys_in_many_spellings_are_found_or_else_block_the_resize(test, field):
    with resizes_among_the_input(may_be_blocked=True):
        test(field=field)


def inherited(times, count):
    """Each new partition has the latest time of those that had any of its keys."""
    common = math.gcd(len(times), count)
    return [max(times[number % common :: common]) for number in range(count)]


@for_any_run(records(order="late"), examples=20, count=counts, mode=st.sampled_from(["update", "append"]))
def test_a_window_that_has_closed_never_reopens(records, run, count, mode):
    records = [record for record in models.with_values(records) if record.key is not None]
    halves = records[: len(records) // 2], records[len(records) // 2 :]
    times, expected, late = [0] * run.partitions, {}, []
    for half in halves:
        for record in half:
            partition = murmur2(record.key.encode(), len(times))
            spans = models.spans([record.timestamp], WINDOWS["hopping"])
            still_open = [(start, end) for start, end, _ in spans if end + DELAY > times[partition]]
            for span in still_open:
                expected.setdefault((record.key, *span), []).append(record.value["id"])
            late += [] if still_open else [record.value["id"]]
            times[partition] = max(times[partition], record.timestamp)
        times = inherited(times, count)
    steps = windowed(WINDOWS["hopping"], "key", "ids", mode, lateTopic="late", grace=f"{DELAY}ms")
    # The model takes the records of different senders in the order in which they were piped.
    with run.driver([stream(), *steps, OUT], shuffle=None) as driver:
        run.pipe(driver, halves[0])
        resize(driver, count)
        run.pipe(driver, halves[1])
        driver.close_windows()

        assert table(driver.read_table("out")) == expected
        assert sorted(record.value["id"] for record in driver.read("late")) == late


@for_any_run(records(order="late"), count=counts, keeping=st.sampled_from([*test_bounded_tables.KEEPING]))
def test_rows_expire_and_keep_their_versions_by_the_time_that_they_inherit(records, run, count, keeping):
    records, options = test_bounded_tables.keyed(records), test_bounded_tables.KEEPING[keeping]
    halves = records[: len(records) // 2], records[len(records) // 2 :]
    old, new = (test_bounded_tables.Partitions(each, **options) for each in (run.partitions, count))
    for record in halves[0]:
        old.put(record)
    for part in old.tables:
        for key in part.versions:
            new[key].versions[key] = part.versions[key]
            new[key].rows |= {key: part.rows[key]} if key in part.rows else {}
    for part, now in zip(new.tables, inherited([part.now for part in old.tables], count), strict=True):
        part.pass_time(now)
    for record in halves[1]:
        new.put(record)
    steps = [test_bounded_tables.table("left", keeping), *test_bounded_tables.EVERY_UPDATE]
    with run.driver(steps, shuffle=None) as driver:
        run.pipe(driver, halves[0])
        resize(driver, count)
        run.pipe(driver, halves[1])
        driver.commit()
        assert driver.store("left") == new.rows()
        driver.advance_event_time(test_bounded_tables.FAR)

        written = [(each.key, each.value, each.timestamp) for each in driver.read("out")]
        updates = [*(update for part in old.tables for update in part.updates), *new.updates_by_the_end()]
        assert test_bounded_tables.by_key(written) == test_bounded_tables.by_key(updates)
        assert len(test_bounded_tables.stored_rows(driver, "left")) == len(new.rows())
