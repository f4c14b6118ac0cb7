import copy
from dataclasses import replace
from datetime import timedelta

import pytest

from headrace.model.report import Problem
from headrace_operator.autoscale.review import Review
from headrace_operator.plan.conditions import event_for, status_for
from tests.unit.operator.builders import NOW, edited, planned, pod, revision, running_app, with_pods

APP = running_app()
CURRENT = revision(APP)
MISSING = Problem("MissingTopics", "waiting for the topic in")


def status(observed, now=NOW):
    return status_for(observed, planned(observed), Review(), now)


def second_pod(**traits):
    return with_pods(APP, pod(0, CURRENT), pod(1, CURRENT, **traits))


def with_status(observed):
    written = status(observed).model_dump(mode="json", by_alias=True, exclude_none=True)
    return replace(observed, resource={**observed.resource, "status": written})


def test_a_settled_app_is_ready():
    result = status(with_pods(APP, pod(0, CURRENT, lag=3), pod(1, CURRENT, lag=4)))
    assert [(each.type, each.status) for each in result.conditions] == [
        ("Accepted", "True"),
        ("Available", "True"),
        ("Ready", "True"),
    ]
    assert (result.summary.instances, result.threads, result.summary.tasks, result.lag) == (
        "2/2",
        2,
        "2/2",
        7,
    )


@pytest.mark.parametrize(
    ("observed", "reason"),
    [
        (with_pods(APP, pod(0, CURRENT)), "Starting"),
        (second_pod(waiting="ContainerCreating"), "Starting"),
        (second_pod(terminating=True), "Starting"),
        (second_pod(ready=False, task_state="restoring"), "Restoring"),
        (second_pod(total_tasks=3), "Rebalancing"),
        (second_pod(problem=MISSING), "MissingTopics"),
        (second_pod(waiting="ErrImagePull"), "ImagePullFailed"),
        (second_pod(waiting="CreateContainerConfigError"), "ContainerFailed"),
        (second_pod(annotation=0, draining_for=0), "ChangingThreads"),
        (with_pods(APP, pod(0, CURRENT), replace(pod(1, CURRENT), report=None)), "InstanceUnreachable"),
        (replace(APP, pod_refusal="exceeded quota"), "PodRefused"),
        (edited(APP, image="app:2"), "RollingOut"),
        (edited(APP, parallelism={"instances": 2, "threads": 2}), "ChangingThreads"),
        (edited(APP, parallelism={"instances": 1}), "ScalingIn"),
        (edited(APP, suspend=True), "ScalingIn"),
        (with_pods(edited(APP, suspend=True)), "Suspended"),
        (with_pods(edited(APP, parallelism={"instances": 0})), "ScaledToZero"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ready_is_false_and_says_why(observed, reason):
    ready = status(observed).condition("Ready")
    assert (ready.status, ready.reason, ready.observed_generation) == ("False", reason, observed.generation)


def test_a_crash_loop_gives_the_containers_last_words():
    observed = copy.deepcopy(second_pod(waiting="CrashLoopBackOff"))
    observed.instances[1].container_status["lastState"] = {
        "terminated": {"exitCode": 2, "message": "no db\n"}
    }
    assert (
        status(observed).condition("Ready").message == "app-1: container headrace exited with code 2: no db"
    )


@pytest.mark.parametrize("observed", [second_pod(lag=None), with_pods(APP, pod(0, CURRENT, lag=5))])
def test_lag_is_absent_unless_every_task_reports_it(observed):
    assert status(observed).lag is None


def test_an_invalid_spec_still_reports_the_running_pods():
    result = status(edited(with_status(APP), topology=[{"filter": "value >"}]))
    assert [each.status for each in result.conditions] == ["False", "True", "False"]
    assert (result.summary.instances, result.revision, result.application_id) == ("2/2", CURRENT, "shop.app")


def test_time_alone_changes_no_status():
    observed = with_status(APP)
    assert status(observed, NOW + timedelta(hours=1)) == observed.status


def test_only_a_condition_that_flips_gets_a_new_transition_time():
    later = NOW + timedelta(hours=1)
    result = status(edited(with_status(APP), image="app:2"), later)
    assert [each.last_transition_time for each in result.conditions] == [NOW, NOW, later]


def test_a_fault_gets_one_warning():
    failing = status(second_pod(problem=MISSING))
    event = event_for(status(APP), failing)
    assert (event.reason, event.warning) == ("MissingTopics", True)
    assert event.message == "app-1: waiting for the topic in"
    assert event_for(failing, failing) is None
    assert not event_for(failing, status(APP)).warning
