"""One order, in each format of a schema registry."""

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2

AVRO = {
    "type": "record",
    "name": "Order",
    "fields": [{"name": "item", "type": "string"}, {"name": "amount", "type": "long"}],
}
JSON_SCHEMA = {
    "type": "object",
    "properties": {"item": {"type": "string"}, "amount": {"type": "integer"}},
    "required": ["item", "amount"],
}
_PROTO = f"""
name: "order.proto" package: "shop" syntax: "proto3" dependency: "{timestamp_pb2.DESCRIPTOR.name}"
message_type {{
  name: "Order"
  field {{name: "item" number: 1 type: TYPE_STRING}}
  field {{name: "amount" number: 2 type: TYPE_INT64}}
  field {{name: "at" number: 3 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp"}}
  field {{name: "sizes" number: 4 type: TYPE_ENUM type_name: ".shop.Size" label: LABEL_REPEATED}}
  field {{name: "parts" number: 5 type: TYPE_MESSAGE type_name: ".shop.Order.PartsEntry"
         label: LABEL_REPEATED}}
  nested_type {{
    name: "PartsEntry" options {{map_entry: true}}
    field {{name: "key" number: 1 type: TYPE_STRING}}
    field {{name: "value" number: 2 type: TYPE_MESSAGE type_name: ".shop.Part"}}
  }}
}}
message_type {{name: "Part" field {{name: "code" number: 1 type: TYPE_BYTES}}}}
enum_type {{name: "Size" value {{name: "SMALL" number: 0}} value {{name: "LARGE" number: 1}}}}
"""
_FILE = descriptor_pool.Default().AddSerializedFile(
    text_format.Parse(_PROTO, descriptor_pb2.FileDescriptorProto()).SerializeToString()
)
OrderMessage, PartMessage = map(message_factory.GetMessageClass, _FILE.message_types_by_name.values())
