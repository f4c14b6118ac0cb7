"""A schema's id in a record's headers, where confluent-kafka's serializers can put it."""

import pytest

import headrace
from headrace.testing import TestDriver
from tests.harness.guid_registry import guid_registry
from tests.schemas import AVRO, OrderMessage
from tests.unit.embedded import driver_for
from tests.unit.registry_sources import decode_with_registry

KEY, VALUE = {"item": "", "amount": 1}, {"item": "tea", "amount": 2}
HEADERS = {"__key_schema_id": "k", "__value_schema_id": "v", "trace": "t"}


@pytest.fixture(scope="module")
def registry():
    with guid_registry() as registry:
        yield registry


@pytest.mark.parametrize("serde", ["avro", "jsonSchema", "protobuf"])
def test_keys_and_values_are_read_with_the_schemas_that_headers_name(registry, serde):
    url, write = registry
    key, value, headers = write(serde, KEY, VALUE)
    prefixed = (headers[0][1] + key, value, headers[1:])
    unknown = (None, value, [("__value_schema_id", b"\1" + bytes(17))])
    records = [(key, value, headers), prefixed, unknown]
    found, failed = decode_with_registry(url, records, key=serde, value=serde)
    assert [(key["amount"], value["item"]) for key, value in found] == [(1, "tea")] * 2
    assert ["Schema not found" in cause for cause in failed] == [True]


def test_a_generated_class_is_read_too_even_from_no_bytes(registry):
    url, write = registry
    serde = headrace.Protobuf(OrderMessage)
    found, _ = decode_with_registry(url, [write("protobuf", {}, VALUE)], key=serde, value=serde)
    assert found == [(OrderMessage(), OrderMessage(**VALUE))]


@pytest.mark.parametrize(
    ("steps", "kept"),
    [
        ("filter: value.amount, to: {topic: out}", {"key", "value"}),
        ("repartition: {}, to: {topic: out}", {"key", "value"}),
        ("select: {item: value.item}, repartition: {}, to: {topic: out}", {"key"}),
        ("selectKey: value.item, repartition: {}, to: {topic: out}", {"value"}),
        ("groupBy: value.item, count: {store: counts}, to: {topic: out}", set()),
        (f"to: {{topic: out, value: avro, valueSchema: {AVRO}}}", {"key"}),
    ],
)
def test_an_id_is_passed_on_only_with_the_bytes_that_it_describes(steps, kept):
    with driver_for(f"[stream: {{topic: in}}, {steps}]", cache=False) as driver:
        driver.pipe("in", "k", VALUE, headers=HEADERS)
        (record,) = driver.read("out")
    assert set(record.headers) == {"trace", *(f"__{part}_schema_id" for part in kept)}


class Relay(headrace.Processor):
    def process(self, record):
        self.context.forward(record.key, record.value)


def test_a_processor_that_passes_bytes_on_keeps_their_ids():
    topology = headrace.Topology()
    topology.stream("in", value="bytes").process(Relay).to("out", value="bytes")
    with TestDriver(topology) as driver:
        driver.pipe("in", "k", b"\2", headers=HEADERS)
        assert driver.read("out")[0].headers == HEADERS
