import copy
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from headrace.model.kubectl_yaml import read_documents
from headrace.model.manifest import parse_app
from headrace.model.revisions import AppDefaults, MadeFrom
from headrace_operator.kinds import APP_LABEL, SERVICE, THREADS_ANNOTATION, ZONE_ANNOTATION, ZONE_LABEL
from headrace_operator.plan.actions import Apply, Patch
from headrace_operator.plan.revision import revision_for
from tests.unit.operator.builders import (
    DEFAULTS,
    TOPOLOGY,
    annotated,
    applied_stateful_set,
    edited,
    new_app,
    planned,
    revision,
    running_app,
)

GRACE = "terminationGracePeriodSeconds"
SETTINGS = [
    "HEADRACE_NODE",
    "HEADRACE_ZONE_FILE",
    "HEADRACE_CGROUP",
    "HEADRACE_LAST_WORDS_FILE",
    "HEADRACE_HAND_OVER_WITHIN",
]


def test_a_new_app_gets_four_children_that_it_owns():
    bodies = [action.body for action in planned(new_app()).actions]
    assert [body["kind"] for body in bodies] == ["ConfigMap", "Service", "PodDisruptionBudget", "StatefulSet"]
    assert {body["metadata"]["ownerReferences"][0]["uid"] for body in bodies} == {"app-uid"}


def test_a_settled_app_needs_no_write():
    assert planned(running_app()).actions == []


@pytest.mark.parametrize(
    "change",
    [
        {"parallelism": {"instances": 7, "threads": 3}},
        {"suspend": True},
        {"commitInterval": "1s"},
        {"rollout": {"soak": "5m"}},
    ],
)
def test_size_and_spelt_out_defaults_keep_the_revision(change):
    assert revision(new_app(**change)) == revision(new_app())


@pytest.mark.parametrize(
    "change",
    [
        {"topology": [TOPOLOGY[0], {"filter": "value"}, TOPOLOGY[1]]},
        {"image": "other:1"},
        {"commitInterval": "2s"},
        {"env": [{"name": "A", "value": "1"}]},
        {"podTemplate": {"metadata": {"annotations": {"restartedAt": "noon"}}}},
    ],
)
def test_anything_else_makes_a_new_revision(change):
    assert revision(new_app(**change)) != revision(new_app())


@pytest.mark.parametrize(
    ("spec", "released"),
    [
        ({}, "084eb3dde4"),
        (
            {
                "image": "mine:1",
                "storage": {"size": "1Gi"},
                "env": [{"name": "A", "value": "1"}],
                "resources": {"limits": {"cpu": 2}},
            },
            "581a5840cf",
        ),
        ({"queries": {"token": {"secret": "s"}}}, "c9f969dad7"),
        (
            {"podTemplate": {"spec": {"terminationGracePeriodSeconds": 90, "nodeSelector": {"disk": "ssd"}}}},
            "f871129590",
        ),
    ],
)
def test_a_new_operator_alone_restarts_no_pod(spec, released):
    """The ids are those that the operator of commit 6fab02c computes."""
    assert revision(new_app(**spec)) == released


def test_a_new_default_image_rolls_only_the_apps_that_use_it():
    upgraded = AppDefaults("headrace:next")
    follows, pinned = new_app().app, new_app(image="mine:1").app
    assert revision_for(follows, MadeFrom(upgraded)).id != revision_for(follows, MadeFrom(DEFAULTS)).id
    assert revision_for(pinned, MadeFrom(upgraded)).id == revision_for(pinned, MadeFrom(DEFAULTS)).id


@given(st.text())
@example("\U0001f30a \x7f\x85 \u2028 \ufeff\uffff\t\0")
def test_a_pod_reads_the_spec_that_the_user_wrote(text):
    steps = [TOPOLOGY[0], {"map": {}}, {"select": {"y": 0.5, "b": [], "a": "1e3"}}, TOPOLOGY[1]]
    app = new_app(env=[{"name": "A", "value": text}], topology=steps, parallelism={}).app
    [document] = [
        each.data for each in read_documents(revision_for(app, MadeFrom(DEFAULTS)).manifest.encode())
    ]
    assert parse_app(document).spec.model_dump_json() == app.spec.model_dump_json()


def test_pod_template_merges_by_name_and_cannot_take_the_operators_keys():
    template = {
        "metadata": {"labels": {"team": "a", APP_LABEL: "other"}, "annotations": {THREADS_ANNOTATION: "9"}},
        "spec": {
            "securityContext": {"runAsUser": None},
            "containers": [
                {"name": "sidecar", "image": "proxy:1"},
                {"name": "headrace", "volumeMounts": [{"name": "certs", "mountPath": "/certs"}]},
            ],
            "volumes": [{"name": "tmp", "emptyDir": {"medium": "Memory"}}],
        },
    }
    observed = new_app(podTemplate=template, env=[{"name": "A"}], resources={"requests": {"cpu": 0.5}})
    pod = applied_stateful_set(observed)["template"]
    app, sidecar = pod["spec"]["containers"]
    assert pod["metadata"]["labels"].items() >= {"team": "a", APP_LABEL: "app"}.items()
    assert pod["metadata"]["annotations"][THREADS_ANNOTATION] == "1"
    assert "runAsUser" not in pod["spec"]["securityContext"]
    assert pod["spec"]["securityContext"]["runAsNonRoot"]
    assert sidecar == {"name": "sidecar", "image": "proxy:1"}
    assert [mount["name"] for mount in app["volumeMounts"]][-2:] == ["tmp", "certs"]
    assert [variable["name"] for variable in app["env"]] == ["POD_NAME", "A", *SETTINGS]
    assert app["resources"] == {"requests": {"cpu": "0.5"}}
    assert {"name": "tmp", "emptyDir": {"medium": "Memory"}} in pod["spec"]["volumes"]


@pytest.mark.parametrize("containers", ["text", {"name": "a"}, [7], [{"name": ["a"]}], [{}]])
def test_a_malformed_pod_template_is_left_for_the_api_server_to_explain(containers):
    pod = applied_stateful_set(new_app(podTemplate={"spec": {"containers": containers}}))["template"]["spec"]
    assert containers in (pod["containers"], list(pod["containers"])[1:])


def pod_of(**spec):
    return applied_stateful_set(new_app(**spec))["template"]["spec"]


def variables(pod):
    return {each["name"]: each.get("value") or each["valueFrom"] for each in pod["containers"][0]["env"]}


@pytest.mark.parametrize(
    ("given", "grace", "hand_over"),
    [
        ({}, 300, "285s"),
        ({GRACE: 3600}, 3600, "3585s"),
        ({GRACE: 10}, 10, "5s"),
        ({GRACE: None}, None, "15s"),
        ({GRACE: 0}, 0, None),
    ],
)
def test_a_pod_has_most_of_its_grace_period_to_hand_over(given, grace, hand_over):
    pod = pod_of(podTemplate={"spec": given})
    assert (pod.get(GRACE), variables(pod).get("HEADRACE_HAND_OVER_WITHIN")) == (grace, hand_over)


def test_a_users_variable_outranks_the_operators():
    assert variables(pod_of(env=[{"name": "HEADRACE_NODE", "value": "rack-1"}]))["HEADRACE_NODE"] == "rack-1"


def test_pods_prefer_other_nodes_and_zones_unless_the_template_has_its_own_rules():
    def affinity(**given):
        return pod_of(podTemplate={"spec": given}).get("affinity", {})

    [(rule, terms)] = affinity(affinity={"nodeAffinity": {}})["podAntiAffinity"].items()
    assert rule.startswith("preferred")
    assert [term["podAffinityTerm"]["topologyKey"] for term in terms] == [
        "kubernetes.io/hostname",
        ZONE_LABEL,
    ]
    assert affinity(topologySpreadConstraints=[]) == {}
    assert affinity(affinity={"podAntiAffinity": {}}) == {"podAntiAffinity": {}}


def test_a_pod_is_told_its_zone_once_through_the_file_that_it_reads():
    observed = copy.deepcopy(replace(running_app(standbys=1), zones={"node-1": "east"}))
    assert annotated(observed) == {"app-1": {ZONE_ANNOTATION: "east"}}
    observed.instances[1].pod["metadata"]["annotations"][ZONE_ANNOTATION] = "east"
    assert annotated(observed) == {}

    pod = pod_of()
    directory, _, file = variables(pod)["HEADRACE_ZONE_FILE"].rpartition("/")
    [name] = [each["name"] for each in pod["containers"][0]["volumeMounts"] if each["mountPath"] == directory]
    [items] = [each["downwardAPI"]["items"] for each in pod["volumes"] if each["name"] == name]
    assert {"path": file, "fieldRef": {"fieldPath": f"metadata.annotations['{ZONE_ANNOTATION}']"}} in items


def test_storage_replaces_the_empty_dir():
    spec = applied_stateful_set(new_app(storage={"size": "1Gi", "storageClassName": ""}))
    [claim] = spec["volumeClaimTemplates"]
    assert claim["spec"]["storageClassName"] == ""
    assert claim["metadata"]["name"] not in [volume["name"] for volume in spec["template"]["spec"]["volumes"]]


def test_a_field_that_the_operator_no_longer_owns_is_drift():
    observed = copy.deepcopy(running_app())
    owned = observed.stateful_set["metadata"]["managedFields"][0]["fieldsV1"]
    del owned["f:spec"]["f:template"]["f:spec"]["f:containers"]['k:{"name": "headrace"}']["f:image"]
    [action] = planned(observed).actions
    assert (action.kind.name, action.event.reason) == ("StatefulSet", "Repaired")


@pytest.mark.parametrize(("manager", "actions"), [("kubectl-edit", [Patch, Apply]), ("mesh-controller", [])])
def test_fields_added_with_kubectl_are_removed_and_a_controllers_stay(manager, actions):
    observed = copy.deepcopy(running_app())
    entry = {"manager": manager, "operation": "Update", "fieldsV1": {"f:spec": {"f:externalIPs": {}}}}
    observed.service["metadata"]["managedFields"].append(entry)
    assert [type(action) for action in planned(observed).actions] == actions


@pytest.mark.parametrize(
    "metadata",
    [{}, {"labels": {APP_LABEL: "app"}, "ownerReferences": [{"uid": "earlier-app", "controller": True}]}],
)
def test_an_object_that_only_shares_the_name_is_never_taken_over(metadata):
    result = planned(replace(new_app(), service={"kind": "Service", "metadata": {"name": "app", **metadata}}))
    assert (result.actions, result.refusal.reason) == ([], "NameConflict")


def test_an_orphan_is_adopted():
    orphan = {"kind": "Service", "metadata": {"name": "app", "labels": {APP_LABEL: "app"}}}
    assert [action.kind for action in planned(replace(running_app(), service=orphan)).actions] == [SERVICE]


def test_an_invalid_spec_touches_nothing():
    broken = edited(
        running_app(), topology=[TOPOLOGY[0], {"filter": "value >"}], parallelism={"instances": 1}
    )
    result = planned(broken)
    assert result.actions == []
    assert "step 2" in result.refusal.message
    assert (result.size.instances, result.revision) == (2, revision(running_app()))


@pytest.mark.parametrize(
    ("spec", "resources"),
    [
        ({}, {"requests": {"cpu": "100m", "memory": "256Mi"}}),
        ({"resources": {}}, {}),
        ({"resources": {"limits": {"memory": "128Mi"}}}, {"limits": {"memory": "128Mi"}}),
        (
            {
                "podTemplate": {
                    "spec": {"containers": [{"name": "headrace", "resources": {"limits": {"cpu": 1}}}]}
                }
            },
            {"limits": {"cpu": 1}},
        ),
    ],
)
def test_a_pod_requests_resources_unless_the_app_says_anything_of_them(spec, resources):
    assert pod_of(**spec)["containers"][0]["resources"] == resources


def test_pods_inherit_the_apps_labels_but_none_that_would_hand_them_to_another_owner():
    observed = copy.deepcopy(running_app())
    before = revision(observed)
    labels = {"team": "a", "app.kubernetes.io/name": "other", "applyset.kubernetes.io/part-of": "set"}
    observed.resource["metadata"]["labels"] = labels
    template = applied_stateful_set(observed)["template"]["metadata"]["labels"]
    assert (template["team"], template["app.kubernetes.io/name"], revision(observed)) == ("a", "app", before)
    assert "applyset.kubernetes.io/part-of" not in template


def test_a_pod_gets_the_secret_that_a_sink_names():
    sink = {"sink": {"store": "saved", "postgres": {"url": {"secret": "db"}, "table": "rows"}}}
    pod = applied_stateful_set(new_app(topology=[{"stream": {"topic": "in"}}, sink]))["template"]["spec"]
    [volume] = [each for each in pod["volumes"] if each["name"] == "secrets"]
    [source] = volume["projected"]["sources"]
    assert (source["secret"]["name"], source["secret"]["items"]) == ("db", [{"key": "uri", "path": "db/uri"}])
