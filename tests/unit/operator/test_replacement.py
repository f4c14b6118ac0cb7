import copy
from dataclasses import replace
from datetime import timedelta

import pytest

from headrace.model.report import Problem
from headrace_operator.kinds import CONFIG_MAP
from tests.unit.operator.builders import (
    NOW,
    applied,
    called_back,
    deleted,
    drained,
    edited,
    planned,
    pod,
    revision,
    running_app,
    with_pods,
)

BEFORE = running_app(instances=3)
EDITED = edited(BEFORE, commitInterval="2s")
ROLLING = applied(EDITED)
OLD, NEW = revision(BEFORE), revision(EDITED)
FAILED = Problem("RecordFailed", "step 2 raised")


def draining(seconds=1, **traits):
    """Pod 1, which has heard that it should run no threads, and still runs its task."""
    instance = pod(1, OLD, annotation=0, draining_for=seconds, **traits)
    instance.report.wanted_threads, instance.report.threads[0].state = 0, "stopping"
    return instance


def midway(second, last=None, observed=ROLLING):
    return with_pods(observed, pod(0, OLD), second, last or pod(2, NEW))


EMPTY = pod(1, OLD, threads=0, draining_for=1)


def test_no_pod_is_touched_before_its_replacement_would_get_the_new_template():
    unseen = copy.deepcopy(ROLLING)
    unseen.stateful_set["metadata"]["generation"] = 2
    assert (drained(EDITED), drained(unseen), drained(ROLLING)) == ([], [], ["app-2"])
    assert planned(midway(EMPTY, observed=unseen)).actions == []


def test_the_next_pod_is_drained_once_the_new_one_is_healthy_and_replaced_once_it_is_empty():
    assert (drained(midway(pod(1, OLD))), deleted(midway(pod(1, OLD)))) == (["app-1"], [])
    assert planned(midway(draining())).actions == []
    assert (drained(midway(EMPTY)), deleted(midway(EMPTY))) == ([], ["app-1"])


@pytest.mark.parametrize(
    ("progress_ago", "gone"), [(None, ["app-1"]), (60, ["app-1"]), (59, [])], ids=["none", "old", "recent"]
)
def test_only_a_drain_that_stands_still_times_out(progress_ago, gone):
    progress_at = progress_ago and NOW - timedelta(seconds=progress_ago)
    assert deleted(replace(midway(draining(3600)), progress_at=progress_at)) == gone


def test_a_drain_outlasts_a_lost_report_and_a_receiver_that_is_warming():
    silent = replace(draining(), report=None)
    warming = pod(2, NEW, ready=False, idle=True, task_state="restoring")
    assert planned(midway(silent)).actions == planned(midway(draining(), warming)).actions == []


@pytest.mark.parametrize(
    "observed",
    [
        pytest.param(midway(EMPTY, pod(2, OLD), BEFORE), id="reverted"),
        pytest.param(midway(EMPTY, observed=edited(ROLLING, topology=[{"filter": "value >"}])), id="refused"),
        pytest.param(midway(EMPTY, pod(2, NEW, problem=FAILED)), id="the new pod fails on its new tasks"),
        pytest.param(midway(EMPTY, pod(2, NEW, terminating=True)), id="another pod is evicted"),
    ],
)
def test_a_drain_is_called_off(observed):
    assert (called_back(observed), deleted(observed)) == (["app-1"], [])


def test_a_second_edit_lets_the_drain_go_on_and_starts_no_other():
    again = edited(ROLLING, commitInterval="3s")
    for observed in (midway(draining(), observed=again), midway(draining(), observed=applied(again))):
        assert (called_back(observed), drained(observed), deleted(observed)) == ([], [], [])


@pytest.mark.parametrize("traits", [{"idle": True}, {"version": 1}], ids=["idle", "old runtime"])
def test_a_pod_with_nothing_to_hand_over_is_not_drained(traits):
    observed = with_pods(ROLLING, pod(0, OLD, **traits), pod(1, OLD, **traits), pod(2, NEW, **traits))
    assert (drained(observed), deleted(observed)) == ([], ["app-1"])


@pytest.mark.parametrize(
    "last",
    [
        pytest.param([], id="missing"),
        pytest.param([pod(2, OLD, terminating=True)], id="terminating"),
        pytest.param([pod(2, NEW, waiting="ImagePullBackOff")], id="bad image"),
        pytest.param([pod(2, NEW, problem=FAILED)], id="failing"),
        pytest.param([pod(2, NEW, ready_for=1)], id="only just ready"),
        pytest.param([pod(2, NEW), pod(3, OLD, threads=0, draining_for=1)], id="scaling in"),
    ],
)
def test_the_rollout_waits(last):
    observed = with_pods(ROLLING, pod(0, OLD), pod(1, OLD), *last)
    assert (drained(observed), deleted(observed)) == ([], [])


def test_a_bad_revision_does_not_spread_to_a_pod_that_is_restoring_its_tasks():
    restoring = pod(0, OLD, ready=False, task_state="restoring")
    assert deleted(with_pods(ROLLING, restoring, pod(1, OLD), pod(2, NEW, problem=FAILED))) == []


def test_an_unhealthy_stale_pod_goes_first():
    assert deleted(with_pods(ROLLING, pod(0, OLD, problem=FAILED), pod(1, OLD), pod(2, OLD))) == ["app-0"]


def test_a_revert_replaces_only_the_bad_pod():
    assert deleted(with_pods(BEFORE, pod(0, OLD), pod(1, OLD), pod(2, NEW, problem=FAILED))) == ["app-2"]


def test_stale_pods_that_do_no_work_wait_for_nothing():
    down = [pod(0, OLD, waiting="ImagePullBackOff"), pod(1, OLD, waiting="CrashLoopBackOff")]
    assert deleted(with_pods(ROLLING, *down, pod(2, NEW, ready=False))) == ["app-0", "app-1"]


def test_a_config_map_stays_as_long_as_any_pod_mounts_it():
    new = [pod(1, NEW), pod(2, NEW)]
    assert deleted(with_pods(ROLLING, pod(0, OLD, terminating=True), *new), CONFIG_MAP) == []
    assert deleted(with_pods(ROLLING, *new), CONFIG_MAP) == [f"app-{OLD}"]
    assert deleted(with_pods(EDITED), CONFIG_MAP) == []
