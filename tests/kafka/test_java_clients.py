"""Headrace shares topics with Java's clients: the same bytes, in the same partitions."""

import random
from pathlib import Path

import pytest

from tests.harness.jvm import QUICK_START_FLAGS, java, maven_classpath
from tests.harness.kafka import KAFKA_VERSION
from tests.harness.processes import run
from tests.harness.waiting import wait_for

# Not a power of two, so that every bit of the hash counts.
PARTITIONS = 7
_random = random.Random(8)
TEXTS = {
    "string": ["", " ", "null", '"quoted"', "é", "日本語", "🌊", *("k" * length for length in range(1, 60))],
    "int": [0, 1, -1, 2**31 - 1, -(2**31), *(_random.randint(-(2**31), 2**31 - 1) for _ in range(60))],
    "long": [0, -1, 2**53 + 1, 2**63 - 1, -(2**63), *(_random.getrandbits(63) - 2**62 for _ in range(60))],
    "double": [
        0.0,
        -0.0,
        5e-324,
        "NaN",
        "Infinity",
        "-Infinity",
        *(_random.gauss(0, 1e9) for _ in range(60)),
    ],
}
PYTHON_TYPES = {"string": str, "int": int, "long": int, "double": float}


def produce_with_java(app, name, serde, lines):
    classpath = maven_classpath("kafka-clients", [f"org.apache.kafka:kafka-clients:{KAFKA_VERSION}"])
    program = (java(), *QUICK_START_FLAGS, "-cp", classpath, Path(__file__).with_name("JavaProducer.java"))
    text = "".join(f"{line}\n" for line in lines)
    run(*program, app.kafka.bootstrap_servers, app.topic(name), serde, input=text)


def read_all(app, name, count):
    wait_for(f"{count} records in {name}", lambda: len(app.read(name)) >= count)
    return app.read(name)


def placed(messages):
    return sorted((message.key(), message.value(), message.partition()) for message in messages)


@pytest.mark.parametrize("serde", TEXTS)
def test_serdes_and_partitions_agree_with_javas_producer(app, serde):
    lines, parse = [str(text) for text in TEXTS[serde]], PYTHON_TYPES[serde]
    app.define(f"""
        - stream: {{topic: $text, value: string}}
        - map: {{key: {parse.__name__}(value), value: {parse.__name__}(value)}}
        - to: {{topic: $headrace, key: {serde}, value: {serde}}}
        - stream: {{topic: $java, key: {serde}, value: {serde}}}
        - map: {{key: repr(key), value: repr(value)}}
        - to: {{topic: $decoded}}
    """).create_topics(text=1, headrace=PARTITIONS, java=PARTITIONS, decoded=1)
    app.start()
    app.produce_lines(lines, "text")
    produce_with_java(app, "java", serde, lines)

    from_java = app.read("java")
    assert len({message.partition() for message in from_java}) == PARTITIONS
    assert placed(read_all(app, "headrace", len(lines))) == placed(from_java)
    app.wait_for_table({repr(parse(line)): repr(parse(line)) for line in lines}, "decoded")


@pytest.mark.parametrize("serde", ["string", "long"])
def test_a_rekeyed_stream_meets_every_row_of_a_table_that_java_wrote(app, serde):
    lines = [str(text) for text in TEXTS[serde]]
    app.define(f"""
        - table: {{topic: $java, store: rows, key: {serde}, value: {serde}}}
          name: rows
        - stream: {{topic: $text, value: string}}
        - selectKey: {PYTHON_TYPES[serde].__name__}(value)
        - join: {{with: rows, type: left, value: str(right)}}
        - to: {{topic: $output}}
    """).create_topics(text=2, java=PARTITIONS, output=1)
    produce_with_java(app, "java", serde, lines)
    app.start().wait_until_ready().wait_until_drained()
    app.produce_lines(lines, "text")

    app.wait_for_table({line: line for line in lines})


def test_null_keys_spread_over_the_partitions(app):
    app.define("""
        - stream: {topic: $input, value: string}
        - selectKey: None
        - to: {topic: $output}
    """).create_topics(input=1, output=PARTITIONS)
    app.start().wait_until_ready()

    # Like Java's producer, librdkafka sends a burst of null keys to one partition and then moves on.
    def every_partition_is_reached():
        app.produce_lines(["line"] * 10)
        return all(app.kafka.end_offsets(app.topic("output")).values())

    wait_for("records in every partition", every_partition_is_reached)
    assert {message.key() for message in app.read()} == {None}
