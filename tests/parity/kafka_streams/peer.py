"""Runs cases through real Kafka Streams, all in one JVM."""

import json
import os
from pathlib import Path

from tests.harness.jvm import QUICK_START_FLAGS, compile_java, java, maven_classpath
from tests.harness.kafka import KAFKA_VERSION
from tests.harness.processes import run

_ARTIFACTS = (f"org.apache.kafka:kafka-streams-test-utils:{KAFKA_VERSION}", "org.slf4j:slf4j-nop:1.7.36")


def run_kafka_streams(cases, directory):
    """`cases` maps names to steps and records. Return, by name, each record's `output` and `dropped`."""
    classpath = maven_classpath("kafka-streams", _ARTIFACTS)
    compile_java(Path(__file__).parent, classpath, directory)
    given, results = directory / "cases.json", directory / "results.json"
    given.write_text(json.dumps(cases))
    flags = [
        *QUICK_START_FLAGS,
        f"-Djava.io.tmpdir={directory}",
        "-cp",
        f"{classpath}{os.pathsep}{directory}",
    ]
    run(java(), *flags, "Driver", given, results, directory / "state")
    return json.loads(results.read_text())
