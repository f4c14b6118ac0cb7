import pytest

from headrace import RecordFailedError
from tests.unit.embedded import driver_for, pairs, rows, run_records

VISITS = """
def visit(key, values, state):
    if state.has_timed_out:
        pages = state.get()
        state.remove()
        return pages
    state.update(state.get([]) + values)
    state.set_timeout_duration("10ms")
    1 / values[0]

def twice(key, values, state):
    yield from values * 2
"""


def visits(timeout, verb="mapGroupsWithState", function="visit"):
    return f"""
        - stream: {{topic: in, watermark: {{delay: 0s}}}}
        - groupBy: key
        - {verb}: {{function: {function}, store: s, timeout: {timeout}}}
        - to: {{topic: out}}
    """


def test_data_that_arrives_as_the_timeout_falls_due_renews_it():
    with driver_for(visits("eventTime"), code=VISITS) as driver:
        driver.pipe_all("in", [("k", 1, 0), ("k", 2, 11)])
        driver.advance_event_time(21)
        assert driver.read("out") == []
        driver.advance_event_time(22)
        driver.advance_event_time(1000)
        assert [(r.value, r.timestamp) for r in driver.read("out")] == [([1, 2], 21)]
        assert driver.store("s") == {}


def test_a_processing_time_timeout_survives_the_loss_of_its_task():
    with driver_for(visits("processingTime"), code=VISITS) as driver:
        driver.pipe("in", "k", 1)
        driver.advance_wall_clock("9ms")
        driver.crash(lose_state=True)
        assert driver.read("out") == []
        driver.advance_wall_clock("1ms")
        assert rows(driver.read("out")) == [("k", [1])]


def test_a_skipped_record_changes_neither_the_state_nor_the_timeout():
    with driver_for(visits("eventTime"), code=VISITS, on_error="skip") as driver:
        driver.pipe_all("in", [("k", 1, 0), ("k", 0, 5)])
        driver.advance_event_time(11)
        assert rows(driver.read("out")) == [("k", [1])]


def test_the_end_of_a_file_fires_event_time_timeouts():
    assert pairs(run_records(visits("eventTime"), [("k", 1)], code=VISITS)) == [("k", [1])]


def test_the_flat_verb_writes_any_number_of_rows():
    topology = visits("none", "flatMapGroupsWithState", "twice")
    assert pairs(run_records(topology, [("k", 1)], code=VISITS)) == [("k", 1), ("k", 1)]


def test_a_timeout_needs_its_clock_to_be_declared():
    with pytest.raises(RecordFailedError, match="give the step `timeout: processingTime`"):
        run_records(visits("none"), [("k", 1)], code=VISITS)
