"""Revisions that fail, and one that does not, under input. The apps run side by side, to save time."""

import contextlib
import json
from datetime import datetime

import pytest

from tests.cluster.counting import CountingApp
from tests.cluster.gitops import argo_health
from tests.harness.image import released_image
from tests.harness.waiting import wait_for

RATE = 60
MISSPELT = {"mapValues": "value.lwoer()"}
# Of the 240 words, the 24 that end in 7 fail.
ONE_IN_TEN = {"mapValues": "value if value[-1] != '7' else 1 / 0"}
FAILS_ON_BAD = {"mapValues": "value if value != 'bad' else 1 / 0"}
LONG_SOAK, SHORT_SOAK = "10m", 8


def with_step(app, *steps):
    source, *rest = app.topology()
    return [source, *steps, *rest]


@pytest.fixture(scope="module")
def apps(cluster, broker, namespace):
    """Each has run under input, and has just been edited."""
    names = ("typo", "stalling", "paused", "noisy", "unpulled", "renamed", "crashing", "vintage")
    apps = {
        name: CountingApp(cluster, namespace, name, broker, 4 if name in names[:2] else 2) for name in names
    }
    typo, stalling, paused, noisy, unpulled, renamed, crashing, vintage = apps.values()
    two, soak = {"instances": 2}, {"soak": LONG_SOAK}
    released = cluster.import_image(released_image())
    with contextlib.ExitStack() as cleanup:
        for app in apps.values():
            cleanup.callback(app.delete)
        typo.start(parallelism=two, rollout=soak, onError=typo.keep_dead_letters())
        stalling.start(parallelism=two, rollout=soak)
        paused.start(rollout={**soak, "onFailure": "pause"}, onError=paused.keep_dead_letters())
        noisy.start(
            topology=with_step(noisy, ONE_IN_TEN),
            rollout={"soak": f"{SHORT_SOAK}s"},
            onError=noisy.keep_dead_letters(),
        )
        unpulled.start(rollout={"progressDeadline": "10s"})
        renamed.start(rollout=soak, onError=renamed.keep_dead_letters())
        crashing.start(rollout=soak, code="import os, time")
        vintage.start(image=released, rollout=soak, onError=vintage.keep_dead_letters())
        for app in apps.values():
            app.wait_until_ready()
            app.feeding = cleanup.enter_context(contextlib.ExitStack())
            app.feeding.enter_context(app.fed(RATE))
            app.before, app.good = app.containers(), app.status()["revision"]
            app.good_spec = app.get(app.resource)["spec"]
        for app in apps.values():
            wait_for("a past to compare with", lambda app=app: app.expected.total() > 5 * RATE)
        crashing.edit(topology=with_step(crashing, {"peek": "os._exit(3)"}))
        for app in (typo, stalling, paused, vintage):
            app.edit(topology=with_step(app, MISSPELT))
        noisy.edit(topology=with_step(noisy, ONE_IN_TEN, {"filter": "value"}))
        unpulled.edit(image="localhost/absent:dev")
        topology = json.loads(json.dumps(with_step(renamed, MISSPELT)).replace('"counts"', '"fresh"'))
        renamed.edit(topology=topology, discardStores=["counts"])
        yield apps


def wait_until_back(app, instances):
    def is_back():
        status = app.status()
        tasks = status["tasks"]
        return (app.revisions(), status["readyInstances"], status["runningTasks"]) == (
            [app.good] * instances,
            instances,
            tasks,
        )

    wait_for("the last good revision on every pod", is_back, timeout=90)


def finish(app):
    app.wait_for_more_output()
    app.feeding.close()
    app.wait_for_exact_counts()


def test_a_revision_that_dead_letters_every_record_is_stopped_early_and_reverted(apps):
    app = apps["typo"]
    spec = app.get(app.resource)["spec"]
    message = app.wait_for_reason("RolloutReverted", timeout=90)
    assert "records of typo-in failed (100%)" in message and f"gone back to {app.good}" in message
    wait_until_back(app, 2)
    finish(app)
    assert app.containers()["typo-0"] == app.before["typo-0"]
    assert app.pod_steps() == ["Draining 1", "ReplacingPod 1", "Halting 1", "ReplacingPod 1"]
    print(f"{len(app.kafka.read(app.dead_letters))} of {app.expected.total()} records were dead-lettered")

    resource = app.get(app.resource)
    assert resource["spec"] == spec
    assert (resource["status"]["phase"], app.condition("Ready")["status"]) == ("Failed", "False")
    assert (app.condition("Stalled")["reason"], argo_health(resource)) == ("RolloutReverted", "Degraded")
    assert [event["type"] for event in app.events("RolloutReverted")] == ["Warning"]


def test_a_revision_that_stops_at_its_first_record_stalls_no_partition(apps):
    app = apps["stalling"]
    assert "RecordFailed in stalling-1" in app.wait_for_reason("RolloutReverted", timeout=90)
    wait_until_back(app, 2)
    finish(app)
    assert app.containers()["stalling-0"] == app.before["stalling-0"]
    app.delete()


def test_a_revision_that_crashes_twice_is_reverted_with_its_record(apps):
    app = apps["crashing"]
    message = app.wait_for_reason("RolloutReverted", timeout=90)
    assert "ThreadCrashed in crashing-1" in message and "while it processed topic crashing-in" in message
    wait_until_back(app, 1)
    finish(app)
    app.delete()


def test_a_revision_on_the_released_runtime_is_judged_and_reverted_too(apps):
    app = apps["vintage"]
    assert "records failed" in app.wait_for_reason("RolloutReverted", timeout=90)
    wait_until_back(app, 1)
    finish(app)
    app.delete()


def test_a_paused_canary_is_kept_and_runs_nothing(apps):
    app = apps["paused"]
    assert "Its pods are kept" in app.wait_for_reason("RolloutPaused", timeout=90)
    wait_for("the canary to stop", lambda: app.report(1)["threads"] == [])
    finish(app)
    assert "lwoer" in app.kubectl("logs", "paused-1")
    assert app.containers()["paused-0"] == app.before["paused-0"]
    app.delete()


def test_a_revision_that_fails_as_many_records_as_the_old_one_soaks_and_passes(apps):
    app = apps["noisy"]
    followed = app.headrace("rollout", "status", app.name, "--timeout=2m").stdout
    assert followed.splitlines()[-1].startswith("Running: All 4 tasks")
    finish(app)
    assert [each["state"] for each in app.rollouts()] == ["Complete", "Complete"]
    added, passed, drained = (
        datetime.fromisoformat(min(each["firstTimestamp"] for each in app.events(reason)))
        for reason in ("AddingPod", "CanaryPassed", "Draining")
    )
    assert (passed - added).total_seconds() >= SHORT_SOAK and drained >= passed
    assert (app.status()["phase"], len(app.children("configmaps"))) == ("Healthy", 2)
    assert argo_health(app.get(app.resource)) == "Healthy"
    app.delete()


def test_a_revision_that_never_starts_is_reverted_at_its_deadline(apps):
    app = apps["unpulled"]
    message = app.wait_for_reason("RolloutReverted")
    assert "progressDeadline of 10s: ImagePullFailed" in message and "localhost/absent:dev" in message
    wait_until_back(app, 1)
    finish(app)
    assert app.containers() == app.before
    app.delete()


def test_an_app_does_not_go_back_to_a_store_that_has_missed_records(apps):
    app = apps["renamed"]
    message = app.wait_for_reason("RolloutPaused", timeout=90)
    assert "does not go back" in message and "its store 'counts' lacks" in message
    wait_for("every thread to stop", lambda: [app.report(n)["threads"] for n in (0, 1)] == [[], []])
    refused = app.headrace("rollout", "undo", app.name, check=False)
    assert refused.returncode == 1 and "not safe to go back to" in refused.stderr

    # The canary dead-lettered all that it took, so this store happens to have missed no counted record.
    app.headrace("rollout", "undo", app.name, "--force")
    app.wait_until_ready()
    finish(app)
    app.delete()


@pytest.mark.long
def test_a_failure_outlasts_scaling_and_a_new_operator_until_it_is_undone(apps, operator):
    app = apps["typo"]
    with operator.stopped():
        app.edit(parallelism={"threads": 2})
        assert argo_health(app.get(app.resource)) == "Progressing"
    wait_for("the threads", lambda: app.status()["threads"] == 4)
    failed = app.headrace("rollout", "status", app.name, check=False)
    assert failed.returncode == 1 and "RolloutReverted" in failed.stderr
    history = app.headrace("rollout", "history", app.name).stdout.splitlines()
    assert [row.split()[2] for row in history] == ["STATE", "Complete", "Reverted"]

    containers = app.containers()
    app.headrace("rollout", "undo", app.name)
    app.headrace("rollout", "status", app.name, "--timeout=1m")
    assert app.get(app.resource)["spec"] == app.good_spec | {"parallelism": {"instances": 2, "threads": 2}}
    assert app.containers() == containers
    with app.fed(RATE):
        app.wait_for_more_output()
    app.wait_for_exact_counts()


@pytest.mark.long
def test_bad_input_fails_neither_the_edit_that_mends_an_app_nor_a_canary_under_a_new_operator(
    cluster, broker, namespace, operator, request
):
    app = CountingApp(cluster, namespace, "mended", broker, 4)
    request.addfinalizer(app.delete)
    app.start(topology=with_step(app, FAILS_ON_BAD), parallelism={"instances": 2})
    app.wait_until_ready()
    with app.fed(4 * RATE):
        app.bad_every = 101
        app.wait_for_reason("RecordFailed")
        app.edit(onError=app.keep_dead_letters())
        app.headrace("rollout", "status", app.name, "--timeout=2m")

        app.bad_every = None
        app.edit(topology=with_step(app, FAILS_ON_BAD, {"filter": "value"}), rollout={"soak": "20s"})
        wait_for("the canary to work", lambda: app.rollouts()[-1]["soakingSince"], timeout=90)
        with operator.stopped():
            app.bad_every, bad = 3, app.expected["bad"]
            wait_for("a burst of bad input", lambda: app.expected["bad"] > bad + 500)
            app.bad_every = None
        app.headrace("rollout", "status", app.name, "--timeout=2m")
    app.wait_for_exact_counts()
