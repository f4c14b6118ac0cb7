"""Records as Debezium and confluent-kafka's serializers write them, on a real broker."""

import pytest
import yaml
from confluent_kafka import Producer

from tests.cdc.captured import EXAMPLE, SHOP, capture, records, registry_answer, revenue_of
from tests.harness.guid_registry import guid_registry
from tests.harness.json_server import json_server


def produce(app, written):
    """Each is a topic's name, and what `Producer.produce` takes."""
    producer = Producer({"bootstrap.servers": app.kafka.bootstrap_servers})
    for name, record in written:
        producer.produce(app.topic(name), **record)
    assert producer.flush(60) == 0


@pytest.mark.parametrize(
    ("prefix", "serdes"),
    [pytest.param("shop", {}, marks=pytest.mark.long), ("avro", {"key": "avro", "value": "avro"})],
)
def test_the_cdc_example_gives_the_revenue_that_postgresql_computes(app, prefix, serdes):
    steps = yaml.safe_load((EXAMPLE / "streamapp.yaml").read_text())["spec"]["topology"]
    for options in filter(None, (step.get("table") or step.get("to") for step in steps)):
        options["topic"] = "$" + options["topic"].removeprefix("shop.public.")
        options |= serdes if "envelope" in options else {}
    written = [
        (each.topic.rpartition(".")[2], {"key": each.key, "value": each.value, "partition": each.partition})
        for each in records(*(f"{prefix}.public.{table}" for table in SHOP))
    ]
    with json_server(registry_answer) as url:
        app.define(steps, schemaRegistry={"url": url}).create_topics(**dict.fromkeys(SHOP, 3), revenue=2)
        # The snapshot, and then the changes, which meet restored stores.
        produce(app, written[:14])
        instance = app.start(threads=2)
        instance.wait_until("the snapshot", lambda: len(revenue_of(app.table("revenue"))) == 4, 180)
        instance.stop()
        produce(app, written[14:])
        instance = app.start(state="empty")
        instance.wait_until(
            "the revenue", lambda: revenue_of(app.table("revenue")) == capture()["revenue"], 180
        )


def test_schema_ids_in_headers_and_times_that_need_a_word(app):
    steps = """
        - stream: {topic: $input, key: avro, value: avro, timestamp: value.amount}
        - map: {key: key.item, value: value.item}
        - to: {topic: $output}
        - stream: {topic: $dated, timestamp: value.date}
        - to: {topic: $output}
    """
    with guid_registry() as (url, write):
        app.define(steps, schemaRegistry={"url": url}, onError={"deadLetterTopic": "$dead"})
        app.create_topics(input=3, dated=1, output=1, dead=1)
        for partition in range(3):
            order = {"item": f"tea {partition}", "amount": 1709632800 + partition}
            key, value, headers = write("avro", order, order)
            headers.append(("trace", b"1"))
            produce(
                app, [("input", {"key": key, "value": value, "headers": headers, "partition": partition})]
            )
        app.produce("dated", [(None, b'{"Date": "2025-03-14"}')])
        instance = app.start()
        app.wait_for_table({f"tea {number}": f"tea {number}" for number in range(3)})
    assert [record.headers() for record in app.read()] == [[("trace", b"1")]] * 3
    assert instance.log().count("set timestampUnit: s") == 1
    assert instance.log().count("/schemas/guids/") <= 2
    (letter,) = instance.wait_until("a dead letter", lambda: app.read("dead"))
    assert b"no field 'date'; it has 'Date'" in dict(letter.headers())["headrace.cause"]
