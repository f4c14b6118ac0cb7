"""What the autoscaler makes of an observed app: when it holds, what it measures, and what is applied."""

from dataclasses import replace
from datetime import timedelta

import pytest

from headrace.model.report import InputReport, InstanceReport, Problem, TaskReport, ThreadReport
from headrace_operator.autoscale.autoscaler import Autoscaler
from headrace_operator.autoscale.review import review
from headrace_operator.autoscale.scaler import decide
from headrace_operator.size import Size
from headrace_operator.status import Status
from tests.unit.operator.builders import (
    NOW,
    annotated,
    edited,
    planned,
    pod,
    revision,
    running_app,
    steered,
    with_pods,
)

APP = running_app(autoscale={})
CURRENT = revision(APP)


def decided(observed, instances, threads, reason="ScaledUp"):
    return observed.with_status(Status(autoscale=decide(Size(instances, threads), reason, "", 0)))


def reviewed(observed):
    return review(Autoscaler(), observed, steered(observed), NOW)


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        (pod(1, "old"), "RollingOut"),
        (pod(1, CURRENT, task_state="restoring"), "Restoring"),
        (pod(1, CURRENT, waiting="ContainerCreating"), "Rebalancing"),
        (pod(1, CURRENT, moving_slots=1), "Moving"),
        (pod(1, CURRENT, lag=None), "NoData"),
        (pod(1, CURRENT, problem=Problem("KafkaUnreachable", "")), "NoData"),
    ],
)
def test_the_size_holds(second, reason):
    observed = decided(with_pods(APP, pod(0, CURRENT), second), 2, 1)
    outcome = reviewed(observed)
    assert (outcome.hold.reason, outcome.decision) == (reason, observed.status.autoscale)


def test_the_decision_outranks_parallelism_but_not_the_bounds_or_suspend():
    observed = decided(APP, 3, 4)
    assert planned(observed).size == Size(3, 4)
    assert planned(edited(observed, suspend=True)).size.instances == 0
    assert planned(edited(observed, autoscale={"adviceOnly": True})).size == Size(2, 1)
    assert planned(edited(observed, autoscale=None)).size == Size(2, 1)
    narrowed = edited(observed, autoscale={"threads": {"max": 2}})
    assert (reviewed(narrowed).decision.size, revision(narrowed)) == (Size(3, 2), CURRENT)


def test_an_app_that_lost_its_status_keeps_the_size_of_its_stateful_set():
    assert reviewed(edited(APP, parallelism={"instances": 1})).decision.size == Size(2, 1)


def test_a_pod_gives_up_threads_only_once_the_pod_that_takes_them_runs():
    old = pod(0, CURRENT, threads=4, total_tasks=1)
    waiting = with_pods(decided(APP, 2, 3), old, pod(1, CURRENT, threads=3, waiting="ContainerCreating"))
    assert (annotated(waiting), reviewed(waiting).hold) == ({}, None)
    assert list(annotated(with_pods(waiting, old, pod(1, CURRENT, threads=3)))) == ["app-0"]


def after_a_minute(stages, *, cpu=0.0, waiting=False, changelog=0, limits=None, **spec):
    """One thread with 16 slots. A stage is its records a second in and out, and its share of busy time."""
    observed, autoscaler = running_app(instances=1, **{"autoscale": {}, **spec}), Autoscaler()
    observed = decided(observed, 1, 1)
    observed.instances[0].pod["spec"]["containers"][0]["resources"] = {"limits": limits or {}}
    for second in range(60):
        tasks = []
        for stage, (arriving, processed, busy) in enumerate(stages):
            done, end = processed * second // 16, arriving * second // 16
            inputs = [InputReport("topic", done, end, 0, internal=stage > 0)]
            tasks += [
                TaskReport(
                    f"{stage}_{n}", "running", 0, 0, inputs, done, busy * second / 16, changelog, waiting
                )
                for n in range(16)
            ]
        busy = second * sum(stage[2] for stage in stages)
        thread = ThreadReport(0, "running", tasks, len(tasks), None, second, busy, cpu * second)
        instance = replace(observed.instances[0], report=InstanceReport("app-0", True, 1, [thread]))
        outcome = review(
            autoscaler, with_pods(observed, instance), steered(observed), NOW + timedelta(seconds=second)
        )
        if outcome.decision != observed.status.autoscale:
            break
    return outcome.decision.size


THREEFOLD = [(4000, 1600, 1.0)]


def test_a_repartition_topic_is_charged_with_the_input_that_has_not_reached_it():
    assert (
        after_a_minute([(4000, 1600, 0.2), (16_000, 16_000, 0.8)]) == after_a_minute(THREEFOLD) == Size(1, 4)
    )


def test_instances_are_added_once_a_pods_cpu_or_memory_is_used_up():
    assert after_a_minute(THREEFOLD, cpu=0.1, resources={"limits": {"cpu": 2}}) == Size(1, 4)
    assert after_a_minute(THREEFOLD, cpu=1.0, resources={"limits": {"cpu": 2}}) == Size(2, 2)
    assert after_a_minute(THREEFOLD, resources={"limits": {"memory": "256Mi"}}) == Size(4, 1)


def test_the_limits_that_the_container_really_has_come_before_the_spec():
    spec = {"resources": {"limits": {"cpu": 8, "memory": "8Gi"}}}
    assert after_a_minute(THREEFOLD, cpu=1.0, limits={"cpu": "2"}, **spec) == Size(2, 2)
    assert after_a_minute(THREEFOLD, limits={"memory": "256Mi"}, **spec) == Size(4, 1)


def test_state_asks_for_no_more_threads_since_moves_are_warm():
    assert after_a_minute(THREEFOLD, changelog=2_000_000) == after_a_minute(THREEFOLD)


@pytest.mark.parametrize(("waiting", "instances"), [(False, 0), (True, 1)])
def test_a_waiting_window_or_timer_keeps_an_idle_app_awake(waiting, instances):
    autoscale = {"instances": {"min": 0}, "sleepAfter": "10s"}
    assert after_a_minute([(0, 0, 0)], waiting=waiting, autoscale=autoscale).instances == instances
