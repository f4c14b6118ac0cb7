"""Steps that are written into a task's loop behave as they do when they are called."""

import json
from dataclasses import dataclass

import pytest

from headrace import Serde, Topology
from headrace._engine.witness import Witness
from headrace.testing import TestDriver
from tests.unit.embedded import driver_for, rows

OUT = "to: {topic: out}"
USERS = "{name: users, table: {topic: users, store: rows}}"
WINDOW = "groupBy: key, window: {type: tumbling, size: 10ms, grace: 5ms}"
SUM = f"{WINDOW}, aggregate: {{store: s, init: 0, add: acc + value}}"


def test_a_steps_variables_hide_no_name_of_the_users_code_from_another_step():
    code = "left, right, acc, processing_time, record, step, start, type, len = range(1, 10)"
    steps = f"""[{USERS}, stream: {{topic: in}}, join: {{with: users, value: left + right}},
        mapValues: "value + left + right + acc + processing_time + record + step + start + type + len",
        {SUM}, {OUT}]"""
    with driver_for(steps, code=code) as driver:
        driver.pipe("users", "k", 100, 0)
        driver.pipe_all("in", [("k", 1000, 1), ("k", 1000, 2)])
        assert rows(driver.read("out")) == [("k", 0, 10, 2 * 1145)]


@pytest.mark.parametrize(
    "step", ["filter: value", "join: {with: users, value: left}", "flatMapValues: '[value]'"]
)
@pytest.mark.parametrize("on_error", ["fail", "skip"])
def test_a_run_of_steps_may_be_longer_than_python_can_nest(step, on_error):
    with driver_for(
        f"[{USERS}, stream: {{topic: in}}, {f'{step}, ' * 60}{OUT}]", on_error=on_error
    ) as driver:
        driver.pipe("users", "k", 1, 0)
        driver.pipe("in", "k", 7, 1)
        assert rows(driver.read("out")) == [("k", 7)]


def test_a_row_at_hand_takes_no_record_once_its_window_has_closed():
    with driver_for(f"[stream: {{topic: in}}, {SUM}, {OUT}]") as driver:
        driver.pipe_all("in", [("k", 1, 1), ("k", 2, 9)])
        driver._runner.tasks[0].pass_time(15)
        driver.pipe("in", "k", 4, 9)
        assert rows(driver.read("out")) == [("k", 0, 10, 3)]
        assert driver.counts("late") == 1


def test_keys_that_python_takes_for_equal_have_the_rows_that_they_have_without_the_short_cut():
    keys = [1, True, 1.0, "1", 1, 0, False, "true", True, 2**70, 2**70, "0"]
    steps = f"[stream: {{topic: in, key: json}}, groupBy: key, count: {{store: s}}, {OUT}]"
    stores = []
    for cache in (True, False):
        with driver_for(steps, cache=cache) as driver:
            driver.pipe_all("in", [(key, 1) for key in keys])
            stores.append(repr([*driver._runner.contents("s")]))
    assert stores[0] == stores[1]


@pytest.mark.parametrize("on_error", ["fail", "skip"])
def test_a_function_that_changes_a_row_is_still_kept_from_the_store(on_error):
    topology = Topology()
    users = topology.table("users", store="rows")
    topology.stream("in").join(users, lambda order, user: user["tags"].pop()).to("out")
    with TestDriver(topology, on_error=on_error) as driver:
        driver.pipe("users", "k", {"tags": ["a", "b"]}, 0)
        driver.pipe_all("in", [("k", 1, 1), ("k", 1, 2)])
        assert rows(driver.read("out")) == [("k", "b"), ("k", "b")]


def test_a_joiner_sees_the_value_that_the_code_defines():
    steps = f"[{USERS}, stream: {{topic: in}}, join: {{with: users, value: left + value}}, {OUT}]"
    with driver_for(steps, code="value = 100") as driver:
        driver.pipe("users", "k", 0, 0)
        driver.pipe("in", "k", 1, 1)
        assert rows(driver.read("out")) == [("k", 101)]


def test_each_branch_reads_an_iterator_of_its_own():
    topology = Topology()
    pairs = topology.stream("in").map_values(lambda numbers: reversed(numbers))
    pairs.map_values(lambda each: sum(each)).to("out")
    pairs.map_values(lambda each: sum(each)).to("out")
    with TestDriver(topology) as driver:
        driver.pipe("in", "k", [1, 2])
        assert rows(driver.read("out")) == [("k", 3), ("k", 3)]


def test_a_serde_that_changes_what_it_writes_leaves_the_store_alone():
    def in_cents(total):
        total["amount"] *= 100
        return json.dumps(total).encode()

    topology = Topology()
    groups = topology.stream("in").group_by_key()
    totals = groups.aggregate(lambda: {"amount": 0}, lambda acc, n: {"amount": acc["amount"] + n}, store="s")
    totals.to("out", value=Serde("cents", in_cents, json.loads))
    with TestDriver(topology, cache=False) as driver:
        driver.pipe_all("in", [("k", 1), ("k", 2)])
        assert rows(driver.read("out")) == [("k", {"amount": 100}), ("k", {"amount": 300})]


@dataclass
class Basket:
    items: list

    def strip(self):
        self.items = []


@pytest.mark.parametrize("made_by", ["serde", "step"])
def test_a_method_with_a_harmless_name_is_kept_from_other_branches(made_by):
    topology = Topology()
    if made_by == "serde":
        baskets = topology.stream("in", value=Serde("basket", bytes, lambda _: Basket([1])))
    else:
        baskets = topology.stream("in").map_values(lambda _: Basket([1])).repartition()
    baskets.foreach(lambda _, basket: basket.strip())
    baskets.to("out")
    with TestDriver(topology) as driver:
        driver.pipe("in", "k", b"{}")
        assert rows(driver.read("out")) == [("k", {"items": [1]})]


def test_the_record_that_is_being_decoded_is_the_one_to_blame_for_a_crash(tmp_path):
    witness, blamed = Witness.at(tmp_path / "witness"), []

    def time_of(value):
        blamed.append(witness.take_testimony()[0])
        return value

    topology = Topology()
    topology.stream("in", timestamp=time_of).to("out")
    with TestDriver(topology) as driver:
        driver._runner.tasks[0]._witness = witness
        driver.pipe_all("in", [("k", 5), ("k", 6)])
    assert blamed == [("in", 0, 0), ("in", 0, 1)]
    assert witness.take_testimony()[0] is None
