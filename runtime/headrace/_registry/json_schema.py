"""JSON Schema, through confluent-kafka's serdes."""

from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer

from headrace._registry.subject import Subject
from headrace._serdes.serdes import Coder


def coder(subject: Subject) -> Coder:
    client, schema, as_json = subject.client, subject.choice.schema_text, subject.use.built_in["json"]
    return subject.coder(
        JSONSerializer(schema, client, conf=subject.writing, json_encode=as_json.encode),
        JSONDeserializer(schema, None, client, subject.reading, json_decode=as_json.decode),
        mode="json",
    )
