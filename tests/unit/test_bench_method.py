"""The order of the runs of `make bench`, and its check of their output."""

import json
from collections import Counter

import pytest

from benchmarks.throughput.answers import is_right
from benchmarks.throughput.rounds import Plan, rotated
from benchmarks.throughput.stretches import stretches
from benchmarks.throughput.workloads import Workload


def test_each_system_has_each_place_once_in_three_rounds() -> None:
    assert ["".join(rotated("abc", number)) for number in (1, 2, 3, 4)] == ["abc", "bca", "cab", "abc"]
    assert rotated([], 1) == []


def test_a_system_is_left_out_of_one_workload_or_of_all() -> None:
    plan = Plan(without=["quix", "join:headrace"])
    assert not plan.has("map", "quix")
    assert not plan.has("join", "headrace")
    assert plan.has("map", "headrace")
    assert plan.has("join", "headrace-python")


def test_the_stretches_are_the_whole_input_in_order() -> None:
    workload = Workload("bigstate", 110, keys=101)
    parts = list(stretches(workload, 3))
    assert [len(part) for part in parts] == [36, 37, 37]
    assert [record for part in parts for record in part] == list(workload.inputs()["input"])


@pytest.mark.parametrize("name", ["map", "join"])
def test_only_the_exact_orders_are_right_however_their_fields_are_ordered(name: str) -> None:
    workload, output = Workload(name, 100, keys=10), []
    inputs = workload.inputs()
    regions = {key: json.loads(user)["region"] for key, user, _ in inputs.get("table", [])}
    for key, value, _ in inputs["input"]:
        order = json.loads(value)
        change = {"region": regions[key]} if regions else {"amount": order["amount"] * 100}
        if regions or order["amount"] >= 10:
            output.append((key, json.dumps(order | change, sort_keys=True).encode()))
    assert is_right(workload, reversed(output))
    (key, value), *rest = output
    changes = ({"amount": 1}, {"extra": 1}, {"region": None})
    wrong = [(key, json.dumps(json.loads(value) | change).encode()) for change in changes]
    for first in ([], [output[0]] * 2, [(b"other", value)], [(key, None)], *([each] for each in wrong)):
        assert not is_right(workload, [*first, *rest])


def test_only_the_last_count_of_each_key_matters() -> None:
    workload, counts, output = Workload("bigstate", 110, keys=101), Counter(), []
    for key, _, _ in workload.inputs()["input"]:
        counts[key] += 1
        output.append((key, b"%d" % counts[key]))
    assert is_right(workload, output)
    assert not is_right(workload, output[:-1])
    assert not is_right(workload, output[1:50])
    assert not is_right(workload, [*output, (b"user-0", None)])
