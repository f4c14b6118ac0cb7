"""What a platform team sets once, on three apps under input. The tests are one story, and run in order."""

import contextlib
import json
import time

import pytest

from tests.cluster.counting import CountingApp
from tests.cluster.installation import NAMESPACE, QUICK_ROLLOUTS, create_namespace
from tests.harness.waiting import wait_for

TYPO, NEXT = "localhost/headrace:typo", "localhost/headrace:next"
INSTALLED = {**QUICK_ROLLOUTS, "env": [{"name": "PRICE", "value": "$$5 in $(POD_NAME)"}]}
OF_THE_TEAM = """\
kafka: {bootstrapServers: "kafka:9092"}
podTemplate: {metadata: {labels: {cost-centre: "42"}}}
rollout: {progressDeadline: %s}
"""
TAKEOVER_SECONDS = 15


def set_defaults(cluster, text):
    metadata = {"name": "headrace-defaults", "namespace": "team"}
    config_map = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": metadata,
        "data": {"defaults.yaml": text},
    }
    cluster.kubectl("apply", "--filename=-", input=json.dumps(config_map))


@pytest.fixture(scope="module")
def apps(cluster, broker, operator):
    """Each is only its topology."""
    cluster.name_kafka(broker, create_namespace(cluster, "team"))
    set_defaults(cluster, OF_THE_TEAM % "10s")
    operator.install("networkPolicy.enabled=true", defaults=INSTALLED)
    apps = [CountingApp(cluster, "team", name, broker, 2) for name in ("ant", "bee", "cat")]
    with contextlib.ExitStack() as cleanup:
        for app in apps:
            cleanup.callback(app.delete)
            app.start(kafka=None)
        for app in apps:
            app.wait_until_ready()
            app.feeding = cleanup.enter_context(contextlib.ExitStack())
            app.feeding.enter_context(app.fed(30))
        yield apps
    operator.install(defaults=QUICK_ROLLOUTS)


def test_an_app_can_be_only_its_topology(apps):
    app = apps[0]
    app.wait_for_more_output()
    assert app.get(app.resource)["spec"].keys().isdisjoint({"kafka", "env", "podTemplate", "rollout"})
    [pod] = app.children("pods")
    assert (pod["status"]["qosClass"], pod["metadata"]["labels"]["cost-centre"]) == ("Burstable", "42")
    assert app.kubectl("exec", "ant-0", "--", "sh", "-c", 'echo "$PRICE"') == "$5 in ant-0\n"


def test_pods_follow_the_labels_of_their_app_with_no_restart(apps):
    app, before = apps[0], apps[0].containers()
    app.kubectl("label", app.resource, "team=search", "cost-centre=7")
    wait_for("the label", lambda: app.get("pod/ant-0")["metadata"]["labels"].get("team") == "search")
    app.kubectl("label", app.resource, "team-", "cost-centre-")
    wait_for("the label to go", lambda: "team" not in app.get("pod/ant-0")["metadata"]["labels"])
    assert (app.get("pod/ant-0")["metadata"]["labels"]["cost-centre"], app.containers()) == ("42", before)


def test_a_network_policy_selects_the_apps_pods_and_admits_only_them_and_the_operator(
    cluster, operator, apps
):
    """The test cluster enforces no policy, so this asks the API server whom each selector picks."""

    def picked(kind, selector, *scope):
        labels = ",".join(f"{name}={value}" for name, value in selector["matchLabels"].items())
        return {
            each["metadata"]["name"] for each in cluster.get(kind, f"--selector={labels}", *scope)["items"]
        }

    spec = apps[0].get("networkpolicy/ant")["spec"]
    [rule] = spec["ingress"]
    own, of_operator = rule["from"]
    assert picked("pods", spec["podSelector"], "--namespace=team") == {"ant-0"}
    assert (own, rule["ports"]) == ({"podSelector": spec["podSelector"]}, [{"port": 8080, "protocol": "TCP"}])
    assert picked("namespaces", of_operator["namespaceSelector"]) == {NAMESPACE}
    replicas = {pod["metadata"]["name"] for pod in operator.pods()}
    assert picked("pods", of_operator["podSelector"], f"--namespace={NAMESPACE}") == replicas


@pytest.mark.long
def test_a_mistyped_default_image_stops_at_one_app_and_takes_no_pod(operator, apps):
    before = [app.containers() for app in apps]
    operator.install(f"appImage={TYPO}", defaults=INSTALLED)
    first, *others = apps
    assert "the installation's new defaults" in first.wait_for_reason("RolloutReverted")
    for app in others:
        wait_for(
            "the wave to stop", lambda app=app: app.condition("DefaultsPending")["reason"] == "WaveStopped"
        )
        assert "team/ant" in app.condition("DefaultsPending")["message"]
        assert (app.status()["phase"], app.pod_steps()) == ("Healthy", [])
    wait_for("the added pod to go", lambda: [app.containers() for app in apps] == before)
    assert first.get("networkpolicies")["items"] == []


def test_defaults_that_cannot_be_read_are_named_and_change_nothing(cluster, apps):
    app, before = apps[1], apps[1].containers()
    set_defaults(cluster, "kafka: {bootstrapServer: kafka}")
    app.edit(parallelism={"threads": 2})
    app.wait_until_ready()
    pending = app.condition("DefaultsPending")
    assert (pending["reason"], app.containers()) == ("InvalidDefaults", before)
    assert "did you mean" in pending["message"] and "bootstrapServers" in pending["message"]
    set_defaults(cluster, OF_THE_TEAM % "5m")
    app.edit(parallelism={"threads": 1})


@pytest.mark.long
def test_a_good_image_goes_in_growing_waves_through_a_change_of_leader(cluster, operator, apps):
    cluster.run_on_node("ctr", "--namespace=k8s.io", "images", "tag", "--force", operator.image, NEXT)
    operator.install(f"appImage={NEXT}", defaults=INSTALLED)

    def states():
        items = cluster.get("streamapps", "--namespace=team")["items"]
        latest = [each["status"]["rollouts"][-1] for each in items]
        return [each["state"] if each["image"] == NEXT else None for each in latest]

    wait_for("the first canary", lambda: any(states()))
    leader = operator.leader()
    [follower] = [pod for pod in operator.pods() if pod["metadata"]["name"] != leader["metadata"]["name"]]
    assert (operator.writes(follower), operator.count("leader", follower)) == (0, 0)
    container = leader["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")

    def send(signal):
        cluster.run_on_node("ctr", "--namespace=k8s.io", "tasks", "kill", f"--signal={signal}", container)

    send("SIGSTOP")
    frozen_at = time.monotonic()
    try:
        wait_for("the other to act", lambda: operator.count("reconciles_total", follower) > 0)
        took = time.monotonic() - frozen_at
    finally:
        send("SIGCONT")
    print(f"The other replica acted after {took:.1f} s")
    assert took < TAKEOVER_SECONDS
    # It wakes in the middle of a rollout, with its timers overdue and its watches full of news.
    wait_for("it to notice", lambda: operator.count("leader", leader) == 0)
    written, seen = operator.writes(leader), []

    def has_finished():
        seen.append(states())
        return seen[-1] == ["Complete"] * 3

    wait_for("every app to have the image", has_finished, timeout=180, longest_pause=1)
    under_way = [sum(state not in (None, "Complete") for state in each) for each in seen]
    assert max(under_way) == 2
    assert all("Complete" in each for each in seen if sum(map(bool, each)) > 1)
    assert operator.writes(leader) == written and operator.writes(follower) > 0
    assert operator.count("wanted_instances", leader) == 0


def test_the_counts_are_exact_after_all_that(apps):
    for app in apps:
        app.feeding.close()
    for app in apps:
        app.wait_for_exact_counts()
        assert app.aborted_records() == 0
