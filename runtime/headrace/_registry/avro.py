"""Avro, through confluent-kafka's serdes."""

import functools
import io
import json
from collections.abc import Callable
from typing import Any

import fastavro
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.serde import SchemaId

from headrace._registry.subject import Subject
from headrace._serdes.cdc.connect_types import Convert, converter
from headrace._serdes.serdes import Coder

_ID_PREFIX, _GUID_PREFIX = 5, 17


def coder(subject: Subject) -> Coder:
    client, schema = subject.client, subject.choice.schema_text
    try:
        # confluent-kafka's own check hides the cause.
        fastavro.parse_schema(json.loads(schema or '"null"'))
    except Exception as error:
        raise ValueError(f"the schema is not valid: {type(error).__name__}: {error}") from None
    # A field that the schema lacks would otherwise be dropped in silence.
    strict = {"validate.strict.allow.default": True}
    deserialize = AvroDeserializer(client, schema, conf=subject.reading)
    return subject.coder(
        AvroSerializer(client, schema, conf=subject.writing | strict),
        _with_connect_types(deserialize) if subject.enveloped else deserialize,
    )


def _with_connect_types(deserialize: Any) -> Callable[[bytes, Any], Any]:
    """Debezium's dates and times are plain numbers to Avro. Only their schemas' `connect.name` says more."""

    @functools.lru_cache(maxsize=256)
    def converter_of(prefix: bytes) -> Convert | None:
        schema_id = SchemaId("AVRO")
        schema_id.from_bytes(io.BytesIO(prefix))
        schema = deserialize._get_parsed_schema(deserialize._get_writer_schema(schema_id))
        return converter(_connect_schema(schema, schema["__named_schemas"] if "fields" in schema else {}))

    def read(data: bytes, context: Any) -> Any:
        decoded = deserialize(data, context)
        convert = converter_of(data[: _GUID_PREFIX if data[0] else _ID_PREFIX])
        return decoded if convert is None or decoded is None else convert(decoded)

    return read


def _connect_schema(schema: Any, named: dict[str, Any]) -> dict[str, Any]:
    """As JsonConverter would write it, less the types that Avro has given their meaning already."""
    if isinstance(schema, list):
        branches = [branch for branch in schema if branch != "null"]
        return _connect_schema(branches[0], named) if len(branches) == 1 else {}
    if isinstance(schema, str):
        return _connect_schema(named[schema], named) if schema in named else {}
    if "logicalType" in schema:
        return {}
    found = {"name": schema.get("connect.name"), "parameters": schema.get("connect.parameters")}
    match schema["type"]:
        case "record":
            # A record may hold itself.
            others = {name: each for name, each in named.items() if name != schema["name"]}
            fields = [
                _connect_schema(each["type"], others) | {"field": each["name"]} for each in schema["fields"]
            ]
            return found | {"type": "struct", "fields": fields}
        case "array":
            return found | {"type": "array", "items": _connect_schema(schema["items"], named)}
        case "map":
            return found | {"type": "map", "keys": {}, "values": _connect_schema(schema["values"], named)}
    return found
