import itertools
from dataclasses import replace

import pytest

from headrace.model.report import Outcome, Problem
from headrace_operator.kinds import THREADS_ANNOTATION
from headrace_operator.rollouts import errors
from headrace_operator.status import MAX_ROLLOUTS
from tests.unit.operator.world import World

THREE = {"instances": 3, "threads": 1}


@pytest.fixture
def world():
    world = World()
    world.images = {
        "dead-letters": {"failing": 100},
        "a-little-worse": {"failing": 2},
        "stops": {"problem": Problem("RecordFailed", "step 2 raised")},
        "absent": {"waiting": "ImagePullBackOff"},
        "waits": {"problem": Problem("MissingTopics", "waiting for the topic in")},
    }
    return world


@pytest.fixture
def app(world):
    return world.add(image="good", parallelism=THREE)


def states(app):
    return [each.state for each in app.status.rollouts]


def test_only_one_pod_has_a_new_revision_until_it_has_soaked(world, app):
    app.edit(image="next")
    world.run(14)
    assert (app.images, app.status.phase) == (["good", "good", "next"], "Progressing")
    assert "soaks in app-2" in app.status.condition("Reconciling").message
    world.run(20)
    assert (app.images, app.status.phase, states(app)) == (["next"] * 3, "Healthy", ["Complete"] * 2)
    assert app.status.condition("Reconciling") is None


@pytest.mark.parametrize(
    ("image", "looks", "words"),
    [
        ("dead-letters", 9, "100 of 100 records of in failed"),
        ("stops", 9, "RecordFailed in app-2"),
        ("a-little-worse", 25, "failed (2%)"),
        ("absent", 145, "no progress in the progressDeadline of 11m: ImagePullFailed"),
    ],
)
def test_a_revision_that_fails_is_reverted_and_stays_so(world, app, image, looks, words):
    app.edit(image=image)
    world.run(looks)
    assert (app.images, app.deleted) == (["good"] * 3, ["app-2", "app-2"])
    world.change_leader()
    app.edit(parallelism={"instances": 4, "threads": 1})
    world.run(20)
    assert (app.images, app.status.phase, app.ready.reason) == (["good"] * 4, "Failed", "RolloutReverted")
    assert words in app.status.condition("Stalled").message
    app.edit(image="good")
    world.run(2)
    assert (app.status.phase, app.deleted) == ("Healthy", ["app-2", "app-2"])


def test_a_fault_that_passes_before_the_deadline_is_waited_for(world, app):
    app.edit(image="waits")
    world.run(60)
    assert (app.ready.reason, app.status.phase) == ("MissingTopics", "Progressing")
    del world.images["waits"]
    world.run(30)
    assert (app.images, app.status.phase) == (["waits"] * 3, "Healthy")


@pytest.mark.parametrize("turns_bad_after", [-100, 0, 8])
def test_input_that_is_bad_for_every_pod_is_not_the_revisions_fault(world, app, turns_bad_after):
    world.bad_input = 30 * (turns_bad_after < 0)
    world.run(100)
    app.edit(image="next")
    world.run(max(0, turns_bad_after))
    world.bad_input = 30
    world.run(40)
    assert (app.images, app.status.phase) == (["next"] * 3, "Healthy")


@pytest.mark.parametrize("has_run", [False, True])
@pytest.mark.parametrize(("bad_input", "failing", "image"), [(30, 0, "next"), (0, 30, "good")])
def test_a_new_leader_knows_what_failed_in_which_pods_before_it_came(
    world, app, has_run, bad_input, failing, image
):
    world.run(100)
    app.edit(image="next")
    while "next" not in app.images:
        world.run(1)
    world.run(has_run)
    for pod in app.pods.values():
        failed = 10 * (bad_input + failing * (pod["image"] == "next"))
        pod["outcome"] = Outcome(pod["outcome"].records + 1000, pod["outcome"].failed + failed)
    world.change_leader()
    world.run(40)
    assert (app.images, app.status.rollout.before_canary) == ([image] * 3, None)


def test_wider_limits_try_a_failed_revision_again(world, app):
    app.edit(image="a-little-worse")
    world.run(30)
    app.edit(rollout={"maxErrorPercent": 5})
    world.run(40)
    assert (app.images, states(app)) == (["a-little-worse"] * 3, ["Complete", "Reverted", "Complete"])


def test_a_later_pod_that_fails_reverts_them_all(world, app):
    app.edit(image="next")
    while app.images.count("next") < 2:
        world.run(1)
    world.images["next"] = {"failing": 100}
    world.run(15)
    assert (app.images, app.ready.reason) == (["good"] * 3, "RolloutReverted")


@pytest.mark.parametrize(("instances", "images"), [(1, ["good", "stops"]), (2, ["good", "stops"])])
def test_a_paused_canary_stays_halted_until_it_is_reverted_after_all(world, instances, images):
    app = world.add(image="good", parallelism={"instances": instances}, rollout={"onFailure": "pause"})
    app.edit(image="stops")
    world.run(40)
    assert (app.images, app.ready.reason) == (images, "RolloutPaused")
    assert app.pods[1]["annotations"][THREADS_ANNOTATION] == "-1"
    app.edit(rollout={"onFailure": "revert"})
    world.run(15)
    assert (app.images, app.ready.reason) == (["good"] * instances, "RolloutReverted")


def test_a_canary_that_gets_no_task_is_given_those_of_a_pod_that_stays_until_it_has_passed(world):
    app = world.add(image="good", parallelism={"instances": 1})
    world.images["next"] = {"idle": True}
    app.edit(image="next")
    while app.pods[0]["annotations"][THREADS_ANNOTATION] != "0":
        world.run(1)
    del world.images["next"]
    world.run(11)
    assert app.images == ["good", "next"]
    world.run(15)
    assert (app.images, app.status.phase) == (["next"], "Healthy")


def test_a_canary_is_still_stopped_while_a_later_edit_is_refused(world, app):
    app.edit(image="next")
    world.run(6)
    app.edit(topology=[{"filter": "value >"}])
    world.images["next"] = {"failing": 100}
    world.run(3)
    assert (app.ready.reason, app.pods[2]["annotations"][THREADS_ANNOTATION]) == ("InvalidTopology", "-1")


def test_an_edit_while_suspended_is_judged_when_the_app_resumes(world, app):
    app.edit(suspend=True, image="dead-letters")
    world.run(200)
    assert (app.status.phase, states(app)) == ("Suspended", ["Complete", "Canary"])
    app.edit(suspend=False)
    world.run(10)
    assert (app.images, app.ready.reason) == (["good"] * 3, "RolloutReverted")


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ({"stores": ["a", "b"]}, {"stores": ["a"]}, "its store 'b' lacks"),
        ({"stores": ["a"]}, {"stores": ["a"], "store_versions": {"a": 2}}, "values of a later version"),
        ({"version": 1}, {}, "its runtime cannot read"),
    ],
)
def test_an_app_stops_where_going_back_would_misread_state(world, old, new, why):
    world.images |= {"good": old, "dead-letters": {"failing": 100, **new}}
    app = world.add(image="good")
    app.edit(image="dead-letters")
    world.run(20)
    assert app.ready.reason == "RolloutPaused" and why in app.ready.message
    assert {each["annotations"][THREADS_ANNOTATION] for each in app.pods.values()} == {"-1"}
    app.edit(image="absent")
    world.run(150)
    assert app.ready.reason == "RolloutPaused" and "good" not in app.images
    app.edit(image="fixed")
    world.run(40)
    assert (app.images, app.status.phase) == (["fixed"] * 2, "Healthy")


@pytest.mark.parametrize(
    "new",
    [{"stores": ["a", "b"], "store_versions": {"b": 2}, "failing": 100}, {"waiting": "ImagePullBackOff"}],
)
def test_an_app_goes_back_past_an_added_store_or_a_revision_that_never_ran(world, new):
    world.images |= {"good": {"stores": ["a"]}, "bad": new}
    app = world.add(image="good")
    app.edit(image="bad", discardStores=["a"])
    world.run(150)
    assert (app.images, app.ready.reason) == (["good"] * 2, "RolloutReverted")


def test_a_first_revision_is_not_judged_and_fails_only_for_as_long_as_its_fault_lasts(world):
    app = world.add(image="waits")
    assert app.status.phase == "Progressing"
    world.run(140)
    assert (app.status.phase, app.ready.reason) == ("Failed", "MissingTopics")
    del world.images["waits"]
    world.run(2)
    assert app.status.phase == "Healthy"


def test_the_history_is_short_and_keeps_the_last_good_revision(world, app):
    good = app.status.revision
    for number in range(2 * MAX_ROLLOUTS):
        app.edit(image="stops", commitInterval=f"{number + 2}s")
        world.run(10)
    assert (len(app.status.rollouts), app.status.rollouts[0].revision) == (MAX_ROLLOUTS, good)
    assert (app.images, len(app.observed.config_maps)) == (["good"] * 3, 2)


def test_without_the_good_revisions_config_map_the_canary_is_stopped_and_no_pod_is_replaced(world, app):
    good = app.observed.config_map(app.status.revision)
    app.edit(image="dead-letters")
    world.run(2)
    app.observed = replace(
        app.observed, config_maps=tuple(it for it in app.observed.config_maps if it != good)
    )
    world.run(20)
    assert (app.images, app.pods[2]["annotations"][THREADS_ANNOTATION]) == (
        ["good", "good", "dead-letters"],
        "-1",
    )
    assert "is gone" in app.ready.message


def evidence(new, old, margin=1):
    new, old = ({task: Outcome(*counts) for task, counts in each.items()} for each in (new, old))
    return errors.worst_excess(new, errors.baseline(old), (), margin).evidence


def test_one_bad_record_proves_nothing_and_a_handful_of_nothing_else_does():
    clean = {"in/0": (100_000, 0)}
    assert evidence({"in/0": (1, 1)}, clean) == 0
    assert evidence({"in/0": (6, 6)}, clean) > errors.CLEAR
    assert evidence({"in/0": (1000, 1000)}, clean, margin=100) == 0


def test_a_partition_that_was_always_bad_is_compared_with_itself():
    old = {"in/0": (1000, 300), **{f"in/{n}": (1000, 0) for n in range(1, 30)}}
    assert evidence({"in/0": (1000, 310)}, old) == 0
    assert evidence({"in/1": (1000, 310)}, old) > errors.CLEAR


def test_a_busy_stage_does_not_hide_one_that_fails():
    old = {"in/0": (1000, 0), "words/0": (100_000, 0)}
    assert evidence({"in/0": (1000, 200), "words/0": (100_000, 0)}, old) > errors.CLEAR


@pytest.mark.parametrize("counts", [(0, 5), (-3, -9), (10, 10**6), (10**18, 10**18)])
def test_a_pods_own_figures_cannot_break_the_judge(counts):
    assert evidence({"in/0": (10, 0), "other/0": counts}, {"in/0": counts}) >= 0


@pytest.mark.parametrize("instances", [1, 3])
@pytest.mark.parametrize(("failing", "image"), [(10, "skips"), (100, "good")])
def test_an_app_that_bad_input_has_stopped_takes_an_edit_that_passes_over_some_of_it(
    world, instances, failing, image
):
    app = world.add(image="good", parallelism={"instances": instances})
    world.run(30)
    world.images |= {"good": world.images["stops"], "skips": {"failing": failing}}
    world.run(2)
    app.edit(image="skips", onError="skip")
    world.run(60)
    assert set(app.images) == {image}
    assert ("nothing to compare with" in app.ready.message) == (image == "good")


@pytest.mark.parametrize("instances", [1, 3])
@pytest.mark.parametrize("ran_well", [True, False])
@pytest.mark.parametrize(("image", "last"), [("mended", "Healthy"), ("stops", "Failed")])
def test_an_edit_of_a_broken_app_has_not_failed_until_its_own_pods_do(
    world, instances, ran_well, image, last
):
    world.images["broken"] = {} if ran_well else world.images["stops"]
    app = world.add(image="broken", parallelism={"instances": instances})
    world.images["broken"] = world.images["stops"]
    world.run(2)
    assert app.status.phase == "Failed"
    app.edit(image=image)
    phases = []
    for _ in range(60):
        world.run(1)
        phases.append(app.status.phase)
    assert [phase for phase, _ in itertools.groupby(phases)] == ["Progressing", last]
