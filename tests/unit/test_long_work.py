"""Work that one record causes goes in pieces, and gives the same results however often it is cut short."""

import contextlib
import itertools

import pytest

from headrace._embedded import runner
from headrace._engine import timekeeper
from headrace._verbs.joins import streams
from headrace._verbs.kit import outbox
from headrace._verbs.tables import complete
from tests.memory_disk import memory_disks
from tests.unit.embedded import driver_for, rows

MANY = 700
KEYS = [f"k{number:04}" for number in range(MANY)]
CODE = """
import headrace

def alarm(key, values, state):
    if not state.has_timed_out:
        state.set_timeout_duration("10ms")
    elif not state.exists:
        # Already past, so it must wait for time to move again.
        state.update(True)
        state.set_timeout_timestamp(state.timestamp + 1)
        return "first"
    else:
        return "second"

def once(key, values, state):
    if state.has_timed_out:
        return "rang"
    state.set_timeout_duration("10ms")

class Recent(headrace.Processor):
    def process(self, record):
        self.context.store("s").put(record.key, record.timestamp, 1)
"""


class Killed(BaseException):
    pass


class Interrupted:
    """A driver that commits every few pieces of work, and then loses its tasks and their files."""

    def __init__(self, driver, monkeypatch):
        self.driver, self.kills = driver, 0
        self._runner = embedded = driver._runner
        commit = embedded._commit_once

        def commit_and_die():
            commit()
            # The embedded log does not give a task again what it has queued.
            queued = any(source.waiting for task in embedded.tasks for source in task.inputs.values())
            if not queued and any(task.context.unfinished for task in embedded.tasks):
                raise Killed

        monkeypatch.setattr(runner, "_PIECES_PER_TURN", 3)
        monkeypatch.setattr(timekeeper, "_PIECES_AT_ONCE", 1)
        monkeypatch.setattr(streams, "_RESULTS_AT_ONCE", 5)
        monkeypatch.setattr(complete, "_FEW_ROWS", 5)
        monkeypatch.setattr(embedded, "_commit_once", commit_and_die)
        monkeypatch.setattr(
            embedded, "_holds_much", lambda: any(t.context.unfinished for t in embedded.tasks)
        )

    def do(self, action, *arguments):
        while True:
            with contextlib.suppress(Killed):
                action(*arguments)
                return self.driver.commit()
            self.kills += 1
            # These were committed, so the log would still have them.
            waiting = [*self._runner._waiting]
            self.driver.crash(lose_state=True)
            self._runner._waiting += waiting
            action, arguments = self._runner._survey, ()


@pytest.fixture(params=["fail", "skip"])
def prepared(request, monkeypatch):
    """Gives a driver that has committed some records, and is interrupted from then on."""
    with memory_disks(), contextlib.ExitStack() as stack:

        def prepare(topology, **records):
            driver = stack.enter_context(driver_for(topology, code=CODE, on_error=request.param))
            for topic, some in records.items():
                driver.pipe_all(topic.rstrip("_"), some)
            driver.read("out")
            return driver, Interrupted(driver, monkeypatch)

        yield prepare


def counted(window, mode):
    return f"""
        - stream: {{topic: in}}
        - groupBy: key
        - window: {{{window}, grace: 0s}}
        - count: {{store: s, outputMode: {mode}}}
        - to: {{topic: out}}
    """


WINDOWS = [
    ("type: tumbling, size: 10ms", [(20, 30)]),
    ("type: hopping, size: 10ms, advance: 5ms", [(15, 25), (20, 30)]),
    ("type: sliding, size: 10ms", [(11, 21)]),
    ("type: session, gap: 10ms", [(21, 21)]),
]


@pytest.mark.parametrize(("window", "spans"), WINDOWS)
def test_windows_that_close_together_each_give_one_result_in_order(prepared, window, spans):
    driver, cut = prepared(counted(window, "append"), in_=[(key, 1, 21) for key in KEYS[:30]])
    cut.do(driver.pipe, "in", "next", 1, 1000)
    assert rows(driver.read("out")) == [(key, *span, 1) for span in spans for key in KEYS[:30]]
    assert cut.kills > 4


@pytest.mark.parametrize("window", [window for window, _ in WINDOWS])
def test_closed_windows_that_gave_updates_are_all_deleted(prepared, window):
    driver, cut = prepared(counted(window, "update"), in_=[(key, 1, 21) for key in KEYS])
    cut.do(driver.pipe, "in", "next", 1, 1000)
    assert {window.key for window in driver.store("s")} == {"next"}
    assert cut.kills


def test_a_window_below_another_gets_every_result_before_it_closes(prepared):
    topology = """
        - stream: {topic: in, watermark: {delay: 0s}}
        - groupBy: key
        - window: {type: tumbling, size: 10ms}
        - count: {store: small, outputMode: append}
        - toStream: {}
        - groupBy: "'all'"
        - window: {type: tumbling, size: 100ms}
        - count: {store: large, outputMode: append}
        - to: {topic: out}
    """
    driver, cut = prepared(topology, in_=[(key, 1, 21) for key in KEYS[:30]])
    cut.do(driver.pipe, "in", "next", 1, 1000)
    assert (rows(driver.read("out")), driver.counts("late")) == ([("all", 0, 100, 30)], 0)


def joined(options, source=""):
    return f"""
        - {{name: right, stream: {{topic: right{source}}}}}
        - stream: {{topic: left{source}}}
        - join: {{with: right, store: s, before: 10ms, after: 10ms, value: "[left, right]", {options}}}
        - to: {{topic: out}}
    """


def test_unmatched_records_come_before_the_match_of_the_record_that_closed_them(prepared):
    left = [*((key, 1, 5) for key in KEYS[:30]), ("both", 2, 15)]
    driver, cut = prepared(joined("type: left, grace: 0s"), left=left)
    cut.do(driver.pipe, "right", "both", 3, 20)
    assert rows(driver.read("out")) == [*((key, [1, None]) for key in KEYS[:30]), ("both", [2, 3])]
    assert cut.kills > 4


def test_a_record_meets_each_of_many_matches_once_and_none_is_left_unmatched(prepared):
    left = [("k", number, 5 + number // 10) for number in range(30)]
    driver, cut = prepared(joined("type: outer, grace: 0s"), left=left)
    cut.do(driver.pipe, "right", "k", "r", 8)
    cut.do(driver.advance_event_time, 1000)
    assert rows(driver.read("out")) == [("k", [number, "r"]) for number in range(30)]
    assert cut.kills > 4


@pytest.mark.parametrize("source", ["", ", watermark: {delay: 0s}"])
def test_a_joins_expired_records_are_all_deleted(prepared, source):
    left = [(key, 1, 5) for key in KEYS for _ in range(2)]
    driver, cut = prepared(joined("grace: 0s", source), left=left, right=[("other", 1, 5)])
    cut.do(driver.pipe, "right", "other", 1, 1000)
    cut.do(driver.pipe, "left", "next", 1, 1000)
    assert set(driver.store("s")) == {("left", "next", 1000), ("right", "other", 1000)}
    assert cut.kills


@pytest.mark.parametrize(
    "step",
    [
        "dropDuplicates: {within: 10ms, store: s}",
        "process: {processor: Recent, stores: [{name: s, type: window, retention: 10ms}]}",
    ],
)
def test_expired_rows_are_all_deleted(prepared, step):
    topology = f"""
        - stream: {{topic: in}}
        - {step}
        - to: {{topic: out}}
    """
    driver, cut = prepared(topology, in_=[(key, 1, 5) for key in KEYS])
    cut.do(driver.pipe, "in", "next", 1, 1000)
    assert len(driver.store("s")) == 1
    assert cut.kills


def timed(function, timeout):
    return f"""
        - stream: {{topic: in, watermark: {{delay: 0s}}}}
        - groupBy: key
        - mapGroupsWithState: {{function: {function}, store: s, timeout: {timeout}}}
        - to: {{topic: out}}
    """


def test_each_timeout_fires_once_and_one_set_in_the_past_waits_for_time_to_move(prepared):
    driver, cut = prepared(timed("alarm", "eventTime"), in_=[(key, 1, 5) for key in KEYS[:30]])
    cut.do(driver.pipe, "in", "next", 1, 100)
    assert rows(driver.read("out")) == [(key, "first") for key in KEYS[:30]]
    cut.do(driver.pipe, "in", "next", 1, 101)
    assert [(r.key, r.value, r.timestamp) for r in driver.read("out")] == [
        (k, "second", 16) for k in KEYS[:30]
    ]
    assert cut.kills > 4


def test_each_timeout_of_the_wall_clock_fires_once(prepared):
    driver, cut = prepared(timed("once", "processingTime"), in_=[(key, 1, 5) for key in KEYS[:30]])
    cut.do(driver.advance_wall_clock, "10ms")
    assert rows(driver.read("out")) == [(key, "rang") for key in KEYS[:30]]
    assert cut.kills > 4


def test_a_changed_right_row_reaches_each_left_row_once(prepared, monkeypatch):
    topology = """
        - {name: right, table: {topic: right, store: right}}
        - table: {topic: left, store: left}
        - join: {with: right, foreignKey: value, store: s, value: right}
        - to: {topic: out}
    """
    left = list(zip(KEYS[:80], itertools.cycle("ab")))
    driver, cut = prepared(topology, right=[("a", 1), ("b", 1)], left=left)
    monkeypatch.setattr(outbox, "_FULL", 1000)
    cut.do(driver.pipe, "right", "a", 2)
    cut.do(driver.pipe, "right", "b", 3)
    assert rows(driver.read("out")) == [(key, 2) for key in KEYS[:80:2]] + [(key, 3) for key in KEYS[1:80:2]]
    assert cut.kills > 5


def test_complete_output_sends_each_row_once_with_the_value_that_it_replaces(prepared):
    topology = """
        - stream: {topic: in}
        - groupBy: key
        - {name: all, count: {store: s, outputMode: complete}}
        - to: {topic: out}
        - {from: all, groupBy: value}
        - count: {store: by-count}
        - to: {topic: sizes}
    """
    driver, cut = prepared(topology, in_=[(key, 1) for key in KEYS[:30]])
    cut.do(driver.pipe, "in", KEYS[29], 1)
    assert rows(driver.read("out")) == [*((key, 1) for key in KEYS[:29]), (KEYS[29], 2)]
    assert driver.read_table("sizes") == {"1": 29, "2": 1}
    assert cut.kills > 4
