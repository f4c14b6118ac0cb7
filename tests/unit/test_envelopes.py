"""`envelope`, on the bytes that Debezium wrote."""

import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest

import headrace
from headrace.testing import TestDriver
from tests.cdc.captured import EXAMPLE, SHOP, capture, records, registry_answer, revenue_of
from tests.harness.json_server import json_server
from tests.samples import manifest
from tests.unit.embedded import driver_for, final, rows, run_command
from tests.unit.registry_sources import decode_with_registry

TYPED = {
    "id": 1,
    "fixed": Decimal("12345678901234567890.1200"),
    "free": Decimal("-0.000123"),
    "day": date(2025, 3, 14),
    "at_millis": datetime(2025, 3, 14, 10, 30, 0, 123000, UTC),
    "at_micros": datetime(1969, 12, 31, 23, 59, 59, 999999, UTC),
    "at_zoned": datetime(2025, 3, 14, 9, 30, 0, 500000, UTC),
    "clock": time(10, 30, 0, 1),
    "span": timedelta(minutes=90),
    "blob": b"\x00\xff",
    "prices": [Decimal("1.50"), None, Decimal("-2.25")],
    "document": '{"a": 1}',
}


def replay(driver, topics):
    """`topics` gives the driver's topic for each captured one."""
    for each in records(*topics):
        driver.pipe(topics[each.topic], each.key, each.value, each.timestamp, partition=each.partition)


def seen(topic, envelope="debezium", **options):
    """What a stream gives its steps, and the causes of what failed."""
    found, topology = [], headrace.Topology()
    topology.stream("in", envelope=envelope, **options).foreach(lambda key, value: found.append((key, value)))
    with TestDriver(topology, partitions=3, dead_letter_topic="dead") as driver:
        if isinstance(topic, str):
            replay(driver, {topic: "in"})
        else:
            driver.pipe_all("in", topic)
        return found, [letter.headers["headrace.cause"] for letter in driver.read("dead")]


def latest(found):
    return {key: value for key, value in dict(found).items() if value is not None}


@pytest.mark.parametrize("partitions", [1, 3])
def test_the_example_gives_the_revenue_that_postgresql_computes(partitions):
    app, file = EXAMPLE / "streamapp.yaml", EXAMPLE / "records.jsonl"
    output = final(run_command("run", app, "--records", file, "--partitions", partitions), "revenue")
    assert revenue_of(output) == capture()["revenue"]


@pytest.mark.parametrize("seed", range(3))
def test_the_example_with_rows_in_the_partitions_that_debezium_chose(seed):
    with TestDriver(EXAMPLE / "streamapp.yaml", partitions=3, shuffle=seed) as driver:
        replay(driver, {f"shop.public.{table}": f"shop.public.{table}" for table in SHOP})
        output = driver.read_table("revenue")
    assert revenue_of(output) == capture()["revenue"]


def test_files_of_change_events_take_their_keys_from_the_row(tmp_path):
    options = ["--key=shop.public.order_lines=order_id,line_no"]
    for table in SHOP:
        topic = f"shop.public.{table}"
        (tmp_path / table).write_bytes(b"\n".join(each.value or b"null" for each in records(topic)))
        options.append(f"--input={topic}={tmp_path / table}")
    output = final(run_command("run", EXAMPLE / "streamapp.yaml", "--key=id", *options), "revenue")
    assert revenue_of(output) == capture()["revenue"]


@pytest.mark.parametrize("key", ["string", "json"])
@pytest.mark.parametrize("prefix", ["shop", "bare"])
def test_a_topic_ends_as_the_databases_table(prefix, key):
    found, failed = seen(f"{prefix}.public.customers", key=key)
    assert {key: row["country"] for key, row in latest(found).items()} == {1: "GB", 2: "FR", 3: "FR", 5: "GB"}
    assert not failed


@pytest.mark.parametrize("prefix", ["shop", "bare", "flat"])
@pytest.mark.parametrize("foreign_key", ["value.customer_id", "{'id': value.customer_id}"])
@pytest.mark.parametrize(
    "steps",
    [
        "table: {topic: customers, store: c, $E}, name: c}, {table: {topic: orders, store: o, $E}}, "
        "{join: {with: c, foreignKey: $K, store: j, value: right.name}",
        "globalTable: {topic: customers, store: c, $E}, name: c}, {stream: {topic: orders, $E}}, "
        "{join: {with: c, foreignKey: $K, value: right.name}",
        "table: {topic: customers, store: c, $E}, name: c}, {stream: {topic: orders, $E}}, "
        "{selectKey: $K}, {join: {with: c, value: right.name}",
    ],
    ids=["foreignKey", "globalTable", "selectKey"],
)
def test_a_column_finds_the_row_that_it_refers_to(steps, foreign_key, prefix):
    envelope = "envelope: connect" if prefix == "flat" else "envelope: debezium"
    steps = steps.replace("$E", envelope).replace("$K", f'"{foreign_key}"')
    with driver_for(f"[{{{steps}}}, {{to: {{topic: out}}}}]", partitions=3) as driver:
        for table in ("customers", "orders"):
            for each in records(f"{prefix}.public.{table}"):
                driver.pipe(table, each.key, each.value, partition=each.partition)
            driver.commit()
        assert {value for _, value in rows(driver.read("out"))} >= {"Ada", "Émile", "Grete", "Mary"}


def test_a_changed_primary_key_moves_the_row():
    steps = "[table: {topic: in, store: lines, envelope: debezium}, mapValues: value.item, to: {topic: out}]"
    with driver_for(steps, partitions=3, cache=False) as driver:
        replay(driver, {"shop.public.order_lines": "in"})
        output = [(*json.loads(key).items(), item) for key, item in rows(driver.read("out"))]
    moved = [(order[1], item) for line, order, item in output if line[1] == 2 and order[1] in (102, 103)]
    assert moved == [(102, "filters"), (102, None), (102, None), (103, "filters")]


def test_a_schema_gives_columns_their_types():
    table = latest(seen("shop.public.typed")[0])
    assert table[1] == TYPED
    assert str(table[1]["fixed"]) == "12345678901234567890.1200"
    assert table[2] == dict.fromkeys(TYPED) | {"id": 2}
    for key, day, instant in (3, date.max, datetime.max), (4, date.min, datetime.min):
        assert table[key]["day"] == day
        assert {table[key][f"at_{kind}"] for kind in ("millis", "micros", "zoned")} == {
            instant.replace(tzinfo=UTC)
        }
    assert table[3]["clock"] == timedelta(hours=24)
    assert seen("shop.public.rates")[0][0][0] == date(2025, 3, 14)


@pytest.mark.parametrize("table", ["typed", "rates", "order_lines", "toasted"])
def test_avro_gives_the_rows_that_json_gives(table):
    written = [(each.key, each.value, None) for each in records(f"avro.public.{table}")]
    with json_server(registry_answer) as url:
        found, failed = decode_with_registry(url, written, key="avro", value="avro", envelope="debezium")
    as_json, failed_as_json = seen(f"shop.public.{table}")
    assert sorted(map(repr, found)) == sorted(map(repr, as_json))
    assert sorted(failed) == sorted(cause.replace("as json", "as avro") for cause in failed_as_json)


def test_connect_gives_the_payload_with_connects_own_types():
    table = latest(seen("flat.public.typed", "connect")[0])
    in_milliseconds = {"at_micros": TYPED["at_micros"].replace(microsecond=999000), "clock": time(10, 30)}
    assert table["1"] == TYPED | in_milliseconds
    for prefix in ("shop", "bare"):
        events = [event for key, event in seen(f"{prefix}.public.customers", "connect")[0] if key == 4]
        assert [event and event["op"] for event in events] == ["r", "d", None]


def test_a_time_in_nanoseconds_keeps_its_digits_and_a_map_its_types():
    day = {"type": "int32", "name": "org.apache.kafka.connect.data.Date"}
    fields = [
        {"field": "at", "type": "int64", "name": "io.debezium.time.NanoTimestamp"},
        {"field": "named", "type": "map", "keys": {"type": "string"}, "values": day},
        {"field": "pairs", "type": "map", "keys": day, "values": {"type": "bytes"}},
    ]
    payload = {"at": 1_000_000_007, "named": {"a": 1}, "pairs": [[1, "AQ=="]]}
    found, _ = seen([("k", {"schema": {"type": "struct", "fields": fields}, "payload": payload})], "connect")
    second = date(1970, 1, 2)
    assert found == [
        ("k", {"at": "1970-01-01T00:00:01.000000007Z", "named": {"a": second}, "pairs": [[second, b"\1"]]})
    ]


@pytest.mark.parametrize(
    ("topic", "column"),
    [
        ("bare.public.order_lines", "price"),
        ("bare.public.rates", "rate"),
        ("bare.public.customers", None),
        ("shop.public.typed", None),
    ],
)
def test_a_decimal_with_no_schema_is_pointed_out_once(caplog, topic, column):
    seen(topic)
    warnings = [each for each in caplog.messages if "decimal in base64" in each]
    assert [f"the column {column!r}" in each for each in warnings] == ([True] if column else [])


@pytest.mark.parametrize("prefix", ["shop", "bare", "flat"])
def test_a_placeholder_for_a_large_value_never_passes_for_the_value(prefix):
    found, failed = seen(f"{prefix}.public.toasted", "connect" if prefix == "flat" else "debezium")
    assert [row["version"] for _, row in found] == [1] * 5
    assert sorted(cause.split("'")[1] for cause in failed) == ["blob", "counts", "ids", "tags", "words"]
    assert all("REPLICA IDENTITY FULL" in cause for cause in failed)


@pytest.mark.parametrize(
    ("topic", "envelope", "cause"),
    [
        ("shop.public.rates", "debezium", "a truncate event"),
        ("bare.public.rates", "debezium", "a truncate event"),
        ("shop.message", "debezium", "a message event"),
        ("flat.public.customers", "debezium", "has the fields id, name, country. For rows with no event"),
        ("flat.public.order_lines", "connect", "key.converter to JsonConverter"),
        ([("k", {"op": "d", "id": 1})], "debezium", "has the fields op, id"),
        ([("k", [1])], "debezium", "this is [1]"),
        ([("k", {"op": "u", "after": "{}"})], "debezium", "`after` is '{}', and not a row"),
        ([("k", {"schema": "v1", "payload": 1})], "connect", "not a schema of Kafka Connect"),
        ([("k", b"Struct{id=1}")], "connect", "as json in a connect envelope"),
    ],
)
def test_what_is_not_a_row_follows_on_error(topic, envelope, cause):
    assert cause in seen(topic, envelope)[1][0]


@dataclass
class Line:
    item: str
    price: Decimal


def test_a_model_is_of_the_row():
    found, failed = seen("shop.public.order_lines", value=Line)
    assert ({"order_id": 105, "line_no": 2}, Line("voucher", Decimal("-5.00"))) in found
    assert not failed
    written = [(None, each.value, None) for each in records("avro.public.order_lines")]
    with json_server(registry_answer) as url:
        found, _ = decode_with_registry(url, written, value=headrace.Avro(model=Line), envelope="debezium")
    assert (None, Line("voucher", Decimal("-5.00"))) in found


def test_event_time_comes_from_the_row_and_a_delete_moves_no_clock():
    steps = """
        - stream: {topic: in, envelope: debezium, timestamp: value.at}
        - filter: value is not None
        - groupBy: key
        - window: {type: tumbling, size: 1m, grace: 0s}
        - count: {store: counts}
        - to: {topic: out}
    """
    row = {"id": 1, "at": "2020-01-01T00:00:00Z"}
    events = [
        {"op": "c", "after": row},
        {"op": "d", "before": row, "after": None},
        None,
        {"op": "c", "after": row},
    ]
    with TestDriver(manifest(steps)) as driver:
        driver.pipe_all("in", [({"id": 1}, event) for event in events])
        assert [count for *_, count in rows(driver.read("out"))] == [2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"envelope": "maxwell"}, "choose from debezium, connect"),
        ({"envelope": "connect", "value": "bytes"}, "has no envelope"),
    ],
)
def test_an_envelope_that_cannot_be_opened_is_refused(options, message):
    with pytest.raises(headrace.HeadraceError, match=message):
        headrace.Topology().global_table("in", store="rows", **options)
