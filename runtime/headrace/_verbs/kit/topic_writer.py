"""Encodes the records that leave a task."""

from typing import Any

from headrace._compile.graph.nodes import Sink
from headrace._serdes.records import Headers
from headrace._serdes.serdes import JSON_NULL, KEY_SERDES, VALUE_SERDES, json_or_null
from headrace._state.row_size import over_the_limit
from headrace._verbs.kit.context import Context, Forward
from headrace._verbs.kit.failures import StepError
from headrace._verbs.kit.routing import sink_key_encoder
from headrace._verbs.kit.schema_headers import header_filter
from headrace._verbs.kit.topic_rules import NO_RULES


def topic_sink(node: Sink, context: Context) -> Forward:
    topic, step, windowed, send = node.topic, node.step, node.windowed, context.outbox.append
    key_serde, value_serde = context.plan.serdes.key(node), context.plan.serdes.value(node)
    encode_key = sink_key_encoder(node, context.plan)
    encode_value, encode_json = value_serde.encode, KEY_SERDES["json"].encode
    values_are_json = value_serde is VALUE_SERDES["json"]
    limit = context.plan.settings.max_record_bytes
    keys_are_text = key_serde is KEY_SERDES["string"]
    kept_headers = header_filter(node, context)
    rules = context.topic_rules.get(topic, NO_RULES)
    usual_size, needs_key = min(limit, rules.max_bytes), rules.needs_key

    def write(key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        route = None
        try:
            if keys_are_text and type(key) is str:
                key = key.encode()
            elif windowed:
                route, key = encode_key(key.key), encode_json(key)
            elif key is not None:
                key = encode_key(key)
        except Exception as error:
            raise StepError(step, f"cannot write the key as {key_serde.name}") from error
        if value is not None:
            try:
                if values_are_json and (text := json_or_null(value)) != JSON_NULL:
                    value = text
                else:
                    value = encode_value(value)
            except Exception as error:
                raise StepError(step, f"cannot write the value as {value_serde.name}") from error
        if (
            headers
            or len(key or b"") + len(value or b"") > usual_size
            or not rules.earliest <= timestamp <= rules.latest
            or (needs_key and key is None)
        ):
            headers = headers and kept_headers(headers, key, value)
            rules.check(step, key, timestamp, check_size(step, limit, key, value, headers))
        send((topic, key, value, timestamp, headers, route))

    return write


def check_size(step: str, limit: int, key: bytes | None, value: bytes | None, headers: Headers = None) -> int:
    size = len(key or b"") + len(value or b"")
    for name, content in headers or ():
        size += len(name) + len(content or b"")
    if size > limit:
        raise StepError(step, over_the_limit("a record", size, limit))
    return size
