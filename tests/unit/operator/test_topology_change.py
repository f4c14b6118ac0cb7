import asyncio

import pytest

from headrace_operator.checker import Checker
from headrace_operator.plan.topology_change import state_layouts
from headrace_operator.status import Status
from headrace_operator.stores import Stores
from tests.unit.operator.builders import (
    TOPOLOGY,
    applied,
    edited,
    planned,
    pod,
    revision,
    running_app,
    with_pods,
)


@pytest.fixture(scope="module")
def seen():
    checker = Checker()
    with asyncio.Runner() as runner:
        yield lambda observed: runner.run(Stores(checker).add_to(observed))
        runner.run(checker.aclose())


def counting(*above, store="counts"):
    return [TOPOLOGY[0], {"groupBy": "key"}, *above, {"count": {"store": store}}, TOPOLOGY[1]]


APP = running_app(topology=counting())
WINDOWED = counting({"window": {"type": "tumbling", "size": "1m"}})


@pytest.mark.parametrize(
    ("topology", "words"),
    [(WINDOWED, "the store 'counts' was written with"), (TOPOLOGY, "add 'counts' to spec.discardStores")],
)
def test_a_change_that_misreads_or_strands_state_writes_nothing(seen, topology, words):
    plan = planned(seen(edited(APP, topology=topology)))
    assert (plan.actions, plan.revision, plan.refusal.reason) == ([], revision(APP), "IncompatibleChange")
    assert words in plan.refusal.message


@pytest.mark.parametrize(
    "observed",
    [
        edited(APP, topology=[TOPOLOGY[0], {"filter": "value"}, *counting()[1:]]),
        edited(APP, topology=counting(store="fresh"), discardStores=["counts"]),
        edited(APP, topology=None, entrypoint="app:topology"),
        edited(APP, topology=WINDOWED, suspend=True),
        edited(with_pods(APP, pod(0, revision(APP), threads=0)), topology=WINDOWED),
    ],
    ids=["filter", "discarded", "entrypoint", "suspended", "no working pod"],
)
def test_anything_else_is_left_to_the_pods(seen, observed):
    assert planned(seen(observed)).refusal is None


def test_a_revert_may_drop_the_store_that_a_finished_rollout_added(seen):
    stateless = running_app()
    added = applied(edited(stateless, topology=counting()))
    reverted = edited(with_pods(added, pod(0, revision(added)), pod(1, revision(added))), topology=TOPOLOGY)
    assert planned(seen(reverted)).refusal is not None
    remembered = Status(state_layouts=state_layouts(seen(stateless)))
    assert planned(seen(reverted.with_status(remembered))).refusal is None


def spread(partitions):
    return [TOPOLOGY[0], {"repartition": {"partitions": partitions}}, *counting()[1:]]


@pytest.mark.parametrize("before", [counting(), spread(4), spread(32)], ids=["none", "fewer", "more"])
def test_another_number_of_partitions_is_rolled_out(seen, before):
    app = running_app(topology=before)
    plan = planned(seen(edited(app, topology=spread(16))))
    assert plan.refusal is None
    assert plan.revision != revision(app)
