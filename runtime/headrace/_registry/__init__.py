"""Avro, Protobuf and JSON Schema, with a schema registry. Only `choose` loads without the extras."""
