import pytest

from headrace import HeadraceError
from headrace._kafka.client.clients import ClientSettings
from headrace.model.credentials import Credential
from headrace.model.manifest import parse_app
from headrace_operator.plan.pod_spec import AppDefaults, pod_spec
from tests.samples import manifest

SCRAM = {"mechanism": "SCRAM-SHA-512", "username": "orders"}


def app_with(**kafka):
    return parse_app(manifest("[stream: {topic: in}]", kafka={"bootstrapServers": "kafka:9092", **kafka}))


@pytest.mark.parametrize(
    ("kafka", "complaint"),
    [
        ({"sasl": SCRAM | {"password": "s3cret"}}, "a secret cannot stand here"),
        ({"sasl": SCRAM}, "give password together with"),
        ({"sasl": {"mechanism": "PLAIN"}}, "takes a username and a password"),
        ({"sasl": {"mechanism": "OAUTHBEARER"}}, "takes oauth"),
        ({"tls": {"ca": {"secret": "a", "env": "A"}}}, "give one of"),
        ({"tls": {"ca": {"secret": "a", "key": "../b"}}}, "pattern"),
        ({"tls": {"certificate": {"secret": "a"}}}, "both certificate and privateKey"),
        ({"config": {"sasl.password": "s3cret"}}, "it is a secret"),
        ({"config": {"ssl.key.pem": "s3cret"}}, "it is a secret"),
        ({"config": {"sasl.oauthbearer.client.secret": "s3cret"}}, "it is a secret"),
        ({"config": {"linger.ms": ["s3cret"]}}, "must be text"),
        ({"config": {"default.topic.config": {"acks": 0}}}, "cannot be set"),
        ({"producerConfig": {"acks": 1}}, "lost or repeated"),
        ({"producerConfig": {"topic.request.required.acks": 1}}, "lost or repeated"),
        ({"producerConfig": {"partitioner": "random"}}, "wrong tasks"),
        ({"consumerConfig": {"isolation.level": "read_uncommitted"}}, "lost or repeated"),
        ({"consumerConfig": {"auto.commit.enable": True}}, "lost or repeated"),
        ({"consumerConfig": {"auto.offset.reset": "latest"}}, "use startFrom"),
    ],
)
def test_refusals_never_quote_a_secret(kafka, complaint):
    with pytest.raises(HeadraceError, match=complaint) as raised:
        app_with(**kafka)
    assert "s3cret" not in str(raised.value)


def test_further_settings_reach_their_clients_and_win_over_tuning():
    app = app_with(
        config={"client.rack": "a"},
        consumerConfig={"heartbeat.interval.ms": 900},
        producerConfig={"compression.type": "zstd"},
    )
    settings = ClientSettings(app, "pod", 0, 16 << 20)
    names = ("client.rack", "heartbeat.interval.ms", "compression.type")
    assert [settings.group_member().get(name) for name in names] == ["a", 900, None]
    assert [settings.producer(True).get(name) for name in names] == ["a", None, "zstd"]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (None, "No such file"),
        (b"\n", "empty"),
        (b"\x30\x82\x00", "must be PEM"),
        (b"x" * 2_000_000, "more than"),
    ],
    ids=["missing", "empty", "binary", "huge"],
)
def test_a_credential_that_cannot_be_used(tmp_path, content, complaint):
    if content:
        (tmp_path / "file").write_bytes(content)
    with pytest.raises(HeadraceError, match=complaint):
        Credential(file=str(tmp_path / "file")).read()


def test_a_pod_gets_the_named_keys_where_the_runtime_looks():
    tls = {
        "ca": {"secret": "ca"},
        "certificate": {"secret": "user"},
        "privateKey": {"secret": "user", "key": "k"},
    }
    spec = app_with(tls=tls, sasl=SCRAM | {"password": {"env": "PASSWORD"}}).spec
    pod = pod_spec(spec, AppDefaults("image"), "config")
    (volume,) = (each for each in pod["volumes"] if "projected" in each)
    (mount,) = (each for each in pod["containers"][0]["volumeMounts"] if each["name"] == volume["name"])
    mounted = {
        f"{mount['mountPath']}/{item['path']}": (source["secret"]["name"], item["key"])
        for source in volume["projected"]["sources"]
        for item in source["secret"]["items"]
    }
    assert mounted == {
        str(spec.kafka.tls.ca.path): ("ca", "ca.crt"),
        str(spec.kafka.tls.certificate.path): ("user", "user.crt"),
        str(spec.kafka.tls.private_key.path): ("user", "k"),
    }
