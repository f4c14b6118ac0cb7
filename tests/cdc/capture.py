"""Records what Debezium writes for the SQL of examples/cdc and of this directory: `make capture-cdc`.

It runs PostgreSQL with Kafka, Kafka Connect and a schema registry.
"""

import base64
import gzip
import json
import tempfile
from pathlib import Path

from confluent_kafka import Message
from confluent_kafka.schema_registry import SchemaRegistryClient

from headrace._serdes.records import headers_as_text
from tests.cdc.captured import CAPTURE, EXAMPLE, SHOP
from tests.harness.jvm import QUICK_START_FLAGS, java, maven_classpath
from tests.harness.kafka import KafkaCluster, free_addresses
from tests.harness.postgres import running_postgres
from tests.harness.processes import Server
from tests.harness.registry import schema_registry
from tests.harness.waiting import wait_for

_ARTIFACTS = (
    "org.apache.kafka:connect-runtime:4.4.0",
    "org.apache.kafka:connect-json:4.4.0",
    "io.debezium:debezium-connector-postgres:3.7.1.Final",
    "io.apicurio:apicurio-registry-utils-converter:2.6.13.Final",
    "org.slf4j:slf4j-simple:1.7.36",
)
_TABLES = (*SHOP, "typed", "rates", "toasted")
_SQL = (EXAMPLE, Path(__file__).parent)


def _connectors(registry: str) -> dict[str, dict[str, str]]:
    """By topic prefix, the settings in which they differ."""

    def converters(name: str, settings: dict[str, str]) -> dict[str, str]:
        suffixes = {"": name} | {f".{setting}": value for setting, value in settings.items()}
        return {
            f"{part}.converter{end}": value for part in ("key", "value") for end, value in suffixes.items()
        }

    as_json = "org.apache.kafka.connect.json.JsonConverter"
    as_confluent = {
        "apicurio.registry.url": registry.replace("ccompat/v6", "registry/v2"),
        "apicurio.registry.auto-register": "true",
        "apicurio.registry.headers.enabled": "false",
        "apicurio.registry.as-confluent": "true",
        "apicurio.registry.use-id": "contentId",
    }
    return {
        "shop": converters(as_json, {}),
        "bare": converters(as_json, {"schemas.enable": "false"}),
        "avro": converters("io.apicurio.registry.utils.converter.AvroConverter", as_confluent),
        "flat": converters(as_json, {"decimal.format": "NUMERIC"})
        | {
            "key.converter": "org.apache.kafka.connect.storage.StringConverter",
            "time.precision.mode": "connect",
            "transforms": "row",
            "transforms.row.type": "io.debezium.transforms.ExtractNewRecordState",
        },
    }


def _connect(
    directory: Path, kafka: KafkaCluster, port: int, connectors: dict[str, dict[str, str]]
) -> Server:
    files = {
        "worker": {
            "bootstrap.servers": kafka.bootstrap_servers,
            "listeners": f"http://{free_addresses('127.0.0.1', 1)[0]}",
            "offset.storage.file.filename": str(directory / "offsets"),
            "plugin.discovery": "hybrid_warn",
            **connectors["shop"],
        }
    }
    for name, settings in connectors.items():
        files[name] = settings | {
            "name": name,
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": "127.0.0.1",
            "database.port": str(port),
            "database.user": "shop",
            "database.dbname": "postgres",
            "plugin.name": "pgoutput",
            "slot.name": name,
            "publication.name": name,
            "topic.prefix": name,
            "skipped.operations": "none",
        }
    for name, settings in files.items():
        (directory / name).write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    program = [java(), *QUICK_START_FLAGS, "-Xmx512m", "-cp", maven_classpath("debezium", _ARTIFACTS)]
    command = [*program, "org.apache.kafka.connect.cli.ConnectStandalone", *files]
    return Server(command, directory / "connect.log", cwd=directory)


def _capture(directory: Path, kafka: KafkaCluster, registry: str) -> tuple[list[Message], dict[str, str]]:
    """Gives the records, and each country's revenue as PostgreSQL computes it at the end."""
    connectors = _connectors(registry)
    topics = [
        f"{name}.{end}" for name in connectors for end in ("message", *(f"public.{t}" for t in _TABLES))
    ]
    for topic in topics:
        kafka.create_topic(topic, 3)
    with running_postgres(directory) as postgres:
        postgres.psql(*(f"-f{place / 'tables.sql'}" for place in _SQL))
        connect = _connect(directory, kafka, postgres.port, connectors)

        def streaming() -> bool:
            connect.ensure_running()
            return connect.log.read_text().count("Processing messages") == len(connectors)

        try:
            wait_for("the snapshots", streaming, timeout=300)
            postgres.psql(*(f"-f{place / 'changes.sql'}" for place in _SQL))
            wait_for(
                "the last change", lambda: all(kafka.read(f"{name}.message") for name in connectors), 120
            )
        finally:
            connect.kill()
        revenue = postgres.psql(
            "-cSELECT country, sum(quantity * price) FROM order_lines JOIN orders ON order_id = orders.id "
            "JOIN customers ON customer_id = customers.id GROUP BY country ORDER BY country"
        )
    records = [record for topic in topics for record in kafka.read(topic)]
    return records, dict(line.split("|") for line in revenue.split())


def _save(records: list[Message], revenue: dict[str, str], registry: SchemaRegistryClient) -> None:
    records.sort(key=lambda record: record.timestamp()[1])
    avro = [
        data for each in records if each.topic().startswith("avro.") for data in (each.key(), each.value())
    ]
    ids = sorted({int.from_bytes(data[1:5]) for data in avro if data})
    capture = {
        "revenue": revenue,
        "schemas": {each: registry.get_schema(each).to_dict() for each in ids},
        "records": [
            {
                "topic": record.topic(),
                "partition": record.partition(),
                "key": record.key() and base64.b64encode(record.key()).decode(),
                "value": record.value() and base64.b64encode(record.value()).decode(),
                "timestamp": record.timestamp()[1],
                "headers": headers_as_text(record.headers()),
            }
            for record in records
        ],
    }
    CAPTURE.write_bytes(gzip.compress(json.dumps(capture).encode(), mtime=0))
    with (EXAMPLE / "records.jsonl").open("w", encoding="utf-8") as file:
        for record in records:
            if record.topic().removeprefix("shop.public.") in SHOP:
                key, value = record.key().decode(), json.loads(record.value() or "null")
                line = {
                    "topic": record.topic(),
                    "key": key,
                    "value": value,
                    "timestamp": record.timestamp()[1],
                }
                print(json.dumps(line, ensure_ascii=False, separators=(",", ":")), file=file)


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, KafkaCluster() as kafka, schema_registry() as registry:
        _save(*_capture(Path(directory), kafka, registry), SchemaRegistryClient({"url": registry}))


if __name__ == "__main__":
    main()
