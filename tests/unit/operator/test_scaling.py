from dataclasses import replace

import pytest

from headrace_operator.kinds import DRAINING_SINCE_ANNOTATION, REMINDED_AT_ANNOTATION, THREADS_ANNOTATION
from tests.unit.operator.builders import (
    NOW,
    annotated,
    applied_stateful_set,
    deleted,
    edited,
    pod,
    revision,
    running_app,
    with_pods,
)

APP = running_app()
CURRENT = revision(APP)
SCALED_IN = edited(APP, parallelism={"instances": 1})
DRAIN = {THREADS_ANNOTATION: "0", DRAINING_SINCE_ANNOTATION: NOW.isoformat()}
DRAINED = pod(1, CURRENT, threads=0, draining_for=1)


def threads(count):
    return {THREADS_ANNOTATION: str(count), DRAINING_SINCE_ANNOTATION: None}


def test_threads_reach_running_and_future_pods_and_replace_none():
    observed = edited(APP, parallelism={"instances": 2, "threads": 3})
    assert annotated(observed) == {"app-0": threads(3), "app-1": threads(3)}
    assert applied_stateful_set(observed)["template"]["metadata"]["annotations"][THREADS_ANNOTATION] == "3"
    assert deleted(observed) == []


def test_scale_out_is_immediate():
    assert applied_stateful_set(edited(APP, parallelism={"instances": 5}))["replicas"] == 5


def test_scale_in_first_drains():
    assert annotated(SCALED_IN) == {"app-1": DRAIN}
    assert applied_stateful_set(SCALED_IN) is None


def test_suspend_drains_every_pod():
    observed = edited(APP, suspend=True)
    assert annotated(observed) == {"app-0": DRAIN, "app-1": DRAIN}
    assert applied_stateful_set(observed) is None


def test_a_pod_that_has_not_heard_its_count_is_reminded_once_in_a_while_and_waited_for():
    deaf = pod(1, CURRENT, annotation=0, draining_for=59)
    observed = with_pods(SCALED_IN, pod(0, CURRENT), deaf)
    reminder = {REMINDED_AT_ANNOTATION: str(int(NOW.timestamp()))}
    assert (annotated(observed), applied_stateful_set(observed)) == ({"app-1": reminder}, None)
    deaf.pod["metadata"]["annotations"] |= reminder
    assert (annotated(observed), applied_stateful_set(observed)) == ({}, None)


@pytest.mark.parametrize(
    "surplus",
    [DRAINED, pod(1, CURRENT, annotation=0, draining_for=60), pod(1, CURRENT, waiting="CrashLoopBackOff")],
    ids=["drained", "timed out", "not running"],
)
def test_a_surplus_pod_stops(surplus):
    assert applied_stateful_set(with_pods(SCALED_IN, pod(0, CURRENT), surplus))["replicas"] == 1


def test_progress_prolongs_a_drain_unless_there_is_nothing_to_hand_over():
    def replicas(observed, **traits):
        slow = [pod(n, CURRENT, annotation=0, draining_for=600, **traits) for n in (0, 1)]
        change = applied_stateful_set(replace(with_pods(observed, *slow), progress_at=NOW))
        return change["replicas"] if change else 2

    assert replicas(SCALED_IN) == 2
    assert replicas(SCALED_IN, version=1) == 1
    assert replicas(edited(APP, suspend=True)) == 0


def test_a_drained_pod_below_one_that_is_not_keeps_both():
    observed = with_pods(
        edited(APP, suspend=True), pod(0, CURRENT, threads=0, draining_for=1), pod(1, CURRENT)
    )
    assert applied_stateful_set(observed) is None


@pytest.mark.parametrize("change", [{}, {"topology": [{"filter": "value >"}]}], ids=["called off", "invalid"])
def test_a_scale_in_that_will_not_finish_gives_the_threads_back(change):
    assert annotated(with_pods(edited(APP, **change), pod(0, CURRENT), DRAINED)) == {"app-1": threads(1)}
