"""confluent-kafka's own in-memory registry, served on loopback. Unlike Apicurio 2.3, it knows GUIDs."""

import contextlib
import json
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext

from tests.harness.json_server import json_server
from tests.schemas import AVRO, JSON_SCHEMA, OrderMessage

Written = tuple[bytes, bytes, list[tuple[str, bytes]]]


@contextlib.contextmanager
def guid_registry() -> Iterator[tuple[str, Callable[[str, dict[str, Any], dict[str, Any]], Written]]]:
    """Gives its URL, and a function that writes two orders as a key and a value, with ids in headers."""
    client = SchemaRegistryClient.new_client({"url": "mock://"})

    def answer(path: str, *_: object) -> tuple[int, object]:
        guid = urlsplit(path).path.rpartition("/")[2]
        try:
            return 200, client.get_schema_by_guid(guid).to_dict() | {"guid": guid}
        except SchemaRegistryError:
            return 404, {"error_code": 40403, "message": "Schema not found"}

    def write(serde: str, key: dict[str, Any], value: dict[str, Any]) -> Written:
        settings = {
            "schema.id.serializer": header_schema_id_serializer,
            "subject.name.strategy.type": "TOPIC",
        }
        if serde == "protobuf":
            serialize = ProtobufSerializer(OrderMessage, client, settings)
            key, value = OrderMessage(**key), OrderMessage(**value)
        elif serde == "avro":
            serialize = AvroSerializer(client, json.dumps(AVRO), conf=settings)
        else:
            serialize = JSONSerializer(json.dumps(JSON_SCHEMA), client, conf=settings)
        headers: list[tuple[str, bytes]] = []
        key_bytes = serialize(key, SerializationContext(serde, "key", headers))
        return key_bytes, serialize(value, SerializationContext(serde, "value", headers)), headers

    with json_server(answer) as url:
        yield url, write
