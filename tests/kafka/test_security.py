"""Apps on a broker with TLS, SASL and ACLs. They are granted only what docs/security.md lists."""

import base64
import contextlib
import json
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from headrace import HeadraceError
from headrace._cli.reset import reset_app
from headrace._compile.yaml.loading import load_plan
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.topics import purge
from headrace.model.manifest import read_manifest
from tests.harness.json_server import json_server
from tests.harness.secured_kafka import PLAIN_PASSWORD, PLAIN_USER, SecuredKafka
from tests.harness.waiting import wait_for
from tests.kafka.apps import App
from tests.samples import ROOT

STEPS = """
    - stream: {topic: $input}
    - groupBy: value.word
    - count: {store: counts}
    - to: {topic: $output}
"""
CA = {"ca": {"secret": "main-cluster-ca-cert"}}
PLAIN = {"mechanism": "PLAIN", "username": PLAIN_USER, "password": {"secret": "plain"}}
IDENTITY = {"certificate": {"secret": "orders"}, "privateKey": {"secret": "orders"}}


@pytest.fixture(scope="module")
def broker():
    with SecuredKafka() as broker:
        yield broker


@pytest.fixture
def secret(broker, tmp_path, monkeypatch):
    """Writes a Secret's key, as the kubelet mounts it."""
    monkeypatch.setenv("HEADRACE_SECRETS_DIR", str(tmp_path / "secrets"))

    def write(name, key, content):
        (tmp_path / "secrets" / name).mkdir(parents=True, exist_ok=True)
        (tmp_path / "staged").write_text(content)
        (tmp_path / "staged").rename(tmp_path / "secrets" / name / key)

    write("main-cluster-ca-cert", "ca.crt", broker.cluster_ca.certificate)
    return write


@pytest.fixture
def new_app(broker, secret, tmp_path):
    with contextlib.ExitStack() as apps:

        def make(listener, **kafka):
            app = apps.enter_context(contextlib.closing(App(broker, tmp_path)))
            kafka = {"bootstrapServers": broker.listeners[listener], "tls": CA, **kafka}
            # The ACL on the id's prefix must not cover the input and the output.
            spec = {"onError": {"deadLetterTopic": "$dead"}, "queries": {"token": {"secret": "queries"}}}
            app.define(STEPS, kafka=kafka, applicationId=f"team.{app.id}", **spec)
            app.create_topics(input=1, output=1)
            app.produce("input", [(b"k", b'{"word": "a"}'), (b"k", b"{corrupt"), (b"k", b'{"word": "a"}')])
            return app

        yield make


@pytest.fixture
def oauth():
    def answer(path, body, login):
        if login != "orders:oauth-s3cret":
            return 401, {"error": "invalid_client"}
        parts = (
            {"alg": "none"},
            {"sub": "oauth", "iat": int(time.time()) - 5, "exp": int(time.time()) + 3600},
        )
        encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)
        return 200, {"access_token": "{}.{}.".format(*encoded), "token_type": "Bearer"}

    with json_server(answer) as url:
        settings = {"tokenEndpoint": url, "clientId": "orders", "clientSecret": {"secret": "oauth"}}
        yield {"mechanism": "OAUTHBEARER", "oauth": settings}


def documented_acls(app):
    """By resource and name, as the page gives them."""
    page = (ROOT / "docs/security.md").read_text()
    rows = re.findall(r"^\| (\w+) \| (.+) \| (literal|prefixed) \| (.+) \|$", page, re.MULTILINE)
    topics = {"each input": [app.topic("input")], "each output": [app.topic("output"), app.topic("dead")]}

    def constant(word):
        return re.sub(r"\B(?=[A-Z])", "_", word).upper()

    return {
        (resource, name): [
            (constant(resource), each, pattern.upper(), list(map(constant, operations.split(", "))))
            for each in topics.get(name, [name.strip("`").replace("<applicationId>", f"team.{app.id}")])
        ]
        for resource, name, pattern, operations in rows
    }


def grant(app, user):
    for acls in documented_acls(app).values():
        for acl in acls:
            app.kafka.allow(user, *acl)


def assert_unspoken(instance, *secrets):
    said = instance.log() + instance.get("/status")[1] + instance.get("/metrics")[1]
    assert [each for each in secrets if each in said] == []


def test_tls_mutual_tls_plain_and_oauth(broker, new_app, secret, oauth, tmp_path):
    certificate, key = broker.clients_ca.issue("orders", password="key-s3cret")
    secret("orders", "user.crt", certificate)
    secret("orders", "user.key", key)
    secret("oauth", "clientSecret", "oauth-s3cret")
    (tmp_path / "password").write_text(f"{PLAIN_PASSWORD}\n")
    plain = {"usernameFrom": {"env": "KAFKA_USER"}, "password": {"file": str(tmp_path / "password")}}
    apps = {
        "ANONYMOUS": new_app("TLS", config={"client.rack": "a"}, producerConfig={"compression.type": "zstd"}),
        "CN=orders": new_app("MTLS", tls=CA | IDENTITY | {"privateKeyPassword": {"env": "KEY_PASSWORD"}}),
        PLAIN_USER: new_app("SASL", sasl={"mechanism": "PLAIN", **plain}),
        "oauth": new_app("SASL", sasl=oauth),
    }
    for user, app in apps.items():
        grant(app, user)
        app.start(state=app.id, env={"KAFKA_USER": PLAIN_USER, "KEY_PASSWORD": "key-s3cret"})
    for app in apps.values():
        app.wait_for_table({"a": 2})
        assert [letter.value() for letter in app.read("dead")] == [b"{corrupt"]
        assert_unspoken(app.instances[0], "s3cret", key.splitlines()[1])


def test_scram_from_a_missing_secret_to_a_reset(broker, new_app, secret):
    app = new_app("SASL", sasl={"mechanism": "SCRAM-SHA-512", "username": "u", "password": {"secret": "u"}})
    broker.set_scram_password("u", "first-s3cret")
    acls = documented_acls(app)
    instance = app.start()
    assert "the key password of the Secret u" in instance.wait_for_problem("CredentialMissing")
    secret("u", "password", "wrong-s3cret")
    assert "invalid credentials" in instance.wait_for_problem("KafkaLoginFailed")
    assert_unspoken(instance, "s3cret")
    secret("u", "password", "first-s3cret")

    def denied(named):
        instance.wait_until(named, lambda: named in instance.wait_for_problem("KafkaAccessDenied"))

    for row, named in [
        (("Topic", "`<applicationId>-`"), "-slots"),
        (("Topic", "each input"), app.topic("input")),
        (("Topic", "each output"), app.topic("output")),
        (("Group", "`<applicationId>`"), "ACL on the group"),
        (("TransactionalId", "`<applicationId>-`"), "ACL on the transactional ids"),
    ]:
        denied(named)
        for acl in acls.pop(row):
            broker.allow("u", *acl)
    app.wait_for_table({"a": 2})
    assert acls == {}

    broker.set_scram_password("u", "second-s3cret")
    secret("u", "password", "second-s3cret")
    instance.wait_until("new clients", lambda: "credentials have changed" in instance.log())
    app.produce("input", [(b"k", b'{"word": "a"}')])
    app.wait_for_table({"a": 3})
    assert_unspoken(instance, "s3cret")

    instance.stop(signal.SIGINT)
    reset_app(read_manifest(app.path), "latest", for_good=False, confirmed=True, dry_run=False)
    assert [topic for topic in broker.admin.list_topics(timeout=10).topics if f"team.{app.id}" in topic] == []


def test_an_output_that_may_be_seen_but_not_written_is_named(broker, new_app, secret):
    secret("plain", "password", PLAIN_PASSWORD)
    app = new_app("SASL", sasl=PLAIN)
    for acls in documented_acls(app).values():
        for *where, operations in acls:
            broker.allow(PLAIN_USER, *where, ["DESCRIBE"] if app.topic("output") in where else operations)
    assert app.topic("output") in app.start().wait_for_problem("KafkaAccessDenied")
    assert app.read() == []


def test_a_changelog_that_may_not_be_mended_stops_only_an_app_that_has_never_run(broker, new_app, secret):
    secret("plain", "password", PLAIN_PASSWORD)
    apps = {"DESCRIBE_CONFIGS": new_app("SASL", sasl=PLAIN), "ALTER_CONFIGS": new_app("SASL", sasl=PLAIN)}
    for denied, app in apps.items():
        broker.create_topic(f"team.{app.id}-counts-changelog", 1, cleanup_policy="delete")
        for acls in documented_acls(app).values():
            for *where, operations in acls:
                broker.allow(PLAIN_USER, *where, set(operations) - {denied, "ALTER_CONFIGS"})
    blind, new = (app.start(state=app.id) for app in apps.values())
    message = "has cleanup.policy=delete, and the app needs cleanup.policy=compact"
    assert message in new.wait_for_problem("TopicMismatch")

    app = apps["DESCRIBE_CONFIGS"]
    app.wait_for_table({"a": 2})
    blind.stop()
    broker.allow(PLAIN_USER, "TOPIC", f"team.{app.id}-", "PREFIXED", ["DESCRIBE_CONFIGS"])
    assert message in app.start(state=app.id).wait_until_ready().log()


def test_a_purge_that_is_denied_is_noticed_until_it_is_allowed(broker, new_app, secret, monkeypatch):
    monkeypatch.setattr(purge, "_EVERY_S", 0.05)
    secret("plain", "password", PLAIN_PASSWORD)
    app = new_app("SASL", sasl=PLAIN)
    app.create_topics(purged=1)
    app.produce("purged", [(b"k", b"v")])
    broker.allow(PLAIN_USER, "TOPIC", app.topic("purged"), "LITERAL", ["READ"])
    spec = read_manifest(app.path)
    purger = purge.Purger(ClientSettings(spec, "pod", 0, 16 << 20).open_admin(), load_plan(spec))

    def refusal():
        purger.purge({(app.topic("purged"), 0): 1})
        return purger.refusal

    assert f"from {app.topic('purged')}, for lack of an ACL" in str(wait_for("a refusal", refusal))
    broker.allow(PLAIN_USER, "TOPIC", app.topic("purged"), "LITERAL", ["DELETE"])
    wait_for("the purge", lambda: not refusal() and not app.read("purged"))


def test_each_way_of_not_getting_in_has_its_reason(broker, new_app, secret, oauth):
    secret("orders", "ca.crt", broker.clients_ca.certificate)
    secret("orders", "user.crt", "no certificate s3cret")
    secret("orders", "user.key", "no key s3cret")
    secret("oauth", "clientSecret", "wrong-s3cret")
    cases = [
        (new_app("TLS", tls={"ca": {"secret": "orders"}}), "KafkaTlsFailed", "certificate verify failed"),
        (new_app("MTLS"), "KafkaTlsFailed", "certificate"),
        (new_app("TLS", tls=None), "KafkaUnreachable", "tls"),
        (new_app("SASL", sasl=oauth), "KafkaLoginFailed", "token"),
        (new_app("MTLS", tls=CA | IDENTITY), "InvalidKafkaSettings", "PEM"),
        (new_app("TLS", consumerConfig={"fetch.min.byts": 1}), "InvalidKafkaSettings", "fetch.min.byts"),
    ]

    def fault(case):
        app, _, words = case
        with pytest.raises(HeadraceError) as raised:
            reset_app(read_manifest(app.path), None, for_good=False, confirmed=False, dry_run=True)
        message = str(raised.value)
        return raised.value.reason, words if words in message and "s3cret" not in message else message

    with ThreadPoolExecutor(len(cases)) as pool:
        assert list(pool.map(fault, cases)) == [case[1:] for case in cases]
