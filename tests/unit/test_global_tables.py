"""Steps after a global table run as it is loaded."""

import pytest

from headrace import Topology
from headrace._cli.explain import as_text
from headrace._compile.plan.plan import Plan
from headrace._compile.plan.settings import Settings
from headrace._compile.yaml.from_steps import topology_from_steps
from headrace._errors import InvalidTopologyError, RecordFailedError
from headrace._verbs.tables.global_table import shape_mark
from headrace.model.steps import Step
from headrace.testing import TestDriver
from tests.unit.embedded import driver_for, pairs, run_records

TABLE = {"name": "whole", "globalTable": {"topic": "users", "store": "users"}}
JOIN = [
    {"stream": {"topic": "in"}},
    {"join": {"with": "users", "type": "left", "foreignKey": "value", "value": "[right]"}},
    {"to": {"topic": "out"}},
]


def reshaped(*steps):
    return [TABLE, *steps[:-1], steps[-1] | {"name": "users"}, *JOIN]


def plan_of(steps, code=None):
    return Plan(topology_from_steps([*map(Step.model_validate, steps)], code), Settings("app"))


def test_only_the_reshaped_rows_are_stored():
    with driver_for(
        reshaped({"filter": "value.active"}, {"select": {"name": "value.name.upper()"}})
    ) as driver:
        for name, active in [("ada", True), ("bob", False), ("eve", True), ("eve", False)]:
            driver.pipe("users", name, {"name": name, "active": active, "photo": "x" * 100})
        assert driver.store("users") == {"ada": {"name": "ADA"}}


def test_in_python_a_new_key_is_found_in_any_spelling_whatever_the_topics_serde():
    topology = Topology()
    users = topology.global_table("users", store="users", key="long").filter(lambda user: user["id"])
    by_id = users.map(lambda key, user: (user["id"], user)).select(name=lambda user: user["name"])
    topology.stream("in").join(by_id, lambda _, user: user["name"], foreign_key=lambda id: id).to("out")
    with TestDriver(topology) as driver:
        driver.pipe_all("users", [(1, {"id": 42, "name": "Ada"}), (2, {"id": ["x", 1], "name": "Bob"})])
        driver.pipe_all("in", [("k", "42"), ("k", 42), ("k", ["x", 1]), ("k", 1)])
        assert [record.value for record in driver.read("out")] == ["Ada", "Ada", "Bob"]


def test_on_files():
    records = [{"topic": "users", "key": "1", "value": {"mail": "a@b"}}, ("k", "a@b")]
    output = run_records(reshaped({"map": {"key": "value.mail", "value": "key"}}), records)
    assert pairs(output) == [("k", ["1"])]


@pytest.mark.parametrize("step", [{"mapValues": "1 / value"}, {"mapValues": "value or object()"}])
def test_a_step_that_fails_follows_on_error(step):
    with driver_for(reshaped(step)) as driver, pytest.raises(RecordFailedError, match=r"step 2 .* users"):
        driver.pipe("users", "k", 0)
    with driver_for(reshaped(step), on_error="skip") as driver:
        driver.pipe_all("users", [("k", 1), ("k", 0)])
        assert driver.store("users") == {"k": 1}


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (
            [TABLE | {"name": "users"}, {"filter": "value"}, *JOIN],
            r"stored only as step 2 \(filter\) leaves it",
        ),
        ([TABLE, {"filter": "value"}, {"from": "whole", "filter": "key"}], "use the result of that step"),
        ([*reshaped({"filter": "key"}), {"from": "users", "filter": "value"}], "reshape it before that step"),
        ([TABLE, {"flatMapValues": "value"}], "or be reshaped by filter"),
        ([TABLE, {"map": {"headers": "{}"}}], "have no headers"),
    ],
)
def test_a_global_table_has_one_shape(steps, message):
    with pytest.raises(InvalidTopologyError, match=message):
        driver_for(steps)


def test_explain_shows_the_steps():
    shown = "\n".join(as_text(plan_of(reshaped({"filter": "value"}))))
    assert "users: step 1 (globalTable whole) + step 2 (filter users), all of users" in shown


def test_each_shape_marks_its_files_differently():
    def mark(*steps):
        return shape_mark(plan_of(reshaped(*steps), "limit = 1").global_sources[0])

    shapes = [{"filter": "value"}, {"mapValues": "value"}, {"filter": "key"}, {"filter": "value > limit"}]
    assert len({"", *map(mark, shapes)}) == 5
    assert mark(shapes[0]) == mark({"filter": "(value)"})
