import dataclasses
import enum
import json
import sys
from datetime import UTC, datetime
from typing import NamedTuple

import pydantic
import pytest

import headrace
from headrace._compile.yaml.loading import load_plan
from headrace._registry.choose import use_registry
from headrace._serdes.stored import codec
from headrace.model.manifest import parse_app
from tests.samples import manifest
from tests.schemas import AVRO, JSON_SCHEMA, OrderMessage
from tests.unit.embedded import run_command, run_records


class Size(enum.Enum):
    LARGE = "L"


class Point(NamedTuple):
    x: int
    y: int = 0


@dataclasses.dataclass(frozen=True, slots=True)
class Order:
    item: str
    amount: int


@dataclasses.dataclass
class Doubled:
    number: int

    def __post_init__(self):
        self.number *= 2


class Parcel(pydantic.BaseModel):
    sent_at: datetime = pydantic.Field(alias="sentAt")
    size: Size = Size.LARGE
    orders: list[Order] = []


PARCEL = Parcel(sentAt=datetime(2025, 1, 31, tzinfo=UTC), orders=[Order("tea", 1)])
TEA = {"item": "tea", "amount": 2}


@pytest.mark.parametrize(
    "value", [Size.LARGE, Point(1, 2), Doubled(1), PARCEL, {"a": [Order("x", 2**70)]}, OrderMessage(**TEA)]
)
def test_an_object_comes_back_as_it_went_in(value):
    restored = codec.unpack(codec.pack(value))
    assert (type(restored), restored) == (type(value), value)


def test_a_stored_object_is_read_by_the_class_of_today(monkeypatch):
    stored = codec.pack(Order("tea", 2))

    def read_as(kind):
        monkeypatch.setattr(sys.modules[__name__], "Order", kind)
        return codec.unpack(stored)

    grown = dataclasses.make_dataclass(
        "Order", ["item", ("notes", list, dataclasses.field(default_factory=list))]
    )
    assert read_as(grown) == grown("tea", [])
    for kind, complaint in [
        (dataclasses.make_dataclass("Order", ["item", "price"]), "price needs a default"),
        (None, "keep the old name as an alias"),
        (print, "no such class"),
        (dict, "no longer a dataclass"),
    ]:
        with pytest.raises(headrace.HeadraceError, match=complaint):
            read_as(kind)


class KeepsFirst(headrace.Processor):
    def process(self, record):
        store = self.context.store("first")
        store.put(record.key, store.get(record.key) or record.value)


@pytest.mark.parametrize(
    "keep",
    [
        lambda orders: orders.process(KeepsFirst, stores=["first"]),
        lambda orders: orders.group_by_key().reduce(lambda first, _: first, store="first"),
    ],
    ids=["processor", "reduce"],
)
def test_a_row_whose_class_is_gone_stops_the_app_and_skips_nothing(headrace_driver, monkeypatch, keep):
    topology = headrace.Topology()
    keep(topology.stream("in", value=Order))
    driver = headrace_driver(topology, on_error="skip")
    driver.pipe("in", "k", TEA)
    driver.commit()
    driver.crash()
    monkeypatch.delattr(sys.modules[__name__], "Order")
    with pytest.raises(headrace.HeadraceError, match="does not fit the app's code"):
        driver.pipe("in", "k", TEA)


def test_a_class_that_a_restart_could_not_find_is_not_stored():
    @dataclasses.dataclass
    class Local:
        pass

    with pytest.raises(TypeError, match="define it at a module's top"):
        codec.pack(Local())


@pytest.mark.parametrize(
    ("serde", "value"),
    [
        (Order, Order("tea", 2)),
        (Parcel, PARCEL),
        (headrace.Avro(AVRO), TEA),
        (headrace.Avro(AVRO, model=Order), Order("tea", 2)),
        (headrace.Avro(model=Order), Order("tea", 2)),
        (headrace.JsonSchema(JSON_SCHEMA, model=Order), Order("tea", 2)),
        (headrace.Protobuf(OrderMessage), OrderMessage(**TEA)),
        (headrace.Serde("hex", lambda number: b"%x" % number, lambda data: int(data, 16)), 255),
    ],
    ids=str,
)
def test_a_value_crosses_a_repartition_a_store_and_a_crash(headrace_driver, serde, value):
    topology = headrace.Topology()
    grouped = topology.stream("in", value=serde).group_by(lambda key, _: "all")
    grouped.reduce(lambda first, _: first, store="first").to("out", value=serde)
    driver = headrace_driver(topology, partitions=2, dead_letter_topic="dead")
    driver.pipe_all("in", [("a", value), ("b", b"\xffcorrupt")])
    driver.commit()
    driver.crash(lose_state=True)
    assert driver.store("first") == driver.read_table("out") == {"all": value}
    assert [letter.value for letter in driver.read("dead")] == [b"\xffcorrupt"]


@pytest.mark.parametrize(
    ("serde", "value", "cause"),
    [
        (Order, {"item": "tea"}, "amount"),
        (headrace.Avro(AVRO), TEA | {"extra": 1}, "extra"),
        (headrace.JsonSchema(JSON_SCHEMA), TEA | {"amount": "two"}, "not of type 'integer'"),
        (headrace.Protobuf(OrderMessage), TEA | {"extra": 1}, "extra"),
        (headrace.Serde("text", str, bytes.decode), 1, "expected bytes"),
    ],
    ids=str,
)
def test_a_value_that_does_not_fit_is_a_failed_record(headrace_driver, serde, value, cause):
    topology = headrace.Topology()
    topology.stream("in").to("out", value=serde)
    with pytest.raises(headrace.RecordFailedError, match=f"(?s)cannot write the value as .*{cause}"):
        headrace_driver(topology).pipe("in", "k", value)


def test_an_outage_is_never_skipped(headrace_driver):
    def decode(data):
        raise headrace.SerdeUnavailable("the key service is away")

    topology = headrace.Topology()
    topology.stream("in", value=headrace.Serde("sealed", bytes, decode)).to("out")
    with pytest.raises(headrace.SerdeUnavailable):
        headrace_driver(topology, on_error="skip").pipe("in", "k", b"x")


def test_models_are_json_to_the_default_serde(headrace_driver):
    topology = headrace.Topology()
    topology.stream("in", value=Parcel).to("out")
    driver = headrace_driver(topology)
    driver.pipe("in", "k", PARCEL)
    expected = {"sentAt": "2025-01-31T00:00:00Z", "size": "L", "orders": [{"item": "tea", "amount": 1}]}
    assert driver.read_table("out") == {"k": expected}


def test_the_command_prints_what_avro_reads_as_a_date():
    sink = {"topic": "out", "value": "avro", "valueSchema": {"type": "int", "logicalType": "date"}}
    (record,) = run_records([{"stream": {"topic": "in"}}, {"to": sink}], [("k", 1)])
    assert record["value"] == "1970-01-02"


def test_a_file_of_json_lines_feeds_an_avro_topic(tmp_path):
    source = {"topic": "in", "value": "avro", "valueSchema": AVRO}
    (tmp_path / "app.json").write_text(json.dumps(manifest([{"stream": source}, {"to": {"topic": "out"}}])))
    (tmp_path / "in.jsonl").write_text(json.dumps(TEA))
    (record,) = run_command("run", tmp_path / "app.json", "--input", f"in={tmp_path / 'in.jsonl'}")
    assert record["value"] == TEA


@pytest.mark.parametrize(
    ("options", "registry", "complaint"),
    [
        ({"value": "avro"}, None, "step 1 .*needs spec.schemaRegistry"),
        ({"valueSchema": AVRO}, None, "valueSchema needs `value:` to be one of"),
        ({"value": "avro", "valueSchema": "{"}, None, "schema is not JSON"),
        ({"value": "avro", "valueSchema": {"type": "nope"}}, {"url": "http://127.0.0.1:1"}, "step 1 .*nope"),
        ({"value": "avro"}, {"url": "http://me:s3cret@127.0.0.1:1"}, "schemaRegistry.url"),
    ],
)
def test_a_serde_that_cannot_work_is_refused_at_the_start(options, registry, complaint):
    with pytest.raises(headrace.HeadraceError, match=complaint) as raised:
        app = parse_app(manifest([{"stream": {"topic": "in", **options}}], schemaRegistry=registry))
        use_registry(load_plan(app), app.spec.schema_registry)
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize(
    "odd", [(1, 2), {(1, 2): 3}, {"a": {4}}, 2**70, {2**70: 1}, [[[[[[(1,)]]]]]], {1: 2}]
)
def test_rows_that_are_packed_together_keep_their_types_at_any_depth(odd):
    for rows in ([odd], [[{"a": 1}, 2], [{"a": odd}, 2]], [True, [[odd]]]):
        assert codec.pack_all(rows) == [*map(codec.pack, rows)]


@pytest.mark.parametrize("odd", ["plain", (1, 2), {"a": {4}}, 2**70, (2**70,), [[[[[[[[(1,)]]]]]]]]])
def test_a_record_keeps_the_types_in_its_key_and_in_a_nested_value(odd):
    for parts in ([0, odd, [[{"a": 1}]], 5], [0, "key", [[{"a": odd}]], 5]):
        assert codec.pack_record(parts) == codec.pack(parts)
