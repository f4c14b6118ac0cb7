import pytest

import headrace
from headrace import StoreSpec, Windowed
from tests.unit.embedded import pairs, rows, run_records


class Router(headrace.Processor):
    def process(self, record):
        origin = [record.topic, record.partition, record.offset, dict(record.headers)]
        self.context.forward(record.key, origin, child=record.value, headers={"seen": "yes"})


def test_a_processor_forwards_to_a_named_child_with_the_records_metadata(headrace_driver):
    topology = headrace.Topology().add_source("source", "in").add_processor("router", Router, "source")
    driver = headrace_driver(topology.add_sink("a", "out-a", "router").add_sink("b", "out-b", "router"))
    driver.pipe("in", "k", "b", 5, headers={"h": "1"})
    driver.pipe("in", "k", None, 6)
    assert [(r.value, r.timestamp, r.headers) for r in driver.read("out-b")] == [
        (["in", 0, 0, {"h": "1"}], 5, {"seen": "yes"}),
        (["in", 0, 1, {}], 6, {"seen": "yes"}),
    ]
    assert [record.timestamp for record in driver.read("out-a")] == [6]
    with pytest.raises(
        headrace.RecordFailedError, match=r"no child named 'c'; its named children are \['a', 'b'\]"
    ):
        driver.pipe("in", "k", "c")


def test_a_processor_in_yaml_reaches_steps_by_name():
    code = """
import headrace
class Split(headrace.Processor):
    def process(self, record):
        seen = self.context.store("seen")
        self.context.forward(record.key, record.value, child="again" if seen.get(record.key) else "fresh")
        seen.put(record.key, True)
"""
    topology = """
        - stream: {topic: in}
        - {name: split, process: {processor: Split, stores: [seen]}}
        - {name: fresh, mapValues: value * 10}
        - filter: value
        - to: {topic: out}
        - {name: again, from: split, to: {topic: repeats}}
    """
    output = run_records(topology, [("k", 1), ("k", 2)], code=code)
    assert (pairs(output), pairs(output, "repeats")) == ([("k", 10)], [("k", 2)])


def running(headrace_driver, store, process=None, init=None, **options):
    class Custom(headrace.Processor):
        def init(self, context):
            if init:
                init(context)

        def process(self, record):
            if process:
                process(self.context.store("s"), record, self.context)

    topology = headrace.Topology()
    topology.stream("in").process(Custom, stores=[store]).to("out")
    return headrace_driver(topology, wall_clock=0, **options)


def test_a_key_value_store_scans_committed_and_new_rows_in_order(headrace_driver):
    def process(store, record, context):
        store.put(record.key, record.value)
        context.forward(None, [list(store.range("b", "c")), [key for key, _ in store.range(reverse=True)]])

    driver = running(headrace_driver, "s", process)
    driver.pipe_all("in", [("c", 1), ("a", 2), ("d", 5)])
    driver.read("out")
    driver.pipe_all("in", [("d", None), ("b", 3)])
    assert driver.read("out")[-1].value == [[["b", 3], ["c", 1]], ["c", "b", "a"]]


def test_a_window_store_scans_a_span_and_forgets_after_its_retention(headrace_driver):
    def process(store, record, context):
        store.put(record.key, record.timestamp, record.value)
        context.forward(record.key, list(store.range(record.key, record.timestamp - 5, record.timestamp)))

    driver = running(headrace_driver, StoreSpec("s", "window", "20ms"), process)
    driver.pipe_all("in", [("k", "a", 4), ("k", "b", 5), ("kk", "c", 6), ("k", "d", 10)])
    assert driver.read("out")[-1].value == [[5, "b"], [10, "d"]]
    driver.advance_event_time(27)
    assert driver.store("s") == {("k", 10): "d"}


def test_a_session_store_finds_the_sessions_that_touch_a_span(headrace_driver):
    def process(store, record, context):
        touching = store.range(record.key, *record.value)
        context.forward(record.key, [[session.start, session.end] for session, _ in touching])
        store.put(Windowed(record.key, *record.value), True)

    driver = running(headrace_driver, StoreSpec("s", "session"), process)
    driver.pipe_all("in", [("k", span) for span in ([0, 3], [4, 5], [8, 9], [10, 12], [5, 8])])
    assert driver.read("out")[-1].value == [[4, 5], [8, 9]]


def test_punctuation_by_both_clocks(headrace_driver):
    def init(context):
        context.schedule("10ms", lambda now: context.forward("stream", now))
        once = context.schedule(
            "1s", lambda now: (context.forward("wall", now), once.cancel()), clock="wall_clock"
        )

    driver = running(headrace_driver, "s", init=init)
    driver.pipe_all("in", [("k", 0, time) for time in (3, 9, 10, 45)])
    driver.commit()
    driver.crash()
    driver.pipe_all("in", [("k", 0, time) for time in (49, 50)])
    for _ in range(4):
        driver.advance_wall_clock("600ms")
    assert rows(driver.read("out")) == [*(("stream", time) for time in (3, 10, 45, 50)), ("wall", 1200)]


def test_processors_that_name_one_store_share_it(headrace_driver):
    class Writer(headrace.Processor):
        def process(self, record):
            self.context.store("shared").put(record.key, record.value)

    class Reader(headrace.Processor):
        def process(self, record):
            self.context.forward(record.key, self.context.store("shared").get(record.key))

    topology = headrace.Topology()
    topology.stream("writes").process(Writer, stores=["shared"])
    topology.stream("reads").process(Reader, stores=["shared"]).to("out")
    driver = headrace_driver(topology, partitions=3)
    driver.pipe("writes", "k", 7)
    driver.pipe("reads", "k", 0)
    assert rows(driver.read("out")) == [("k", 7)]
