"""What is done to stateful apps while their input never pauses. The tests are one story, and run in order.

`app` has two pods, and starts on the released runtime. `single` has one, and a volume.
"""

import contextlib

import pytest

from tests.cluster.counting import CountingApp
from tests.harness.components import NODE_NAME, NODE_ZONE
from tests.harness.image import released_image
from tests.harness.waiting import wait_for

# A pod that stops waits for 3 s, unless it is told of a successor.
LONGER_THAN_UNTOLD = 5


@pytest.fixture(scope="module")
def single(cluster, broker, namespace):
    app = CountingApp(cluster, namespace, "single", broker, 2)
    app.start(storage={"size": "1Gi"})
    yield app
    app.delete()


@pytest.fixture(scope="module")
def app(cluster, broker, namespace, single):
    app = CountingApp(cluster, namespace, "busy", broker, 4)
    image = cluster.import_image(released_image())
    app.start(image=image, parallelism={"instances": 2}, onDelete="deleteTopics")
    app.wait_until_ready()
    yield app
    app.delete()


def running_tasks(app, ordinal):
    tasks = (task for thread in app.report(ordinal)["threads"] for task in thread["tasks"])
    return sum(task["state"] == "running" for task in tasks)


def claims(app):
    return {claim["metadata"]["name"]: claim for claim in app.children("persistentvolumeclaims")}


def test_the_operator_runs_an_app_of_the_released_runtime(app):
    assert ["version" in app.report(ordinal) for ordinal in (0, 1)] == [False, False]
    with app.fed(200):
        app.wait_for_more_output()
    app.wait_for_exact_counts()
    assert app.status()["summary"] == {"instances": "2/2", "tasks": "8/8"}


def test_a_volume_grows_with_no_restart(single):
    def allow_expansion(allowed):
        single.kubectl("patch", "storageclass/standard", f'--patch={{"allowVolumeExpansion": {allowed}}}')

    def requested():
        return claims(single)["state-single-0"]["spec"]["resources"]["requests"]["storage"]

    single.wait_until_ready()
    containers = single.containers()
    assert requested() == "1Gi"
    allow_expansion("false")
    single.edit(storage={"size": "2Gi"})
    wait_for("a refusal", lambda: single.condition("StorageSized")["reason"] == "GrowthRefused")
    single.wait_until_ready()
    allow_expansion("true")
    single.edit(storage={"size": "3Gi"})
    wait_for("the claim to grow", lambda: requested() == "3Gi")
    wait_for("the condition", lambda: single.condition("StorageSized")["status"] == "True")
    assert single.containers() == containers


@pytest.fixture(scope="module")
def replaced(app, single):
    """`app` is upgraded and `single` restarted, side by side to save time. Gives what an HPA saw of that."""
    single.kubectl("exec", "single-0", "--", "touch", "/var/lib/headrace/marker")
    replicas = set()

    def restarted():
        replicas.add(single.get(single.resource, "--subresource=scale")["status"]["replicas"])
        return "RemovingPod 1" in single.pod_steps()

    with app.fed(200), single.fed(100):
        single.wait_for_more_output()
        app.edit(image=None)
        single.kubectl("annotate", single.resource, "kubectl.kubernetes.io/restartedAt=2030-01-01T00:00:00Z")
        wait_for("the restart", restarted, timeout=90, longest_pause=1)
        single.wait_until_ready()
        app.wait_until_ready()
    return replicas


def test_an_upgrade_from_the_released_runtime_is_exact_and_stops_the_old_pods_together(app, replaced):
    app.wait_for_exact_counts()
    assert [app.report(ordinal)["version"] for ordinal in (0, 1)] == [2, 2]
    together = ["Draining 0", "Draining 1", "ReplacingPod 0", "ReplacingPod 1"]
    assert app.pod_steps() == ["AddingPod 2", *together, "Draining 2", "RemovingPod 2"]


def test_an_added_pod_stands_in_for_the_only_one_with_no_abort_and_leaves_no_claim(single, replaced):
    single.wait_for_exact_counts()
    assert single.aborted_records() == 0
    assert single.pod_steps() == [
        "AddingPod 1",
        "Draining 0",
        "ReplacingPod 0",
        "Draining 1",
        "RemovingPod 1",
    ]
    assert replaced == {1}
    assert "marker" in single.kubectl("exec", "single-0", "--", "ls", "/var/lib/headrace").split()
    wait_for("the added pod's claim to go", lambda: list(claims(single)) == ["state-single-0"])
    assert single.events("Repaired") == []


@contextlib.contextmanager
def cordoned(cluster):
    cluster.kubectl("cordon", NODE_NAME)
    try:
        yield
    finally:
        cluster.kubectl("uncordon", NODE_NAME)


def test_the_only_pod_works_on_after_its_eviction_until_another_has_taken_over(single):
    def uptime():
        return single.report(0)["threads"][0]["uptimeSeconds"]

    earlier = len(single.pod_steps())
    # Even while its spec cannot be applied.
    single.edit(code="import")
    single.wait_for_reason("InvalidTopology")
    with single.fed(100):
        with cordoned(single.cluster):
            single.evict(0)
            evicted_at = uptime()
            wait_for("an added pod", lambda: single.status().get("surgePod") == "single-1")
            single.edit(code="import time")
            assert "Pod single-1 is added" in single.wait_for_reason("Unschedulable")
            wait_for("the pod to outstay its wait", lambda: uptime() > evicted_at + LONGER_THAN_UNTOLD)
            single.wait_for_more_output()
        wait_for("the added pod to take over", lambda: running_tasks(single, 1) > 0)
    single.wait_for_exact_counts()
    assert single.aborted_records() == 0
    assert single.pod_steps()[earlier] == "AddingPod 1"


def test_a_filter_above_a_count_rolls_one_drained_pod_at_a_time_with_no_abort_or_loss(app):
    before, earlier, aborted = app.containers(), len(app.pod_steps()), app.aborted_records()
    topology = app.topology()
    topology.insert(1, {"filter": "value"})
    with app.fed(200):
        app.edit(topology=topology, standbys=1)
        app.wait_until_ready()
    app.wait_for_exact_counts()
    assert app.aborted_records() == aborted
    assert app.pod_steps()[earlier:] == ["Draining 1", "ReplacingPod 1", "Draining 0", "ReplacingPod 0"]
    assert not set(app.containers().values()) & set(before.values())
    kept = {each["metadata"]["labels"]["headrace.dev/revision"] for each in app.children("configmaps")}
    assert kept == {each["revision"] for each in app.rollouts()}
    assert "its runtime cannot read" in app.rollouts()[0]["noReturn"]


def test_standbys_are_in_the_status_and_pods_know_their_zone(app):
    app.kubectl("wait", app.resource, "--for=condition=StandbysWarm", "--timeout=60s")
    wait_for("the standbys' figures", lambda: app.status()["standbys"]["diskBytes"] > 0)
    standbys = app.status()["standbys"]
    assert (standbys["wanted"], standbys["warm"]) == (4, 4)
    assert app.kubectl("exec", "busy-0", "--", "sh", "-c", 'cat "$HEADRACE_ZONE_FILE"') == NODE_ZONE


def test_the_added_pod_goes_once_the_evicted_one_is_back_and_the_claims_go_with_the_app(single):
    single.wait_until_ready()
    assert (list(single.containers()), single.pod_steps()[-2:]) == (
        ["single-0"],
        ["Draining 1", "RemovingPod 1"],
    )
    single.delete()
    wait_for("the claims to go", lambda: not claims(single))


def test_a_window_on_the_count_is_refused_by_its_stores_name_and_no_pod_is_touched(app):
    before, topology = app.containers(), app.get(app.resource)["spec"]["topology"]
    app.edit(topology=app.topology(0, {"window": {"type": "tumbling", "size": "1m"}}))
    assert "the store 'counts' was written with window: none" in app.wait_for_reason("IncompatibleChange")
    assert [app.condition(name)["status"] for name in ("Accepted", "Available")] == ["False", "True"]
    app.edit(topology=topology)
    app.wait_until_ready()
    assert app.containers() == before


def test_pods_that_are_killed_by_force_keep_the_counts_exact(app):
    before = app.containers()
    with app.fed(200):
        app.wait_for_more_output()
        container = before["busy-0"].removeprefix("containerd://")
        app.cluster.run_on_node("ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=SIGKILL", container)
        app.kubectl("delete", "pod", "busy-1", "--force", "--grace-period=0")
        wait_for("new containers", lambda: len({*app.containers().values()} - {None, *before.values()}) == 2)
        wait_for("both to work again", lambda: all(running_tasks(app, n) for n in (0, 1)))
    app.wait_for_exact_counts()


def test_deleting_it_deletes_its_internal_topics_because_it_asks_for_that(app):
    def topics():
        return {topic for topic in app.kafka.admin.list_topics(timeout=30).topics if app.name in topic}

    assert any(topic.endswith("counts-changelog") for topic in topics())
    app.kubectl("delete", app.resource, "--timeout=90s")
    assert topics() == {app.input, app.output}
    left = ("jobs,pods,configmaps,statefulsets,services", "--output=name")
    wait_for("everything to go", lambda: app.name not in app.kubectl("get", *left))
