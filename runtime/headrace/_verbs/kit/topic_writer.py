"""Encodes the records that leave a task."""

from headrace._compile.graph.nodes import Sink
from headrace._compile.plan.read_fields import writes_values_as_read
from headrace._serdes.records import Headers
from headrace._serdes.serdes import JSON_NULL, KEY_SERDES, VALUE_SERDES, json_or_null, windowed_json
from headrace._state.row_size import over_the_limit
from headrace._verbs.kit.codegen import FunctionWriter
from headrace._verbs.kit.context import Context, Forward
from headrace._verbs.kit.failures import StepError
from headrace._verbs.kit.routing import sink_key_encoder
from headrace._verbs.kit.schema_headers import header_filter
from headrace._verbs.kit.topic_rules import NO_RULES


def topic_sink(node: Sink, context: Context) -> Forward:
    step, limit = node.step, context.plan.settings.max_record_bytes
    key_serde, value_serde = context.plan.serdes.key(node), context.plan.serdes.value(node)
    encode_key, kept_headers = sink_key_encoder(node, context.plan), header_filter(node, context)
    rules = context.topic_rules.get(node.topic, NO_RULES)
    is_as_read = writes_values_as_read(context.plan, node)

    def checked_headers(key: bytes | None, value: bytes | None, timestamp: int, headers: Headers) -> Headers:
        headers = headers and kept_headers(headers, key, value)
        rules.check(step, key, timestamp, check_size(step, limit, key, value, headers))
        return headers

    def write_key(writer: FunctionWriter) -> None:
        encode = writer.bind(encode_key)
        is_text = (
            f"{writer.bind(type)}(key) is {writer.bind(str)}" if key_serde is KEY_SERDES["string"] else ""
        )
        if node.windowed:
            writer.line("_hr_whole, key = key, key.key")
        otherwise = f"{encode}(key)" if node.windowed else f"None if key is None else {encode}(key)"
        writer.line(f"key = key.encode() if {is_text} else {otherwise}" if is_text else f"key = {otherwise}")
        if node.windowed:
            writer.line(f"_hr_route, key = key, {writer.bind(windowed_json)}(_hr_whole)")

    def write_value(writer: FunctionWriter) -> None:
        encoded = f"{writer.bind(value_serde.encode)}(value)"
        if is_as_read:
            encoded = f"{writer.bind(context)}.record.value()"
        elif value_serde is VALUE_SERDES["json"]:
            text = f"(_hr_text := {writer.bind(json_or_null)}(value))"
            encoded = f"_hr_text if {text} != {JSON_NULL!r} else {encoded}"
        writer.line(f"if value is not None: value = {encoded}")

    def write(writer: FunctionWriter) -> None:
        with writer.blaming(step, f"cannot write the key as {key_serde.name}"):
            write_key(writer)
        with writer.blaming(step, f"cannot write the value as {value_serde.name}"):
            write_value(writer)
        size, allowed = writer.bind(len), writer.bind(rules)
        is_unusual = (
            f"headers or {size}(key or b'') + {size}(value or b'') > {min(limit, rules.max_bytes)} "
            f"or not {allowed}.earliest <= timestamp <= {allowed}.latest"
        ) + (" or key is None" if rules.needs_key else "")
        kept = f"{writer.bind(checked_headers)}(key, value, timestamp, headers) if {is_unusual} else None"
        route = "_hr_route" if node.windowed else "None"
        writer.line(
            f"{writer.bind(context.outbox)}.append(({node.topic!r}, key, value, timestamp, {kept}, {route}))"
        )

    return FunctionWriter(context).finish_inlinable(write)


def check_size(step: str, limit: int, key: bytes | None, value: bytes | None, headers: Headers = None) -> int:
    size = len(key or b"") + len(value or b"")
    for name, content in headers or ():
        size += len(name) + len(content or b"")
    if size > limit:
        raise StepError(step, over_the_limit("a record", size, limit))
    return size
