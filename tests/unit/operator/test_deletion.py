from dataclasses import replace

import pytest

from headrace_operator.kinds import APP_LABEL, FINALIZER
from headrace_operator.plan.deletion import plan_deletion
from tests.unit.operator.builders import (
    NOW,
    edited,
    planned,
    pod,
    revision,
    running_app,
    steered,
    stored,
    with_pods,
)


def with_finalizers(observed, *finalizers):
    metadata = {**observed.resource["metadata"], "finalizers": list(finalizers)}
    return replace(observed, resource={**observed.resource, "metadata": metadata})


def steps(observed):
    actions = plan_deletion(observed, steered(observed).target, NOW).actions
    return [f"{type(action).__name__} {action.kind.name}" for action in actions]


def with_job(observed, *conditions):
    [creation] = plan_deletion(observed, steered(observed).target, NOW).actions
    status = {"conditions": [{"type": each, "status": "True"} for each in conditions]}
    return replace(observed, clean_up_job={**stored(creation.body), "status": status})


SIDECAR = {"spec": {"containers": [{"name": "sidecar", "image": "proxy"}]}}
ASKING = running_app(onDelete="deleteTopics", storage={"size": "1Gi"}, podTemplate=SIDECAR)
HELD = with_finalizers(ASKING, "other", FINALIZER)
STOPPED = replace(with_pods(HELD), stateful_set=None)
RELEASE = ["Delete Job", "Patch StreamApp"]


def test_the_finalizer_follows_the_spec_and_restarts_no_pod():
    [added], [removed] = planned(ASKING).actions, planned(edited(HELD, onDelete="keepTopics")).actions
    assert (added.metadata["finalizers"], removed.metadata["finalizers"]) == ([FINALIZER], ["other"])
    assert planned(HELD).actions == []


def test_pods_leave_the_group_and_stop_before_the_job_runs():
    drained = [pod(n, revision(HELD), threads=0, draining_for=1) for n in (0, 1)]
    assert steps(HELD) == ["Patch Pod", "Patch Pod"]
    assert steps(with_pods(HELD, *drained)) == ["Delete StatefulSet"]
    assert steps(with_pods(STOPPED, pod(0, revision(HELD), terminating=True))) == []
    assert steps(STOPPED) == ["Apply Job"]
    assert steps(with_job(STOPPED)) == ["Apply ConfigMap"]
    assert steps(with_job(STOPPED, "Complete")) == RELEASE


def test_the_jobs_pod_can_end_and_is_not_taken_for_one_of_the_app():
    template = with_job(STOPPED).clean_up_job["spec"]["template"]
    [container] = template["spec"]["containers"]
    assert container["args"][0] == "reset"
    assert {"name": "state", "emptyDir": {}} in template["spec"]["volumes"]
    assert APP_LABEL not in template["metadata"]["labels"]


def test_a_failed_job_holds_the_app_until_the_spec_is_fixed_or_gives_up():
    failed = with_job(STOPPED, "Failed")
    assert (steps(failed), plan_deletion(failed, steered(failed).target, NOW).state.reason) == (
        [],
        "CleanUpFailed",
    )
    assert steps(edited(failed, kafka={"bootstrapServers": "moved:9092"})) == ["Delete Job"]
    assert steps(edited(failed, onDelete="keepTopics", topology=[{"filter": "value >"}])) == RELEASE


@pytest.mark.parametrize(
    "observed",
    [
        with_finalizers(HELD, FINALIZER, "orphan"),
        replace(HELD, stateful_set={**running_app().stateful_set, "metadata": {}}),
    ],
    ids=["being orphaned", "orphaned"],
)
def test_orphaned_pods_keep_their_topics(observed):
    assert steps(observed) == ["Patch StreamApp"]


def test_a_job_that_only_shares_the_name_is_left_alone():
    assert steps(replace(STOPPED, clean_up_job={"metadata": {"name": "app-clean-up"}})) == []
