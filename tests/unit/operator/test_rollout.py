import copy

import pytest

from headrace.model.report import Problem
from headrace_operator.kinds import CONFIG_MAP
from tests.unit.operator.builders import applied, deleted, edited, pod, revision, running_app, with_pods

BEFORE = running_app(instances=3)
EDITED = edited(BEFORE, image="app:2")
ROLLING = applied(EDITED)
OLD, NEW = revision(BEFORE), revision(EDITED)
FAILED = Problem("RecordFailed", "step 2 raised")


def test_no_pod_goes_before_its_replacement_would_get_the_new_template():
    unseen = copy.deepcopy(ROLLING)
    unseen.stateful_set["metadata"]["generation"] = 2
    assert (deleted(EDITED), deleted(unseen), deleted(ROLLING)) == ([], [], ["app-2"])


def test_the_next_pod_goes_once_the_new_one_is_healthy():
    assert deleted(with_pods(ROLLING, pod(0, OLD), pod(1, OLD), pod(2, NEW))) == ["app-1"]


@pytest.mark.parametrize(
    "last",
    [
        pytest.param([], id="missing"),
        pytest.param([pod(2, OLD, terminating=True)], id="terminating"),
        pytest.param([pod(2, NEW, waiting="ImagePullBackOff")], id="bad image"),
        pytest.param([pod(2, NEW, problem=FAILED)], id="failing"),
        pytest.param([pod(2, NEW, ready_for=1)], id="only just ready"),
        pytest.param([pod(2, NEW), pod(3, OLD)], id="scaling in"),
    ],
)
def test_the_rollout_waits(last):
    assert deleted(with_pods(ROLLING, pod(0, OLD), pod(1, OLD), *last)) == []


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
