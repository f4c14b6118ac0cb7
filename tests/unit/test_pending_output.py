"""Processors say whether time alone would make them write, so that such an app is not scaled to zero."""

import pytest

from tests.unit.embedded import driver_for

CODE = """
import headrace

def time_out(key, values, state):
    if not state.has_timed_out:
        state.set_timeout_duration("10ms")

def once(clock):
    class Once(headrace.Processor):
        def init(self, context):
            self.punctuation = context.schedule("500ms", self.tick, clock=clock)

        def tick(self, now):
            if now >= 500:
                self.punctuation.cancel()

        def process(self, record):
            pass

    return Once
"""
STREAM = {"name": "in", "stream": {"topic": "in", "watermark": {"delay": "0s"}}}
BY_KEY = {"groupBy": "key"}


def counted(mode, **window):
    return [STREAM, BY_KEY, {"window": window}, {"count": {"store": "s", "outputMode": mode}}]


def timing_out(clock):
    return [STREAM, BY_KEY, {"mapGroupsWithState": {"function": "time_out", "store": "s", "timeout": clock}}]


def joined(kind, source=STREAM):
    join = {"with": "other", "type": kind, "store": "s", "after": "10ms"}
    return [{"name": "other", "stream": source["stream"] | {"topic": "other"}}, source, {"join": join}]


CASES = {
    "tumbling": (counted("append", type="tumbling", size="10ms"), "event_time"),
    "sliding": (counted("append", type="sliding", size="10ms"), "event_time"),
    "session": (counted("append", type="session", gap="10ms"), "event_time"),
    "count window": (counted("append", type="count", size=2), None),
    "updates": (counted("update", type="tumbling", size="10ms"), None),
    "left join": (joined("left"), "event_time"),
    "inner join": (joined("inner"), None),
    "join that never closes": (joined("left", {"stream": {"topic": "in"}}), None),
    "event-time timeout": (timing_out("eventTime"), "event_time"),
    "processing-time timeout": (timing_out("processingTime"), "wall_clock"),
    "stream-time punctuation": ([STREAM, {"process": {"processor": "once('stream_time')"}}], "event_time"),
    "wall-clock punctuation": ([STREAM, {"process": {"processor": "once('wall_clock')"}}], "wall_clock"),
}


def awaited(driver):
    processors = [each for task in driver._runner.tasks for each in task.processors.values()]
    clocks = ("event_time", "wall_clock")
    return [clock for clock in clocks if any(getattr(each, f"waits_for_{clock}") for each in processors)]


@pytest.mark.parametrize("name", CASES)
def test_a_processor_waits_for_a_clock_until_it_has_nothing_left_to_write(name):
    steps, clock = CASES[name]
    with driver_for([*steps, {"to": {"topic": "out"}}], code=CODE) as driver:
        driver.pipe("in", "k", 1, 100)
        driver.commit()
        driver.crash()
        assert awaited(driver) == ([clock] if clock else [])

        driver.advance_event_time(1000)
        driver.advance_wall_clock("1s")
        assert awaited(driver) == []
