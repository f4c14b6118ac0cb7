"""Against a real registry. The other side of each topic is confluent-kafka's own serde."""

import json
import ssl
import threading
import urllib.error
import urllib.request
from datetime import UTC, datetime

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import SerializationContext

import headrace
from headrace._compile.plan.plan import Plan
from headrace._compile.plan.settings import Settings
from headrace._registry.choose import use_registry
from headrace.model.kafka import SchemaRegistry
from tests.harness.certificates import Authority
from tests.harness.json_server import json_server
from tests.harness.registry import schema_registry
from tests.schemas import AVRO, JSON_SCHEMA, OrderMessage, PartMessage

BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}
ORDER = {"item": "tea", "amount": 2}
_NO_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture(scope="module")
def url():
    with schema_registry() as url:
        yield url


@pytest.fixture
def client(url):
    return SchemaRegistryClient({"url": url})


def of(topic, part="value"):
    return SerializationContext(topic, part)


def coders(url, topic, serde, **registry):
    """Those of a step that reads the topic, and of one that writes it."""
    topology = headrace.Topology()
    topology.stream(topic, value=serde)
    topology.stream("other").to(topic, value=serde)
    plan = Plan(topology, Settings("app"))
    use_registry(plan, SchemaRegistry(url=url, **registry))
    return plan.serdes.value(plan.readers[topic]), plan.serdes.value(plan.sinks[0])


def test_a_yaml_app_joins_on_avro_keys_and_writes_each_format(app, url, client):
    steps = [
        {"table": {"topic": "$prices", "store": "prices", "key": "avro", "value": "jsonSchema"}, "name": "p"},
        {"stream": {"topic": "$input", "value": "protobuf"}},
        {"selectKey": "value.item"},
        {"join": {"with": "p", "value": "{'item': left.item, 'amount': left.amount * right.amount}"}},
        {"to": {"topic": "$avro", "value": "avro", "valueSchema": AVRO}},
        {"to": {"topic": "$json", "value": "jsonSchema"}},
    ]
    app.define(steps, schemaRegistry={"url": url}).create_topics(input=1, prices=3, avro=1, json=1)
    client.register_schema(f"{app.topic('json')}-value", Schema(json.dumps(JSON_SCHEMA), "JSON"))
    key = AvroSerializer(client, '"string"', conf=BY_TOPIC)("tea", of(app.topic("prices"), "key"))
    price = JSONSerializer(json.dumps(JSON_SCHEMA), client, conf=BY_TOPIC)(ORDER, of(app.topic("prices")))
    app.produce("prices", [(key, price, 1000)])
    order = ProtobufSerializer(OrderMessage, client, BY_TOPIC)(OrderMessage(**ORDER), of(app.topic("input")))
    app.produce("input", [(None, order, 2000)])
    instance = app.start()
    for name, read in [
        ("avro", AvroDeserializer(client, conf=BY_TOPIC)),
        ("json", JSONDeserializer(None, None, client, BY_TOPIC)),
    ]:
        (record,) = instance.wait_until(name, lambda name=name: app.read(name))
        assert read(record.value(), of(app.topic(name))) == {"item": "tea", "amount": 4}


def test_protobuf_as_dicts_and_as_messages(url, client):
    order = ORDER | {
        "at": datetime(2025, 1, 31, tzinfo=UTC),
        "sizes": ["LARGE"],
        "parts": {"a": {"code": b"1"}},
    }
    data = coders(url, "proto", headrace.Protobuf(OrderMessage))[1].encode(OrderMessage(**order))
    assert ProtobufDeserializer(OrderMessage, BY_TOPIC)(data, of("proto")) == OrderMessage(**order)
    reader, writer = coders(url, "proto", "protobuf")
    assert reader.decode(data) == order
    assert writer.encode(order) == data
    assert reader.decode(writer.encode({})) == {"item": "", "amount": 0, "at": None, "sizes": [], "parts": {}}
    second_type = ProtobufSerializer(PartMessage, client, BY_TOPIC)(PartMessage(code=b"2"), of("proto"))
    assert reader.decode(second_type) == {"code": b"2"}


def test_a_readers_schema_fills_in_what_an_older_writer_lacked(url):
    old = coders(url, "evolving", headrace.Avro(AVRO))[1].encode(ORDER)
    newer = AVRO | {"fields": [*AVRO["fields"], {"name": "unit", "type": "string", "default": "box"}]}
    assert coders(url, "evolving", headrace.Avro(newer))[0].decode(old) == ORDER | {"unit": "box"}


def test_a_schema_may_refer_to_another(url, client):
    client.register_schema("order", Schema(json.dumps(AVRO), "AVRO"))
    basket = {"type": "record", "name": "Basket", "fields": [{"name": "first", "type": "Order"}]}
    reference = SchemaReference("Order", "order", 1)
    client.register_schema("baskets-value", Schema(json.dumps(basket), "AVRO", [reference]))
    reader, writer = coders(url, "baskets", "avro")
    assert reader.decode(writer.encode({"first": ORDER})) == {"first": ORDER}


def test_dicts_are_refused_where_the_registry_gives_protobuf_only_as_text(url):
    serde = headrace.Protobuf('syntax = "proto3"; message Note { string text = 1; }')
    with pytest.raises(headrace.SerdeUnavailable, match=r"no usable descriptor .* use a generated class"):
        coders(url, "notes", serde)[1].encode({"text": "a"})


@pytest.mark.parametrize("serde", ["avro", "protobuf", headrace.JsonSchema(JSON_SCHEMA)], ids=str)
def test_a_schema_that_is_not_registered_is_no_fault_of_the_record(url, serde):
    with pytest.raises(headrace.SerdeUnavailable, match="refused a request about absent-value"):
        coders(url, "absent", serde, autoRegister=False)[1].encode(ORDER)


@pytest.mark.parametrize("serde", ["avro", "protobuf", "jsonSchema"])
@pytest.mark.parametrize("start", [b"{", b"\0\0\1\0\0", b"\0\xff\xff\xff\xff", b"\1"], ids=bytes.hex)
def test_bytes_that_name_no_schema_are_the_records_fault(url, serde, start):
    with pytest.raises(Exception, match=r"magic byte|not a schema id|no schema id|404"):
        coders(url, "corrupt", serde)[0].decode(start + bytes(20))


class Gate:
    """Stands before the registry, asks for a password, and can be made to fail."""

    def __init__(self, url):
        self.url, self.status, self.answers = url, None, threading.Event()
        self.answers.set()

    def __call__(self, path, body, login):
        self.answers.wait()
        if status := self.status or (login != "orders:s3cret" and 401):
            return status, {"error_code": status, "message": "no"}
        try:
            with _NO_PROXY.open(self.url + path) as response:
                return 200, json.load(response)
        except urllib.error.HTTPError as error:
            return error.code, json.load(error)


def test_a_registry_behind_mutual_tls(url, tmp_path):
    authority = Authority("registry")
    certificate, key = authority.issue("orders")
    files = {"ca": authority.certificate, "certificate": certificate, "privateKey": key}
    for name, pem in (files | {"server": "".join(authority.issue("server")), "password": "s3cret"}).items():
        (tmp_path / name).write_text(pem)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=authority.certificate)
    context.load_cert_chain(tmp_path / "server")
    context.verify_mode = ssl.CERT_REQUIRED
    data, gate = coders(url, "private", headrace.Avro(AVRO))[1].encode(ORDER), Gate(url)
    login = {"username": "orders", "password": {"file": str(tmp_path / "password")}}

    def read(*given):
        tls = {name: {"file": str(tmp_path / name)} for name in given}
        return coders(gated, "private", "avro", tls=tls, **login)[0].decode(data)

    with json_server(gate, context) as gated:
        assert read(*files) == ORDER
        for given in (["ca"], ["certificate", "privateKey"]):
            with pytest.raises(headrace.SerdeUnavailable, match="does not answer"):
                read(*given)


def test_corrupt_bytes_are_dead_lettered_once_and_an_outage_is_waited_out(app, url, client, tmp_path):
    def order(amount, schema=AVRO):
        write = AvroSerializer(client, json.dumps(schema), conf=BY_TOPIC)
        return b"k", write({"item": "tea", "amount": amount}, of(app.topic("input")))

    steps = """
        - stream: {topic: $input, value: avro}
        - groupBy: key
        - aggregate: {store: sums, init: 0, add: acc + value.amount}
        - to: {topic: $output}
    """
    gate, password = Gate(url), tmp_path / "password"
    password.write_text("s3cret")
    with json_server(gate) as gated:
        registry = {"url": gated, "username": "orders", "password": {"file": str(password)}}
        app.define(steps, schemaRegistry=registry, onError={"deadLetterTopic": "$dead"})
        app.create_topics(input=1, output=1)
        app.produce("input", [order(1), (b"k", b"\xffcorrupt"), (b"k", None), order(2)])
        instance = app.start()
        app.wait_for_table({"k": 3})

        gate.answers.clear()
        unseen = AVRO | {"name": "NewOrder"}
        app.produce("input", [order(10), (b"k", b"\xffagain"), order(20, unseen), order(30)])
        assert "Timeout" in instance.wait_for_problem("SchemaRegistryUnreachable")
        gate.status = 503
        gate.answers.set()
        instance.wait_until("a 503", lambda: "503" in instance.wait_for_problem("SchemaRegistryUnreachable"))
        password.write_text("wrong-s3cret")
        gate.status = None
        assert "401" in instance.wait_for_problem("SchemaRegistryRefused")
        assert "s3cret" not in instance.log() + instance.get("/status")[1]
        password.write_text("s3cret")
        app.wait_for_table({"k": 63})
    assert [letter.value() for letter in app.read("dead")] == [b"\xffcorrupt", b"\xffagain"]
    assert instance.metric("headrace_thread_restarts_total") == 0
