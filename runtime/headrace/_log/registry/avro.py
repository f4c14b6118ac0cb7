"""Avro, through confluent-kafka's serdes."""

import json

import fastavro
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer

from headrace._data.serdes import Coder
from headrace._log.registry.subject import Subject


def coder(subject: Subject) -> Coder:
    client, schema = subject.client, subject.choice.schema_text
    try:
        # confluent-kafka's own check hides the cause.
        fastavro.parse_schema(json.loads(schema or '"null"'))
    except Exception as error:
        raise ValueError(f"the schema is not valid: {type(error).__name__}: {error}") from None
    # A field that the schema lacks would otherwise be dropped in silence.
    strict = {"validate.strict.allow.default": True}
    return subject.coder(
        AvroSerializer(client, schema, conf=subject.writing | strict),
        AvroDeserializer(client, schema, conf=subject.reading),
    )
