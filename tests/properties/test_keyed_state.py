"""dropDuplicates, group state and processors' stores lose and repeat nothing."""

import pytest

from tests.properties import models
from tests.properties.inputs import records
from tests.properties.runs import for_any_run, unordered
from tests.properties.steps import GROUPINGS, OUT, WITH_VALUES, stream

CODE = """
import headrace

def number(key, values, state):
    state.update(state.get(0) + len(values))
    return state.get()

def sessions(key, values, state):
    times = sorted([*state.get([]), *(state.timestamp for _ in values)])
    while state.has_timed_out and times:
        length = next((n for n in range(1, len(times)) if times[n] - times[n - 1] > 5), len(times))
        if times[length - 1] + 5 >= state.watermark:
            break
        yield [times[0], times[length - 1], length]
        times = times[length:]
    if times:
        state.update(times)
        state.set_timeout_timestamp(max(times[0] + 5, state.watermark or 0))
    else:
        state.remove()

def count_until_quiet(key, values, state):
    if state.has_timed_out:
        count = state.get()
        state.remove()
        return count
    state.update(state.get(0) + 1)
    state.set_timeout_duration("1s")

class Ranker(headrace.Processor):
    def process(self, record):
        if record.key is not None and record.value is not None:
            store = self.context.store("seen")
            store.put(record.key, record.timestamp, store.get(record.key, record.timestamp, 0) + 1)
            earlier = sum(count for _, count in store.range(record.key, None, record.timestamp))
            self.context.forward(record.key, [record.value["id"], earlier])
"""


def written(driver):
    return unordered((result.key, result.value) for result in driver.read("out"))


@for_any_run(records(order="late"))
def test_one_record_of_each_identity_is_kept_whatever_its_partition(records, run):
    def identity(value):
        return value["group"], value["amount"]

    step = {"dropDuplicates": {"by": "[value.group, value.amount]", "store": "seen"}}
    given = [(record.key, record.value, record.timestamp) for record in models.with_values(records)]
    with run.driver([stream(), WITH_VALUES, step, OUT]) as driver:
        run.pipe(driver, records)

        kept = [(result.key, result.value, result.timestamp) for result in driver.read("out")]
        assert all(record in given for record in kept)
        identities = {identity(value) for _, value, _ in given}
        assert unordered(identity(value) for _, value, _ in kept) == unordered(identities)
        assert driver.counts("duplicates") == len(given) - len(kept)


@pytest.mark.parametrize("within", [0, 2, 10])
@for_any_run(records())
def test_duplicates_are_dropped_within_their_span_and_then_forgotten(within, records, run):
    # A key's records share a partition, so they keep their order.
    records = [record for record in records if record.key is not None]
    kept = []
    for record in records:
        if all(each.key != record.key or abs(each.timestamp - record.timestamp) > within for each in kept):
            kept.append(record)
    step = {"dropDuplicates": {"store": "seen", "within": f"{within}ms"}}
    with run.driver([stream(watermark=True), step, OUT]) as driver:
        run.pipe(driver, records)
        driver.advance_event_time(2**41)

        assert written(driver) == unordered((record.key, record.value) for record in kept)
        assert driver.store("seen") == {}


@pytest.mark.parametrize("by", GROUPINGS)
@for_any_run(records(order="late"))
def test_group_state_numbers_each_groups_records(by, records, run):
    step = {"mapGroupsWithState": {"function": "number", "store": "state"}}
    counts = models.folded(models.groups(records, by), "count")
    with run.driver([stream(), WITH_VALUES, GROUPINGS[by], step, OUT], CODE) as driver:
        run.pipe(driver, records)

        assert written(driver) == unordered((key, n + 1) for key in counts for n in range(counts[key]))
        assert driver.store("state") == counts


@pytest.mark.parametrize("by", GROUPINGS)
@for_any_run(records())
def test_event_time_timeouts_cut_sessions(by, records, run):
    step = {"flatMapGroupsWithState": {"function": "sessions", "store": "state", "timeout": "eventTime"}}
    sessions = models.windows(models.groups(records, by), {"type": "session", "gap": 5})
    with run.driver([stream(watermark=True), WITH_VALUES, GROUPINGS[by], step, OUT], CODE) as driver:
        run.pipe(driver, records)
        driver.advance_event_time(records[-1].timestamp + 100)

        expected = [(key, [start, end, len(members)]) for (key, start, end), members in sessions.items()]
        assert written(driver) == unordered(expected)
        assert driver.store("state") == {}


@for_any_run(records())
def test_each_processing_time_timeout_fires_once(records, run):
    options = {"function": "count_until_quiet", "store": "state", "timeout": "processingTime"}
    steps = [stream(), GROUPINGS["group"], {"mapGroupsWithState": options}, OUT]
    with run.driver(steps, CODE) as driver:
        for half in (records[::2], records[1::2]):
            run.pipe(driver, half)
            driver.commit()
            driver.crash(lose_state=True)
            driver.advance_wall_clock("1s")

            assert written(driver) == unordered(models.folded(models.groups(half, "group"), "count").items())


@for_any_run(records(order="late"))
def test_a_processors_range_scan_sees_the_cache_and_the_disk_as_one(records, run):
    step = {"process": {"processor": "Ranker", "stores": [{"name": "seen", "type": "window"}]}}
    expected = [
        (key, [record.value["id"], sum(each.timestamp <= record.timestamp for each in members[: number + 1])])
        for key, members in models.groups(records, "key").items()
        for number, record in enumerate(members)
    ]
    with run.driver([stream(), step, OUT], CODE) as driver:
        run.pipe(driver, records)

        assert written(driver) == unordered(expected)
