import copy
from dataclasses import replace
from datetime import timedelta

import pytest

from headrace.model.report import CopyReport, ParkedReport, Problem
from headrace_operator.autoscale.review import Review
from headrace_operator.plan.conditions import event_for, status_for
from tests.unit.operator.builders import NOW, edited, planned, pod, revision, running_app, steered, with_pods

APP = running_app()
CURRENT = revision(APP)
MISSING = Problem("MissingTopics", "waiting for the topic in")


def status(observed, now=NOW):
    return status_for(observed, steered(observed, now), planned(observed), Review(), now)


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
        ("TasksSettled", "True"),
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
        (second_pod(ready=False, idle=True, copies=[CopyReport("0_0", "incoming", False)]), "Restoring"),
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


def test_the_tasks_of_a_thread_that_hands_over_count_as_running():
    def available(**traits):
        observed = second_pod(**traits)
        observed.instances[1].threads[0].state = "stopping"
        return status(observed).condition("Available").status

    assert (available(), available(version=1)) == ("True", "False")


def test_moves_and_parked_tasks_are_counted_and_only_a_fault_makes_the_app_unready():
    moving = status(second_pod(moving_slots=1))
    assert (moving.moving_slots, moving.condition("TasksSettled").reason) == (1, "Moving")
    assert moving.condition("Ready").status == "True"
    failed = Problem("RecordFailed", "step 2 raised")
    parked = status(second_pod(problem=failed, parked=[ParkedReport("0_1", 3, failed)]))
    assert (parked.parked_tasks, parked.condition("TasksSettled").reason) == (1, "Parked")
    assert parked.condition("Ready").reason == "RecordFailed"


def with_standbys(*copies_of_pods):
    observed = running_app(len(copies_of_pods), standbys=1)
    pods = [
        pod(ordinal, revision(observed), total_tasks=len(copies_of_pods), copies=copies)
        for ordinal, copies in enumerate(copies_of_pods)
    ]
    return with_pods(observed, *pods)


def standby(task, warm=True, lag=2):
    return CopyReport(task, "standby", warm, lag, 100)


@pytest.mark.parametrize(
    ("copies", "figures", "reason"),
    [
        ([[standby("0_1")], [standby("0_0")]], (2, 2, 4, 200), "Warm"),
        ([[standby("0_1")], [standby("0_0", warm=False, lag=None)]], (2, 1, None, 200), "Warming"),
        ([[standby("0_1")], [CopyReport("0_0", "incoming", True, 0, 100)]], (2, 1, 2, 100), "Warming"),
        ([[standby("0_2")], [standby("0_2")], [standby("0_0")]], (3, 2, 6, 300), "Warming"),
        ([[], []], (0, 0, 0, 0), "Warm"),
    ],
    ids=["warm", "cold", "missing", "a spare and a missing one", "no stores"],
)
def test_standbys_are_counted(copies, figures, reason):
    result = status(with_standbys(*copies))
    assert tuple(result.standbys.model_dump().values()) == figures
    assert (result.condition("StandbysWarm").reason, result.condition("Ready").status) == (reason, "True")


def test_standbys_that_have_nowhere_to_go_are_wanted_and_explained():
    observed = with_standbys([])
    observed.instances[0].threads[0].tasks[0].has_stores = True
    result = status(observed)
    assert (result.standbys.wanted, result.standbys.warm) == (1, 0)
    assert (
        result.condition("StandbysWarm").message == "spec.standbys of 1 needs 2 instances, and the app has 1"
    )


def test_the_lag_of_standbys_is_no_reason_to_write_at_once():
    first, second = (status(with_standbys([standby("0_1", lag=lag)], [])) for lag in (1, 2))
    assert first != second
    assert first.without_gauges() == second.without_gauges()


def test_an_invalid_spec_still_reports_the_running_pods():
    result = status(edited(with_status(APP), topology=[{"filter": "value >"}]))
    assert [each.status for each in result.conditions] == ["False", "True", "False", "True", "True"]
    assert (result.summary.instances, result.revision, result.application_id) == ("2/2", CURRENT, "shop.app")


def test_time_alone_changes_no_status():
    observed = with_status(APP)
    assert status(observed, NOW + timedelta(hours=1)) == observed.status


def test_only_a_condition_that_flips_gets_a_new_transition_time():
    later = NOW + timedelta(hours=1)
    result = status(edited(with_status(APP), image="app:2"), later)
    assert [each.last_transition_time for each in result.conditions] == [NOW, NOW, later, NOW, later]


def test_a_fault_gets_one_warning():
    failing = status(second_pod(problem=MISSING))
    event = event_for(status(APP), failing)
    assert (event.reason, event.warning) == ("MissingTopics", True)
    assert event.message == "app-1: waiting for the topic in"
    assert event_for(failing, failing) is None
    assert not event_for(failing, status(APP)).warning


@pytest.mark.parametrize(
    ("waiting", "problem", "words"),
    [
        ("CrashLoopBackOff", None, "was OOMKilled, since its 256Mi ran out: the last line"),
        (
            None,
            Problem("InstanceKilled", "at offset 7"),
            "was OOMKilled, since its 256Mi ran out: at offset 7",
        ),
    ],
)
def test_a_kill_for_memory_is_named_as_one_whatever_the_log_says(waiting, problem, words):
    observed = copy.deepcopy(second_pod(waiting=waiting, problem=problem))
    killed = observed.instances[1]
    killed.pod["spec"]["containers"][0]["resources"] = {"limits": {"memory": "256Mi"}}
    killed.container_status["lastState"] = {
        "terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "the last line"}
    }
    ready = status(observed).condition("Ready")
    assert (ready.reason, ready.message) == ("OutOfMemory", f"app-1: container headrace {words}")


def test_the_lag_of_a_parked_task_counts():
    failed = Problem("RecordFailed", "step 2 raised")
    assert status(second_pod(problem=failed, parked=[ParkedReport("0_1", 3, failed, 2400)])).lag == 2400
    assert status(second_pod(problem=failed, parked=[ParkedReport("0_1", 3, failed)])).lag is None
