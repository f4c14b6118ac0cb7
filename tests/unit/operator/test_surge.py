"""The pod that is added for a rollout or an eviction of the only one, and for an upgrade of the runtime."""

import copy
from dataclasses import replace
from datetime import timedelta

import pytest
from msgspec import structs

from headrace.model.report import Problem
from headrace_operator.autoscale.autoscaler import Autoscaler
from headrace_operator.autoscale.review import Review, review
from headrace_operator.kinds import SURGE_ANNOTATION
from headrace_operator.plan.conditions import status_for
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
    steered,
    with_pods,
)

SINGLE = running_app(instances=1, storage={"size": "1Gi"})
EDITED = edited(SINGLE, commitInterval="2s")
OLD, NEW = revision(SINGLE), revision(EDITED)
SURGING = applied(EDITED)
EVICTED = pod(0, OLD, terminating=True)
FAILED = Problem("RecordFailed", "step 2 raised")
INVALID = {"topology": [{"filter": "value >"}]}
OVER_QUOTA = 'pods "app-1" is forbidden: exceeded quota: compute'


def step(observed, *pods):
    """The app with these pods, once the StatefulSet has been written."""
    return applied(with_pods(observed, *pods))


def aged(observed, seconds):
    observed = copy.deepcopy(observed)
    surge = structs.replace(observed.surge, since=NOW - timedelta(seconds=seconds))
    observed.stateful_set["metadata"]["annotations"][SURGE_ANNOTATION] = surge.encode()
    return observed


def empty(ordinal, revision, **traits):
    return pod(ordinal, revision, threads=0, draining_for=1, **traits)


def touched(observed):
    return drained(observed), deleted(observed)


def status(observed):
    return status_for(observed, steered(observed), planned(observed), Review(), NOW)


def told(observed):
    return [each.name for each in planned(observed).awaiting_successor]


def when_scaled(observed):
    return observed.stateful_set["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"]


def test_the_only_pod_is_replaced_while_an_added_one_stands_in():
    assert (SURGING.replicas, touched(EDITED), touched(SURGING)) == (2, ([], []), ([], []))
    assert touched(step(SURGING, pod(0, OLD), pod(1, NEW))) == (["app-0"], [])
    assert touched(step(SURGING, empty(0, OLD), pod(1, NEW))) == ([], ["app-0"])
    for first in ([empty(0, OLD, terminating=True)], [], [pod(0, NEW, waiting="ContainerCreating")]):
        between = step(SURGING, *first, pod(1, NEW))
        assert (between.replicas, touched(between)) == (2, ([], []))

    back = step(SURGING, pod(0, NEW, idle=True), pod(1, NEW))
    assert (back.replicas, touched(back)) == (2, (["app-1"], []))
    warming = pod(0, NEW, idle=True, ready=False, task_state="restoring")
    assert called_back(with_pods(back, warming, pod(1, NEW, annotation=0, draining_for=1))) == []
    removing = step(back, pod(0, NEW), empty(1, NEW))
    assert removing.replicas == 1
    done = step(removing, pod(0, NEW, total_tasks=1))
    assert (done.surge, status(done).condition("Ready").reason) == (None, "Running")


@pytest.mark.parametrize(("claims", "policy"), [([], "Delete"), (["state-app-1"], "Retain")])
def test_a_claim_goes_with_the_added_pod_only_if_it_was_made_for_it(claims, policy):
    surging = applied(replace(EDITED, claims=tuple({"metadata": {"name": name}} for name in claims)))
    surging = replace(surging, claims=({"metadata": {"name": "state-app-1"}},))
    removing = step(surging, pod(0, NEW), empty(1, NEW))
    stopping = step(removing, pod(0, NEW), empty(1, NEW, terminating=True))
    gone = step(stopping, pod(0, NEW))
    assert [*map(when_scaled, (surging, removing, stopping, gone))] == ["Retain", policy, policy, "Retain"]
    suspended = step(edited(removing, suspend=True), empty(0, NEW), empty(1, NEW))
    assert (suspended.replicas, when_scaled(suspended)) == (0, "Retain")


@pytest.mark.parametrize(
    "added",
    [pod(1, NEW, waiting="ImagePullBackOff"), pod(1, NEW, problem=FAILED), pod(1, NEW, ready=False)],
    ids=["bad image", "failing", "never ready"],
)
def test_a_bad_revision_stays_in_the_added_pod_and_a_revert_removes_that(added):
    stuck = step(aged(SURGING, 3600), pod(0, OLD), added)
    assert (stuck.replicas, touched(stuck)) == (2, ([], []))
    assert "app-1" in status(stuck).condition("Ready").message
    reverted = applied(edited(stuck, commitInterval="1s"))
    assert reverted.replicas == 1 or touched(reverted) == (["app-1"], [])
    assert step(reverted, pod(0, OLD), empty(1, NEW)).replicas == 1


def test_a_fix_replaces_the_added_pod_first():
    fixed = step(edited(SURGING, commitInterval="3s"), pod(0, OLD), pod(1, NEW, problem=FAILED))
    assert (fixed.replicas, touched(fixed)) == (2, ([], ["app-1"]))


def test_a_refused_edit_calls_the_drain_off_and_is_not_taken_for_a_scale_out():
    refused = with_pods(edited(SURGING, **INVALID), empty(0, OLD), pod(1, NEW))
    assert (called_back(refused), deleted(refused), planned(refused).size.instances) == (["app-0"], [], 1)


@pytest.mark.parametrize(
    "only",
    [pod(0, OLD, problem=FAILED), pod(0, OLD, waiting="CrashLoopBackOff"), pod(0, OLD, version=1)],
    ids=["failing", "down", "old runtime"],
)
def test_no_pod_is_added_for_one_with_nothing_to_hand_over(only):
    observed = step(EDITED, only)
    assert (observed.replicas, touched(observed)) == (1, ([], ["app-0"]))


def test_with_no_room_for_the_added_pod_the_rollout_says_so_and_then_goes_on_without():
    waiting = step(SURGING, pod(0, OLD), pod(1, NEW, unschedulable_for=299))
    ready = status(waiting).condition("Ready")
    assert (waiting.replicas, ready.reason) == (2, "Unschedulable")
    assert "With no room for it in 5 minutes" in ready.message

    late = with_pods(waiting, pod(0, OLD), pod(1, NEW, unschedulable_for=300))
    assert planned(late).actions[0].event.reason == "SurgeGivenUp"
    given_up = applied(late)
    assert (given_up.replicas, deleted(given_up)) == (1, [])
    assert touched(step(given_up, pod(0, OLD))) == ([], ["app-0"])
    assert step(given_up, EVICTED).replicas == 1
    assert step(given_up, pod(0, NEW)).surge is None


@pytest.mark.parametrize(
    ("refusal", "seconds", "replicas"), [(OVER_QUOTA, 299, 2), (OVER_QUOTA, 300, 1), ("PodSecurity", 3600, 2)]
)
def test_of_refusals_only_a_quota_means_that_there_is_no_room(refusal, seconds, replicas):
    assert applied(replace(aged(SURGING, seconds), pod_refusal=refusal)).replicas == replicas


def test_the_added_pod_gives_its_room_to_the_replaced_one_once():
    def with_added(added, seconds=300):
        return step(SURGING, pod(0, NEW, age=seconds, unschedulable_for=seconds), *added)

    assert deleted(with_added([pod(1, NEW)], 299)) == []
    assert deleted(with_added([pod(1, NEW)])) == ["app-1"]
    assert with_added([]).replicas == 2
    assert touched(with_added([pod(1, NEW, age=10)])) == ([], [])


def test_a_scale_out_keeps_the_added_pod_as_one_of_the_apps_own():
    observed = step(edited(SURGING, parallelism={"instances": 2}), pod(0, NEW), pod(1, NEW))
    assert (observed.replicas, observed.surge, touched(observed)) == (2, None, ([], []))


def test_the_added_pod_is_not_taken_for_growth():
    observed = with_pods(SURGING, pod(0, OLD), pod(1, NEW))
    result = status(observed)
    assert (result.instances, result.ready_instances, result.updated_instances) == (1, 1, 0)
    assert (result.summary.instances, result.surge_pod) == ("1/1", "app-1")
    scaled = with_pods(edited(SURGING, autoscale={}), pod(0, NEW), pod(1, NEW))
    outcome = review(Autoscaler(), scaled, steered(scaled), NOW)
    assert (outcome.decision.instances, outcome.hold.reason) == (1, "HandingOver")


def test_a_damaged_record_is_written_again():
    observed = copy.deepcopy(SURGING)
    observed.stateful_set["metadata"]["annotations"][SURGE_ANNOTATION] = "{}"
    assert planned(observed).surge.stage == "wanted"


def test_the_only_pod_is_told_of_a_successor_from_the_first_look_at_its_eviction():
    assert told(with_pods(SINGLE, EVICTED)) == ["app-0"]
    coming = step(step(SINGLE, EVICTED), EVICTED, pod(1, OLD, waiting="ContainerCreating"))
    assert (coming.replicas, told(aged(coming, 200))) == (2, ["app-0"])
    assert status(coming).condition("Ready").reason == "HandingOver"
    assert planned(with_pods(coming, pod(1, OLD))).actions == []
    assert drained(with_pods(coming, pod(0, OLD), pod(1, OLD))) == ["app-1"]


def test_while_an_edit_is_refused_a_pod_is_added_for_an_eviction_and_for_nothing_else():
    refused = edited(SINGLE, **INVALID)
    assert planned(with_pods(refused, pod(0, "earlier"))).actions == []
    surging = step(refused, EVICTED)
    assert (surging.replicas, surging.template, told(surging)) == (2, SINGLE.template, ["app-0"])
    back = step(surging, pod(0, OLD), pod(1, OLD))
    assert (back.replicas, drained(back)) == (2, ["app-1"])
    done = step(step(back, pod(0, OLD), empty(1, OLD)), pod(0, OLD))
    assert (done.replicas, done.surge, planned(done).actions) == (1, None, [])
    assert (
        applied(edited(done, topology=SINGLE.resource["spec"]["topology"])).stateful_set
        == SINGLE.stateful_set
    )


def test_an_eviction_does_not_wait_long_for_a_pod_that_cannot_start():
    surging = step(SINGLE, EVICTED)
    assert told(step(surging, EVICTED, pod(1, OLD, unschedulable_for=1))) == ["app-0"]
    assert told(step(aged(surging, 30), EVICTED, pod(1, OLD, waiting="ImagePullBackOff"))) == []
    full = step(aged(surging, 30), EVICTED, pod(1, OLD, unschedulable_for=30))
    assert (full.replicas, told(full)) == (1, [])


@pytest.mark.parametrize(
    "observed",
    [
        pytest.param(with_pods(edited(SINGLE, suspend=True), EVICTED), id="suspended"),
        pytest.param(with_pods(SINGLE, pod(0, OLD, terminating=True, version=1)), id="old runtime"),
        pytest.param(with_pods(SINGLE, empty(0, OLD, terminating=True)), id="drained"),
    ],
)
def test_a_pod_that_stops_is_not_kept_waiting(observed):
    assert (planned(observed).surge, told(observed)) == (None, [])


def test_no_successor_is_promised_by_a_stateful_set_that_is_being_deleted():
    observed = copy.deepcopy(with_pods(SINGLE, EVICTED))
    observed.stateful_set["metadata"]["deletionTimestamp"] = NOW.isoformat()
    assert told(observed) == []


PAIR = running_app(instances=2)
RELEASED = [pod(n, revision(PAIR), version=1) for n in (0, 1)]
UPGRADING = step(edited(PAIR, image="app:2"), *RELEASED)
UPGRADED = revision(UPGRADING)
AWAITING = pod(2, UPGRADED, idle=True, awaits_older_threads=True)


def test_an_upgrade_drains_every_old_pod_together_once_a_new_one_is_warm():
    warming = pod(2, UPGRADED, idle=True, ready=False, task_state="restoring", awaits_older_threads=True)
    assert UPGRADING.replicas == 3
    assert touched(UPGRADING) == touched(with_pods(UPGRADING, *RELEASED, warming)) == ([], [])
    assert touched(with_pods(UPGRADING, *RELEASED, AWAITING)) == (["app-0", "app-1"], [])

    left = [empty(n, revision(PAIR), version=1) for n in (0, 1)]
    leaving = pod(1, revision(PAIR), version=1, annotation=0, draining_for=1)
    assert deleted(with_pods(UPGRADING, left[0], leaving, AWAITING)) == []
    for added in (pod(2, UPGRADED), pod(2, UPGRADED, problem=FAILED)):
        observed = with_pods(UPGRADING, *left, added)
        assert (called_back(observed), deleted(observed)) == ([], ["app-0", "app-1"])

    starting = pod(1, UPGRADED, waiting="ContainerCreating")
    assert drained(with_pods(UPGRADING, pod(0, UPGRADED), starting, pod(2, UPGRADED))) == []
    assert drained(with_pods(UPGRADING, *(pod(n, UPGRADED) for n in range(3)))) == ["app-2"]


def test_an_image_that_turns_out_to_have_the_old_runtime_too_is_rolled_the_old_way():
    found_out = step(UPGRADING, *RELEASED, pod(2, UPGRADED, version=1))
    assert touched(found_out) == (["app-2"], [])
    removed = step(found_out, *RELEASED, empty(2, UPGRADED, version=1))
    rolling = step(removed, *RELEASED)
    assert (rolling.replicas, touched(rolling)) == (2, ([], ["app-1"]))


def test_a_new_runtime_under_the_same_tag_is_found_by_the_first_pod_that_is_replaced():
    restarted = step(edited(PAIR, commitInterval="2s"), *RELEASED)
    assert (restarted.replicas, touched(restarted)) == (2, ([], ["app-1"]))
    new = pod(1, revision(restarted), idle=True, awaits_older_threads=True)
    assert touched(with_pods(restarted, RELEASED[0], new)) == (["app-0"], [])
