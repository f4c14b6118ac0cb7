"""What is done to one stateful app of two pods while its input never pauses. The last test deletes it."""

import pytest

from tests.cluster.counting import CountingApp
from tests.harness.waiting import wait_for


@pytest.fixture(scope="module")
def app(cluster, broker, namespace):
    app = CountingApp(cluster, namespace, "busy", broker, 4)
    app.start(parallelism={"instances": 2}, onDelete="deleteTopics")
    app.wait_until_ready()
    yield app
    app.delete()


def rebalances(app):
    log = (app.kafka.directory / "broker-0.log").read_text()
    return log.count(f"Stabilized group {app.namespace}.{app.name} generation")


def test_a_filter_above_a_count_rolls_one_pod_at_a_time_with_no_rebalance_or_loss(app):
    wait_for("each pod to have tasks", lambda: all('"id"' in app.http_get(n, "/status") for n in (0, 1)))
    app.wait_until_ready()
    before, rebalances_before, ready_counts = app.containers(), rebalances(app), set()
    topology = app.topology()
    topology.insert(1, {"filter": "value"})

    def rolled():
        serving = [pod for pod in app.children("pods") if "deletionTimestamp" not in pod["metadata"]]
        ready_counts.add(sum(p["status"].get("containerStatuses", [{}])[0].get("ready", 0) for p in serving))
        ready = app.condition("Ready")
        return ready["status"] == "True" and ready["observedGeneration"] > 1

    with app.fed(200):
        app.edit(topology=topology)
        wait_for("the rollout", rolled, timeout=120)
    assert min(ready_counts) == 1
    assert not set(app.containers().values()) & set(before.values())
    assert rebalances(app) == rebalances_before > 0
    app.wait_for_exact_counts()
    wait_for("the old ConfigMap to go", lambda: len(app.children("configmaps")) == 1)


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
        written = app.kafka.end_offsets(app.output)
        wait_for("work to be under way", lambda: app.kafka.end_offsets(app.output) != written)
        container = before["busy-0"].removeprefix("containerd://")
        app.cluster.run_on_node("ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=SIGKILL", container)
        app.kubectl("delete", "pod", "busy-1", "--force", "--grace-period=0")
        wait_for("new containers", lambda: len({*app.containers().values()} - {None, *before.values()}) == 2)
        wait_for("both to work again", lambda: all('"running"' in app.http_get(n, "/status") for n in (0, 1)))
    app.wait_for_exact_counts()


def test_deleting_it_deletes_its_internal_topics_because_it_asks_for_that(app):
    def topics():
        return {topic for topic in app.kafka.admin.list_topics(timeout=30).topics if app.name in topic}

    assert any(topic.endswith("counts-changelog") for topic in topics())
    app.kubectl("delete", app.resource, "--timeout=90s")
    assert topics() == {app.input, app.output}
    left = ("jobs,pods,configmaps,statefulsets,services", "--output=name")
    wait_for("everything to go", lambda: app.name not in app.kubectl("get", *left))
