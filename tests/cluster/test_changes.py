"""Good and bad edits of a running app. Each test leaves it ready, on its first spec or a working one."""

import json
import uuid

import pytest

from tests.cluster.apps import App
from tests.harness.waiting import wait_for


def topology(expression):
    return [{"stream": {"topic": "changes-in"}}, {"mapValues": expression}, {"to": {"topic": "changes-out"}}]


@pytest.fixture(scope="module")
def app(cluster, broker, namespace):
    for topic in ("changes-in", "changes-out"):
        broker.create_topic(topic, 2)
    app = App(cluster, namespace, "changes")
    app.apply(
        kafka={"bootstrapServers": broker.bootstrap_servers},
        topology=topology("value + 1"),
        parallelism={"instances": 2},
        resources={"requests": {"cpu": 0.01, "memory": "0.0625Gi"}},
    )
    app.wait_until_ready()
    yield app
    app.delete()


def reconcile_again(app, operator):
    def touched():
        app.kubectl("annotate", "--overwrite", app.resource, f"touched={uuid.uuid4()}")
        return operator.count("reconciles_total") >= target

    target = operator.count("reconciles_total") + 5
    wait_for("more reconciles", touched)


def test_nothing_is_written_while_nothing_changes_even_by_a_new_operator(app, operator):
    wait_for("the lag to be known", lambda: app.status()["lag"] == 0)
    with operator.stopped():
        pass
    reconcile_again(app, operator)
    assert operator.writes() == 0
    assert operator.count("api_requests_total", method="GET") > 0


def test_a_bad_image_stops_at_one_pod_and_a_revert_heals_it(app, operator):
    survivor = app.containers()["changes-0"]
    app.edit(image="localhost/absent:dev")
    assert "localhost/absent:dev" in app.wait_for_reason("ImagePullFailed")
    reconcile_again(app, operator)
    app.edit(image=None)
    app.wait_until_ready()
    assert app.containers()["changes-0"] == survivor


def test_a_pod_that_admission_refuses_stops_the_rollout_and_says_why(app):
    survivor = app.containers()["changes-0"]
    app.edit(podTemplate={"spec": {"hostPID": True}})
    assert "violates PodSecurity" in app.wait_for_reason("PodRefused")
    app.edit(podTemplate=None)
    app.wait_until_ready()
    assert app.containers()["changes-0"] == survivor


@pytest.mark.parametrize(
    ("edit", "reason", "words"),
    [
        ({"topology": topology("value +")}, "InvalidTopology", "step 2"),
        (
            {"topology": [{"stream": {"topic": "a"}}, {"select": {"true": "value"}}]},
            "InvalidSpec",
            "in quotes",
        ),
        ({"podTemplate": {"spec": {"restartPolicy": "Never"}}}, "ChildRefused", "restartPolicy"),
        ({"podTemplate": {"spec": {"nodeSelektor": {"disk": "ssd"}}}}, "ChildRefused", "nodeSelektor"),
    ],
    ids=["syntax", "field named true", "invalid pod", "unknown pod field"],
)
def test_a_spec_that_cannot_be_applied_leaves_the_pods_alone(app, edit, reason, words):
    before, spec = app.containers(), app.get(app.resource)["spec"]
    app.edit(**edit)
    assert words in app.wait_for_reason(reason)
    assert [app.condition(name)["status"] for name in ("Accepted", "Available")] == ["False", "True"]
    assert app.status()["summary"] == {"instances": "2/2", "tasks": "2/2"}
    wait_for(
        "a warning", lambda: any(e["type"] == "Warning" and words in e["message"] for e in app.events(reason))
    )
    app.edit(**{field: spec.get(field) for field in edit})
    app.wait_until_ready()
    assert app.containers() == before


@pytest.mark.parametrize("kind", ["service", "configmap", "poddisruptionbudget", "statefulset"])
def test_a_deleted_child_comes_back(app, kind):
    before, [child] = app.containers(), app.children(kind)
    app.kubectl("delete", kind, child["metadata"]["name"], "--cascade=orphan", "--wait=false")
    wait_for(f"a new {kind}", lambda: app.children(kind)[0]["metadata"]["uid"] != child["metadata"]["uid"])
    assert app.containers() == before


def json_patch(operation, path, **value):
    return ("--type=json", f"--patch={json.dumps([{'op': operation, 'path': path, **value}])}")


@pytest.mark.parametrize(
    "command",
    [
        ("set", "image", "statefulset/changes", "headrace=localhost/absent:dev"),
        ("set", "env", "statefulset/changes", "ADDED=1"),
        ("scale", "statefulset/changes", "--replicas=3"),
        (
            "patch",
            "statefulset/changes",
            *json_patch("remove", "/spec/template/spec/containers/0/livenessProbe"),
        ),
        ("patch", "service/changes", *json_patch("replace", "/spec/ports/0/port", value=9090)),
        ("patch", "service/changes", *json_patch("remove", "/metadata/ownerReferences")),
        (
            "patch",
            "pdb/changes",
            "--type=merge",
            '--patch={"spec": {"maxUnavailable": null, "minAvailable": 2}}',
        ),
        ("label", "pdb/changes", "headrace.dev/app-"),
    ],
    ids=["image", "added variable", "replicas", "removed probe", "port", "owner", "other budget", "label"],
)
def test_an_edited_child_is_put_back(app, command):
    def content():
        child = app.get(next(argument for argument in command if argument.endswith("/changes")))
        return child["spec"], child["metadata"]["labels"], child["metadata"]["ownerReferences"]

    before, containers = content(), app.containers()
    app.kubectl(*command)
    wait_for("the edit to be undone", lambda: content() == before, timeout=20)
    wait_for("the same pods", lambda: app.containers() == containers)


def test_what_was_left_half_done_while_the_operator_was_down_is_put_right(app, operator):
    [config_map], containers = app.children("configmaps"), app.containers()
    replaced = {**config_map, "data": {"streamapp.json": "{}"}}
    # As a scale-in leaves a pod, had it been called off after the operator stopped.
    drained = ("headrace.dev/threads=0", "headrace.dev/draining-since=2020-01-01T00:00:00Z")
    with operator.stopped():
        app.kubectl("replace", "--force", "--filename=-", input=json.dumps(replaced))
        app.kubectl("annotate", "--overwrite", "pod/changes-1", *drained)
        wait_for("the pod to drain", lambda: json.loads(app.http_get(1, "/status"))["threads"] == [])
    wait_for("the first content", lambda: app.children("configmaps")[0]["data"] == config_map["data"])
    wait_for("the thread to return", lambda: json.loads(app.http_get(1, "/status"))["threads"])
    app.wait_until_ready()
    assert app.containers() == containers
