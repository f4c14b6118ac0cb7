"""What the API server itself refuses, defaults and explains."""

import json

import pytest

from headrace._errors import InvalidSpecError
from headrace.model.kubectl_yaml import read_documents
from headrace.model.manifest import parse_app
from tests.cluster.apps import COPY, App, manifest
from tests.harness.processes import CommandFailed

SOURCE = COPY[0]
ONE_VERB = "spec.topology[1]: .*a step has exactly one verb"


@pytest.fixture(scope="module")
def submit(cluster, namespace):
    def dry_run(resource):
        text = resource if isinstance(resource, str) else json.dumps(resource)
        arguments = ("create", "-n", namespace, "--dry-run=server", "--output=json", "--filename=-")
        return json.loads(cluster.kubectl(*arguments, input=text).stdout)

    return dry_run


@pytest.mark.parametrize(
    ("spec", "refusal"),
    [
        ({"rollout": {"soak": "13h"}}, "from 0s to 12h"),
        ({"rollout": {"maxErrorPercent": 101}}, "less than or equal to 100"),
        ({"topology": None}, "either topology or entrypoint"),
        ({"entrypoint": "app:topology"}, "either topology or entrypoint"),
        ({"topology": None, "entrypoint": "app:topology", "code": "x = 1"}, "cannot go with entrypoint"),
        ({"topology": [SOURCE, {"filter": "value", "mapValues": "value"}]}, ONE_VERB),
        ({"topology": [SOURCE, {"name": "a", "from": "b"}]}, ONE_VERB),
        ({"topology": [SOURCE, {"print": None}]}, ONE_VERB),
        ({"topology": [SOURCE, {"filtre": "value"}]}, "unknown field .*filtre"),
        ({"topology": [{"stream": {}}]}, "either topic or topics"),
        ({"topology": [{"stream": {"topic": "a", "topics": ["b"]}}]}, "either topic or topics"),
        ({"topology": [{"stream": {"topic": "a", "value": "xml"}}]}, "Unsupported value"),
        ({"topology": [SOURCE, {"count": {}}]}, "count.store: Required"),
        ({"commitInterval": "0ms"}, "from 1ms to 5m"),
        ({"commitInterval": "301s"}, "from 1ms to 5m"),
        ({"commitInterval": "1d"}, "from 1ms to 5m"),
        ({"commitInterval": "soon"}, "spec.commitInterval.*should match"),
        ({"failoverTimeout": "999ms"}, "from 1s to 30m"),
        ({"failoverTimeout": "31m"}, "from 1s to 30m"),
        ({"parallelism": {"threads": 0}}, "greater than or equal to 1"),
        ({"autoscale": {"instances": {"min": 9}}}, "min must not be above max"),
        ({"autoscale": {"targetLag": "1d"}}, "from 1s to 12h"),
        ({"onError": "retry"}, "spec.onError.*should match"),
        ({"resources": {"limits": {"memory": "1GB"}}}, "limits.memory.*should match"),
    ],
    ids=lambda value: "" if isinstance(value, dict) else value,
)
def test_the_api_server_and_the_model_both_refuse(submit, spec, refusal):
    with pytest.raises(CommandFailed, match=refusal.replace("[", r"\[")):
        submit(manifest("refused", **spec))
    with pytest.raises(InvalidSpecError):
        parse_app(manifest("refused", **spec))


@pytest.mark.parametrize(
    "spec",
    [
        {},
        {"kafka": None, "rollout": {"maxErrorPercent": 0.5}},
        {"autoscale": {}, "onDelete": "deleteTopics"},
        {"commitInterval": "1ms", "failoverTimeout": "30m", "onError": "skip"},
        {"commitInterval": "5m", "failoverTimeout": "1s", "onError": {"deadLetterTopic": "failed"}},
        {
            "topology": [
                SOURCE,
                {"mapValues": 0.5, "name": "a"},
                {"map": {"value": []}, "name": "b", "from": "a"},
            ]
        },
        {"topology": [SOURCE, {"filter": False}, {"select": {"zero": 0, "empty": {}}}, {"print": {}}]},
        {
            "topology": None,
            "entrypoint": "app:topology",
            "resources": {"limits": {"cpu": 0.5, "memory": "1Gi"}},
        },
    ],
)
def test_the_api_server_and_the_model_read_a_spec_alike(submit, spec):
    written = manifest("accepted", **spec)
    assert parse_app(submit(written)).spec.model_dump() == parse_app(written).spec.model_dump()


def test_nested_defaults_are_filled_in(submit):
    spec = submit(manifest("a" * 52))["spec"]
    assert submit(manifest("a", rollout={}))["spec"]["rollout"] == {}
    assert spec["parallelism"] == {"instances": 1, "threads": 1}
    assert spec["defaultSerdes"] == {"key": "string", "value": "json"}


@pytest.mark.parametrize(
    ("name", "refusal"), [("a" * 53, "at most 52"), ("a.b", "no dots"), ("1a", "a letter")]
)
def test_a_name_that_children_could_not_have_is_refused(submit, name, refusal):
    with pytest.raises(CommandFailed, match=refusal):
        submit(manifest(name))


def test_fixed_fields_cannot_be_changed_removed_or_added_and_storage_cannot_shrink(cluster, namespace):
    having, lacking = (App(cluster, namespace, word) for word in ("having", "lacking"))
    having.apply(suspend=True, applicationId="one", storage={"size": "2Gi"})
    lacking.apply(suspend=True)
    for app, edit, refusal in (
        (having, {"applicationId": "two"}, "applicationId cannot be changed"),
        (having, {"applicationId": None}, "applicationId cannot be changed"),
        (lacking, {"applicationId": "one"}, "applicationId cannot be changed"),
        (having, {"storage": {"size": "2000Mi"}}, "a volume cannot shrink"),
        (having, {"storage": {"storageClassName": "fast"}}, "storageClassName cannot be changed"),
        (having, {"storage": None}, "storage cannot be added or removed"),
        (lacking, {"storage": {"size": "2Gi"}}, "storage cannot be added or removed"),
    ):
        with pytest.raises(CommandFailed, match=refusal):
            app.edit(**edit)
    having.edit(storage={"size": "2048Mi"})
    for app in (having, lacking):
        app.edit(commitInterval="2s")
        app.delete()


def test_kubectl_and_the_command_read_tricky_scalars_alike(submit):
    scalars = "y n Y N on off yes No true ~ = 1:30 2024-01-01 "
    scalars += "1e3 1E-2 010 089 0o17 0x1f 0b11 1_000 1.0 1.50 .5 +1 -0"
    values = "".join(f"        - {scalar}\n" for scalar in scalars.split())
    text = f"""\
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {{name: scalars}}
spec:
  kafka: {{bootstrapServers: "kafka:9092"}}
  topology:
    - select: {{y: a, n: b, 010: c, 1.0: d, 2024-01-01: e, "on": f}}
    - mapValues:
{values}"""
    [ours] = read_documents(text.encode())
    # As text, because 1 == 1.0 == True.
    assert json.dumps(submit(text)["spec"]["topology"], sort_keys=True) == json.dumps(
        ours.data["spec"]["topology"], sort_keys=True
    )


def test_kubectl_explain_describes_a_nested_field(cluster, operator):
    explained = cluster.kubectl("explain", "streamapp.spec.topology.count.store").stdout
    assert "Internal topics are named after it" in " ".join(explained.split())
