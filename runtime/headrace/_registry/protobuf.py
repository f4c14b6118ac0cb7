"""Protobuf: messages of a generated class, or dicts, with classes made from the registry's schemas."""

import functools
import io
from datetime import UTC
from typing import Any

from confluent_kafka.schema_registry import Schema
from confluent_kafka.schema_registry._sync.protobuf import _resolve_named_schema
from confluent_kafka.schema_registry.common.protobuf import _init_pool, _str_to_proto
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pool, json_format, message_factory

from headrace._errors import SerdeUnavailable
from headrace._registry.subject import Subject
from headrace._serdes.serdes import Coder

_TYPE = "PROTOBUF"
# A registry gives a schema as a descriptor in this format, and else as text that only protoc could parse.
_DESCRIPTOR = "serialized"
_WELL_KNOWN = {
    "google.protobuf.Timestamp": lambda message: message.ToDatetime(UTC),
    "google.protobuf.Duration": lambda message: message.ToTimedelta(),
    "google.protobuf.Struct": json_format.MessageToDict,
}


def coder(subject: Subject) -> Coder:
    generated: Any = subject.choice.schema
    if not isinstance(generated, type):
        dicts = _Dicts(subject)
        return subject.coder(dicts.serialize, dicts.deserialize)
    serialize = ProtobufSerializer(generated, subject.client, subject.writing)
    return subject.coder(
        lambda data, context: serialize(generated(**data) if isinstance(data, dict) else data, context),
        ProtobufDeserializer(generated, subject.reading),
    )


class _Dicts:
    """confluent-kafka's serdes need a class before they see a record, so this uses only its framing."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._file = functools.lru_cache(maxsize=1000)(self._fetch_file)

    def serialize(self, data: Any, _: object) -> bytes:
        prefix, kind = self._written
        encoded: bytes = kind(**data).SerializeToString(deterministic=True)
        return prefix + encoded

    def deserialize(self, data: bytes, _: object) -> Any:
        frame = SchemaId(_TYPE)
        payload = frame.from_bytes(io.BytesIO(data))
        schema_id = str(frame.guid) if frame.id is None else frame.id
        return _plain(self._class(schema_id, frame.message_indexes or [0]).FromString(payload.read()))

    @functools.cached_property
    def _written(self) -> tuple[bytes, Any]:
        """The first message of the schema."""
        subject, client = self._subject, self._subject.client
        if (text := subject.choice.schema_text) is None:
            schema_id = client.get_latest_version(subject.name).schema_id
        elif subject.registers:
            schema_id = client.register_schema(subject.name, Schema(text, _TYPE))
        else:
            schema_id = client.lookup_schema(subject.name, Schema(text, _TYPE)).schema_id
        return SchemaId(_TYPE, schema_id, None, [0]).id_to_bytes(), self._class(schema_id, [0])

    def _class(self, schema_id: int | str, indexes: list[int]) -> Any:
        found = list(self._file(schema_id).message_types_by_name.values())[indexes[0]]
        for index in indexes[1:]:
            found = found.nested_types[index]
        return message_factory.GetMessageClass(found)

    def _fetch_file(self, schema_id: int | str) -> Any:
        client, pool = self._subject.client, descriptor_pool.DescriptorPool()
        fetch = client.get_schema if isinstance(schema_id, int) else client.get_schema_by_guid
        schema = fetch(schema_id, fmt=_DESCRIPTOR)
        if schema.schema_type == "JSON" or schema.schema_str.lstrip().startswith(("{", "[", '"')):
            raise ValueError(f"the schema {schema_id} is not a Protobuf schema")
        _init_pool(pool)
        try:
            _resolve_named_schema(schema, client, pool)
            return pool.AddSerializedFile(_str_to_proto("default", schema.schema_str).SerializeToString())
        except Exception as error:
            raise SerdeUnavailable(
                f"the schema registry gives no usable descriptor of the schema {schema_id} ({error}): "
                "use a generated class",
                "SchemaRegistryRefused",
            ) from None


def _plain(message: Any) -> Any:
    if convert := _WELL_KNOWN.get(message.DESCRIPTOR.full_name):
        return convert(message)
    return {field.name: _field(message, field) for field in message.DESCRIPTOR.fields}


def _field(message: Any, field: Any) -> Any:
    value = getattr(message, field.name)
    if field.message_type and field.message_type.GetOptions().map_entry:
        of_values = field.message_type.fields_by_name["value"]
        return {key: _item(of_values, value[key]) for key in sorted(value)}
    if field.is_repeated:
        return [_item(field, item) for item in value]
    return None if field.has_presence and not message.HasField(field.name) else _item(field, value)


def _item(field: Any, value: Any) -> Any:
    if field.message_type:
        return _plain(value)
    if field.enum_type and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    return value
