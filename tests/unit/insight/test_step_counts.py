"""Records into and out of each step as its user wrote it, whatever the plan has made of it."""

import pytest

from headrace import InvalidTopologyError, Topology
from headrace._instance.inspecting.steps import described_steps
from headrace.testing import TestDriver
from tests.unit.embedded import driver_for
from tests.unit.insight.watched import edges, in_and_out

WORDS = """
    - {name: lines, stream: {topic: in}}
    - {name: words, flatMapValues: value.split()}
    - {name: long, filter: len(value) > 1}
    - {name: by-word, groupBy: value}
    - {name: counts, count: {store: counts}}
    - {name: out, to: {topic: out}}
"""


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("partitions", [1, 3])
def test_fused_and_combined_steps_count_their_own_records(optimize, partitions):
    with driver_for(WORDS, optimize=optimize, partitions=partitions) as driver:
        driver.pipe_all("in", [("k", "aa b aa"), ("k", "cc b"), ("k", "")])
        assert in_and_out(driver) == {
            "lines": (3, 3),
            "words": (3, 5),
            "long": (5, 3),
            "by-word": (3, 3),
            "counts": (3, 2),
            "out": (2, 2),
        }


def test_a_failed_record_goes_into_its_step_and_not_out():
    steps = """
        - {name: in, stream: {topic: in}}
        - {name: invert, mapValues: 1 / value}
        - {name: infinite, mapValues: "value if value < 1 else object()"}
        - {name: out, to: {topic: out}}
    """
    with driver_for(steps, on_error="skip") as driver:
        driver.pipe_all("in", [("k", b"{"), ("k", 0), ("k", 1), ("k", 2), ("k", 4)])
        assert in_and_out(driver) == {"in": (5, 4), "invert": (4, 3), "infinite": (3, 3), "out": (3, 2)}
        assert len(driver.read("out")) == 2


def test_an_update_that_is_tried_out_before_the_commit_counts_once():
    steps = """
        - {name: in, stream: {topic: in}}
        - groupBy: key
        - {name: sum, reduce: {store: sums, add: acc + value}}
        - {name: out, to: {topic: out, value: long}}
    """
    with driver_for(steps, on_error="skip") as driver:
        driver.pipe_all("in", [("a", 1), ("a", 2), ("a", 3), ("b", "text")])
        assert in_and_out(driver) == {"in": (4, 4), "sum": (4, 2), "out": (2, 1)}
        assert [record.value for record in driver.read("out")] == [6]


def test_steps_that_share_a_repartition_each_have_their_own_parent():
    steps = """
        - {name: in, stream: {topic: in}}
        - {name: one, groupBy: value}
        - {name: count-one, count: {store: one}}
        - {name: two, from: in, groupBy: value}
        - {name: count-two, count: {store: two}}
    """
    with driver_for(steps) as driver:
        driver.pipe_all("in", [("k", "a"), ("k", "a"), ("k", "b")])
        assert len(driver._runner.plan.sub_topologies) == 2
        assert edges(driver) == dict.fromkeys(
            [("in", "one"), ("one", "count-one"), ("in", "two"), ("two", "count-two")], 3
        )


def test_a_processor_counts_what_it_forwards_to_each_child():
    code = """
import headrace

class Route(headrace.Processor):
    def process(self, record):
        self.context.forward(record.key, record.value, child=record.value)
"""
    steps = """
        - {name: in, stream: {topic: in}}
        - {name: route, process: {processor: Route}}
        - {name: left, to: {topic: left}}
        - {name: right, from: route, to: {topic: right}}
    """
    with driver_for(steps, code=code) as driver:
        driver.pipe_all("in", [("k", "left"), ("k", "left"), ("k", "right"), ("k", None)])
        assert in_and_out(driver) == {"in": (4, 4), "route": (4, 4), "left": (3, 3), "right": (2, 2)}


def test_tables_that_a_join_looks_up_are_its_parents_and_not_its_input():
    steps = """
        - {name: rates, globalTable: {topic: rates, store: rates}}
        - {name: known, filter: value > 0}
        - {name: users, table: {topic: users, store: users}}
        - {name: orders, stream: {topic: orders}}
        - {name: with-user, join: {with: users}}
        - {name: with-rate, join: {with: known, foreignKey: key}}
    """
    with driver_for(steps) as driver:
        driver.pipe_all("rates", [("a", 1), ("b", 0)])
        driver.pipe_all("users", [("a", "Ann"), ("b", "Bo")])
        driver.pipe_all("orders", [("a", 1), ("b", 2), ("c", 3)])
        counts = in_and_out(driver)
        assert (counts["rates"], counts["with-user"], counts["with-rate"]) == ((2, 0), (3, 2), (2, 1))
        described = {step.id: step for step in described_steps(driver._runner.plan, False)}
        assert described["with-user"].parents == ["orders", "users"]
        assert described["with-rate"].parents == ["with-user", "rates"]
        assert described["rates"].aliases == ["known"]


def test_calls_and_sinks_count_what_has_ended():
    code = """
import headrace

async def twice(value):
    return 2 * value

class Keep(headrace.Sink):
    def write(self, batch):
        pass
"""
    steps = """
        - {name: in, stream: {topic: in}}
        - {name: small, filter: value < 3}
        - {name: call, mapAsync: {value: twice(value)}}
        - {name: keep, sink: {store: kept, class: Keep}}
    """
    with driver_for(steps, code=code) as driver:
        driver.pipe_all("in", [("k", number) for number in range(5)])
        assert in_and_out(driver) == {"in": (5, 5), "small": (5, 3), "call": (3, 3), "keep": (3, 3)}


def is_large(value):
    return value > 1


def built(with_extra_step):
    topology = Topology()
    stream = topology.stream("in")
    stream = stream.peek(lambda *_: None) if with_extra_step else stream
    large = stream.filter(is_large).named("large")
    large.group_by_key().count(store="counts").named("counts").to("out")
    return topology


def test_a_named_step_of_python_keeps_its_id_when_a_step_is_added():
    for with_extra_step in (False, True):
        with TestDriver(built(with_extra_step)) as driver:
            driver.pipe_all("in", [("k", 1), ("k", 2), ("k", 3)])
            counts = in_and_out(driver)
            assert (counts["large"], counts["counts"]) == ((3, 2), (2, 1))


def test_a_name_is_given_once():
    stream = Topology().stream("in").named("in")
    with pytest.raises(InvalidTopologyError, match=r"step 1 \(stream\): it is already named 'in'"):
        stream.named("other")
    with pytest.raises(InvalidTopologyError, match="another step is already named 'in'"):
        stream.filter(is_large).named("in")


def test_a_step_has_its_code_with_the_functions_that_it_names():
    with TestDriver(built(False)) as driver:
        step = described_steps(driver._runner.plan, True)[1]
        assert step.place.startswith("test_step_counts.py:")
        assert step.code == (
            'large = stream.filter(is_large).named("large")\n\ndef is_large(value):\n    return value > 1'
        )
        assert described_steps(driver._runner.plan, False)[1].code is None
    code = "def used(value):\n    return value\n\ndef unused():\n    pass\n"
    with driver_for("[{stream: {topic: in}}, {mapValues: used(value)}]", code=code) as driver:
        step = described_steps(driver._runner.plan, True)[1]
        assert step.code == "- mapValues: used(value)\n\ndef used(value):\n    return value"
