"""The chart's two RBAC modes, and the operator as a pod."""

import json
import re

import pytest

from tests.cluster.apps import App
from tests.cluster.installation import CHART, QUICK_ROLLOUTS, create_namespace
from tests.harness.processes import CommandFailed
from tests.harness.waiting import wait_for


def test_for_all_namespaces_the_operator_has_no_right_that_it_does_not_need(operator):
    assert operator.may("create", "statefulsets", "default")
    assert operator.may("get", "nodes", "default")
    refused = [
        "get secrets",
        "list secrets",
        "create pods",
        "delete streamapps",
        "delete persistentvolumeclaims",
        "list nodes",
        "list namespaces",
        "create networkpolicies",
        "update leases",
        "patch customresourcedefinitions",
    ]
    assert [right for right in refused if operator.may(*right.split(), "default")] == []


def test_the_built_in_roles_reach_streamapps(cluster, namespace):
    def may(role, verb):
        arguments = ("auth", "can-i", verb, "streamapps", "-n", namespace, f"--as={role}-user")
        return cluster.kubectl(*arguments, check=False).stdout.strip()

    for role in ("view", "edit"):
        cluster.kubectl(
            "create", "rolebinding", role, "-n", namespace, f"--clusterrole={role}", f"--user={role}-user"
        )
    wait_for(
        "the roles",
        lambda: [may("view", "list"), may("view", "create"), may("edit", "create")] == ["yes", "no", "yes"],
    )


def test_the_operator_logs_json_and_has_not_restarted(operator):
    assert [pod["status"]["containerStatuses"][0]["restartCount"] for pod in operator.pods()] == [0, 0]
    lines = operator.kubectl("logs", operator.leader()["metadata"]["name"]).splitlines()
    assert {json.loads(line)["level"] for line in lines} - {"warning"} == {"info"}


@pytest.mark.long
def test_for_one_namespace_the_operator_has_no_right_outside_it(cluster, broker, operator):
    inside, outside = (
        App(cluster, create_namespace(cluster, name), "scoped") for name in ("inside", "outside")
    )
    for topic in ("in", "out"):
        broker.create_topic(topic, 1)
    operator.install("watchNamespaces={inside}", defaults=QUICK_ROLLOUTS)
    try:
        release = "--selector=app.kubernetes.io/name=headrace-operator"
        assert cluster.get("clusterroles,clusterrolebindings", release)["items"] == []
        assert not operator.may("list", "streamapps", "outside")
        outside.apply(suspend=True)
        inside.apply(kafka={"bootstrapServers": broker.bootstrap_servers}, standbys=1)
        inside.wait_until_ready()
        assert outside.status() == {"observedGeneration": -1}
        assert inside.condition("StandbysWarm")["reason"] == "TooFewInstances"
        # It has asked for the zone of the pod's node, once.
        assert operator.count("api_requests_total", code="403") == 1
    finally:
        inside.delete()
        operator.install(defaults=QUICK_ROLLOUTS)
    outside.wait_for_reason("Suspended")
    outside.delete()


@pytest.mark.parametrize(
    ("values", "refusal"),
    [("image.tag=1", "set image.repository"), ("image.repository=a,watchNamespace=b", "watchNamespace")],
)
def test_missing_and_misspelt_values_are_refused(cluster, values, refusal):
    with pytest.raises(CommandFailed, match=refusal):
        cluster.helm("template", "headrace", CHART, f"--set={values}")


def test_scheduling_values_reach_the_pod(cluster):
    values = "image.repository=a,nodeSelector.disk=ssd,tolerations[0].operator=Exists,priorityClassName=high"
    values += ",replicas=1,imagePullSecrets[0].name=pull,podLabels.team=data,podAnnotations.note=text"
    rendered = cluster.helm(
        "template", "other", CHART, f"--set={values}", "--show-only=templates/deployment.yaml"
    )
    created = cluster.kubectl(
        "create", "--dry-run=server", "--output=json", "--filename=-", input=rendered.stdout
    )
    pod = json.loads(created.stdout)["spec"]["template"]
    assert (pod["metadata"]["labels"]["team"], pod["metadata"]["annotations"]) == ("data", {"note": "text"})
    assert [
        pod["spec"][field]
        for field in ("nodeSelector", "tolerations", "priorityClassName", "imagePullSecrets")
    ] == [
        {"disk": "ssd"},
        [{"operator": "Exists"}],
        "high",
        [{"name": "pull"}],
    ]


@pytest.mark.long
def test_an_edit_is_reconciled_although_every_watch_has_gone_silent(cluster, operator, namespace):
    app = App(cluster, namespace, "unwatched")
    app.apply(suspend=True)
    app.wait_for_reason("Suspended")
    leader = operator.leader()
    address = leader["status"]["podIP"]
    sockets = operator.kubectl("exec", leader["metadata"]["name"], "--", "cat", "/proc/net/tcp")
    # Its open connections to port 443 lose their packets, as behind a firewall that has forgotten them.
    ports = ",".join(str(int(port, 16)) for port in re.findall(r":(\w{4}) \w{8}:01BB 01", sockets))
    rule = f"ip daddr {address} tcp dport {{ {ports} }} drop;"
    cluster.run_on_node(
        "nft", f"table ip lost {{ chain out {{ type filter hook output priority 0; {rule} }}; }}"
    )
    try:
        heard = operator.count("watch_events_total", leader, kind="StreamApp")
        app.edit(suspend=False, parallelism={"instances": 0})
        wait_for("the edit", lambda: app.condition("Ready")["reason"] == "ScaledToZero", timeout=120)
        assert operator.count("watch_events_total", leader, kind="StreamApp") == heard
        assert operator.leader()["metadata"]["name"] == leader["metadata"]["name"]
    finally:
        cluster.run_on_node("nft", "delete table ip lost")
        # Its connections would take long to notice that they work again.
        operator.kubectl("delete", "pod", leader["metadata"]["name"], "--grace-period=5")
        app.delete()


def test_a_namespace_with_an_app_can_be_deleted_while_the_operator_is_down(cluster, operator):
    app = App(cluster, create_namespace(cluster, "doomed"), "doomed")
    app.apply(suspend=True)
    app.wait_for_reason("Suspended")
    with operator.stopped():
        cluster.kubectl("delete", "namespace", app.namespace, "--timeout=60s")
