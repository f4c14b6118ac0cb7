"""The life of the example app. The tests are one story, and run in order."""

import json
import time

import pytest

from tests.cluster.installation import create_namespace
from tests.cluster.word_count import BOOK, INPUT, OUTPUT, PARTITIONS, WordCount
from tests.harness.waiting import wait_for

CHAPTER = BOOK[100:500]
# Half of the default failoverTimeout, which tasks would wait out if a pod stopped without leaving.
HANDOVER_SECONDS = 15


@pytest.fixture(scope="module")
def app(cluster, broker, operator):
    app = WordCount(cluster, create_namespace(cluster, "books"), broker)
    for topic in (INPUT, OUTPUT):
        broker.create_topic(topic, PARTITIONS)
    app.apply_example()
    app.wait_until_ready()
    yield app
    app.delete()


def counts_carry_on(app):
    app.feed(CHAPTER)
    app.wait_for_exact_counts()


def members(app):
    return len(app.kafka.describe_group(app.status()["applicationId"]).members)


def test_ready_means_two_pods_of_two_threads_with_every_task_running(app):
    reports = [json.loads(app.http_get(ordinal, "/status")) for ordinal in (0, 1)]
    threads = [thread for report in reports for thread in report["threads"]]
    assert [len(report["threads"]) for report in reports] == [2, 2]
    assert [task["state"] for thread in threads for task in thread["tasks"]] == ["running"] * 2 * PARTITIONS
    assert members(app) == 4


def test_the_counts_of_a_book_are_exact(app):
    app.feed(BOOK)
    assert len(app.wait_for_exact_counts()) > 1000
    assert "headrace_" in app.http_get(0, "/metrics")


def test_kubectl_get_shows_instances_threads_tasks_lag_and_age(app):
    row = wait_for("the lag to be 0", lambda: app.row()["LAG"] == "0" and app.row())
    assert row.pop("AGE").endswith(("s", "m"))
    expected = {"READY": "2/2", "THREADS": "4", "TASKS": "8/8", "LAG": "0", "STATUS": "Running"}
    assert row == {"NAME": "wordcount", **expected}


def test_the_app_owns_its_children_and_has_no_finalizer(app):
    resource = app.get(app.resource)
    children = app.children("statefulsets,services,configmaps,poddisruptionbudgets")
    assert [child["kind"] for child in children] == [
        "StatefulSet",
        "Service",
        "ConfigMap",
        "PodDisruptionBudget",
    ]
    assert {child["metadata"]["ownerReferences"][0]["uid"] for child in children} == {
        resource["metadata"]["uid"]
    }
    assert children[1]["spec"]["clusterIP"] == "None"
    assert resource["status"]["observedGeneration"] == resource["metadata"]["generation"]
    assert "finalizers" not in resource["metadata"]
    assert len(app.events("Created")) == 4
    wait_for(
        "one disruption to be allowed", lambda: app.get("pdb/wordcount")["status"]["disruptionsAllowed"] == 1
    )


def test_kubectl_scale_adds_a_pod_and_removes_one_without_a_failover(app):
    before = app.containers()
    app.kubectl("scale", app.resource, "--replicas=3")
    app.wait_until_ready()
    scale = app.get(app.resource, "--subresource=scale")["status"]
    assert scale["replicas"] == len(app.get("pods", f"--selector={scale['selector']}")["items"]) == 3

    app.feed(CHAPTER)
    started = time.monotonic()
    app.kubectl("scale", app.resource, "--replicas=2")
    app.wait_until_ready()
    assert time.monotonic() - started < HANDOVER_SECONDS
    assert members(app) == 4
    assert app.containers() == before
    counts_carry_on(app)


def test_suspend_stops_every_pod_and_resuming_restores_the_counts(app):
    app.edit(suspend=True)
    app.wait_for_reason("Suspended")
    assert (app.containers(), members(app)) == ({}, 0)
    app.feed(CHAPTER)
    app.edit(suspend=False)
    app.wait_until_ready()
    app.wait_for_exact_counts()


def test_a_deleted_pod_comes_back_and_the_counts_stay_exact_even_with_no_operator(app, operator):
    before = app.containers()
    with operator.stopped():
        app.feed(BOOK)
        app.kubectl("delete", "pod", "wordcount-1")
        counts_carry_on(app)
        wait_for("a new pod", lambda: app.containers()["wordcount-1"] not in (None, before["wordcount-1"]))
        containers = {**before, "wordcount-1": app.containers()["wordcount-1"]}
        app.edit(parallelism={"threads": 1})
    app.wait_until_ready()
    assert (app.status()["threads"], members(app), app.containers()) == (2, 2, containers)
    counts_carry_on(app)


def test_threads_are_added_with_no_restart(app):
    before = app.containers()
    app.edit(parallelism={"threads": 2})
    app.wait_until_ready()
    assert app.status()["threads"] == members(app) == 4
    counts_carry_on(app)
    assert app.containers() == before


def test_delete_removes_every_child_and_keeps_the_topics(app):
    app.kubectl("delete", app.resource)
    kinds = "statefulsets,services,configmaps,poddisruptionbudgets,pods"
    wait_for("the children to go", lambda: not app.children(kinds))
    assert any("word-counts" in topic for topic in app.kafka.admin.list_topics(timeout=30).topics)
