"""Apps of one pod, each showing one field of the spec or one fault."""

import json

import pytest

from tests.cluster.apps import App
from tests.harness.waiting import wait_for
from tests.kafka.counting import transactional_producer

SHOUT = """\
import os

def shout(text):
    if text == "poison":
        os._exit(9)
    return text.upper() + ' é ' + os.environ['MARK']
"""
SASL = {"mechanism": "PLAIN", "username": "u", "password": {"secret": "login"}}


class SmallApp(App):
    """Reads <name>-in and writes <name>-out."""

    def __init__(self, cluster, namespace, name, broker):
        super().__init__(cluster, namespace, name)
        self.broker = broker

    def create_topics(self):
        for end in ("in", "out"):
            self.broker.create_topic(f"{self.name}-{end}", 1)

    def start(self, *steps, **spec):
        topology = [{"stream": {"topic": f"{self.name}-in"}}, *steps, {"to": {"topic": f"{self.name}-out"}}]
        self.apply(
            **{"kafka": {"bootstrapServers": self.broker.bootstrap_servers}, "topology": topology, **spec}
        )

    def answer_to(self, value):
        answered = len(self.broker.read(f"{self.name}-out"))
        self.broker.produce(f"{self.name}-in", [(b"key", json.dumps(value).encode())])
        return json.loads(
            wait_for("an answer", lambda: self.broker.read(f"{self.name}-out")[answered]).value()
        )


@pytest.fixture
def new_app(cluster, broker, namespace):
    apps = []

    def create(name):
        apps.append(SmallApp(cluster, namespace, name, broker))
        return apps[-1]

    yield create
    for app in apps:
        app.delete()


@pytest.fixture(scope="module")
def started(cluster, broker, namespace):
    """Three apps that start side by side, to save time."""
    apps = {name: SmallApp(cluster, namespace, name, broker) for name in ("waiting", "code", "login")}
    waiting, code, login = apps.values()
    broker.create_topic("waiting-out", 1)
    waiting.start()
    code.create_topics()
    code.kubectl("create", "secret", "generic", "code", "--from-literal=mark=\U0001f30a")
    code.start(
        {"mapValues": "shout(value)"},
        code=SHOUT,
        env=[{"name": "MARK", "valueFrom": {"secretKeyRef": {"name": "code", "key": "mark"}}}],
    )
    login.start(kafka={"bootstrapServers": broker.bootstrap_servers, "sasl": SASL})
    yield apps
    for app in apps.values():
        app.delete()


def test_a_missing_input_topic_is_named_and_waited_for(started):
    app = started["waiting"]
    assert "waiting-in" in app.wait_for_reason("MissingTopics")
    assert "waiting-in" in wait_for("an Event", lambda: app.events("MissingTopics"))[0]["message"]
    containers = app.containers()
    app.broker.create_topic("waiting-in", 1)
    app.wait_until_ready()
    assert (app.answer_to(7), app.containers()) == (7, containers)


def test_code_runs_in_the_pod_with_its_env_and_a_failing_record_is_a_condition(started):
    app = started["code"]
    assert app.answer_to("go") == "GO é \U0001f30a"
    app.broker.produce("code-in", [(b"key", b"7")])
    assert "step 2" in app.wait_for_reason("RecordFailed")

    app.edit(onError="skip")
    app.wait_until_ready()
    assert app.answer_to("on") == "ON é \U0001f30a"

    app.broker.produce("code-in", [(b"key", b'"poison"')])
    wait_for(
        "the deadly record", lambda: "code-in, partition 0, offset 3" in app.condition("Ready")["message"]
    )
    assert app.condition("Ready")["reason"] == "ThreadCrashed"
    app.delete()


def test_a_secret_reaches_the_pod_and_nothing_else(started):
    app = started["login"]
    kafka = {"bootstrapServers": app.broker.bootstrap_servers, "sasl": SASL}
    assert "the key password of the Secret login" in app.wait_for_reason("CredentialMissing")

    app.kubectl("create", "secret", "generic", "login", "--from-literal=password=s3cret")
    # Serdes are made before the first connection, so this also shows that the image has all three.
    sinks = [{"to": {"topic": "login-out", "value": each}} for each in ("avro", "protobuf", "jsonSchema")]
    app.start(*sinks, kafka=kafka, schemaRegistry={"url": "http://127.0.0.1:8081"})
    # This broker has no SASL.
    assert "SASL" in app.wait_for_reason("KafkaLoginFailed")
    assert app.kubectl("exec", "login-0", "--", "cat", "/etc/headrace/secrets/login/password") == "s3cret"
    objects = app.kubectl("get", "streamapps,configmaps,events,statefulsets,pods", "--output=json")
    assert "s3cret" not in objects + app.kubectl("logs", "login-0") + app.http_get(0, "/metrics")
    assert app.events("Repaired") == []


@pytest.mark.long
def test_a_restore_that_outlasts_the_probes_is_shown_and_causes_no_restart(new_app):
    app = new_app("restoring")
    app.create_topics()
    # Restoring waits for a transaction that is open in the changelog.
    changelog = f"{app.namespace}.restoring-seen-changelog"
    app.broker.create_topic(changelog, 1, cleanup_policy="compact")
    with app.cluster.network():
        producer = transactional_producer(app.broker, "left-open")
    producer.produce(changelog, b"value", b"key")
    producer.flush()
    probed = {"name": "headrace", "livenessProbe": {"periodSeconds": 1, "failureThreshold": 2}}
    steps = ({"groupBy": "key"}, {"count": {"store": "seen"}})
    app.start(*steps, startFrom="2020-01-01T00:00Z", podTemplate={"spec": {"containers": [probed]}})
    assert "records to go" in app.wait_for_reason("Restoring")
    containers = app.containers()
    wait_for("five probes", lambda: json.loads(app.http_get(0, "/status"))["threads"][0]["uptimeSeconds"] > 5)
    assert app.condition("Ready")["reason"] == "Restoring"
    producer.abort_transaction()
    assert (app.answer_to("first"), app.containers()) == (1, containers)


def test_a_service_that_has_the_apps_name_is_not_taken_over(new_app):
    app = new_app("taken")
    app.kubectl("create", "service", "clusterip", "taken", "--tcp=9092")
    service = app.get("service/taken")
    app.start(suspend=True)
    assert "Service taken" in app.wait_for_reason("NameConflict")
    assert app.get("service/taken") == service
