"""Encodes the records that leave a task."""

from collections.abc import Callable
from functools import partial
from typing import Any

from headrace._data.envelope import seal_combined, seal_envelope
from headrace._data.records import Headers
from headrace._data.serdes import KEY_SERDES, VALUE_SERDES
from headrace._processors.context import Context, Forward
from headrace._processors.failures import StepError
from headrace._topology.layout import copartitioned_inputs
from headrace._topology.nodes import Repartition, Sink, Source

MAX_RECORD_BYTES = 1_000_000
"""Just under what a broker takes by default, so that a larger one follows onError and stops nothing."""


def topic_sink(node: Sink, context: Context) -> Forward:
    topic, step, windowed, send = node.topic, node.step, node.windowed, context.outbox.append
    key_serde, value_serde = context.plan.serdes.key(node), context.plan.serdes.value(node)
    encode_key, encode_value, encode_json = key_serde.encode, value_serde.encode, VALUE_SERDES["json"].encode
    keys_are_text = key_serde is KEY_SERDES["string"]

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
                value = encode_value(value)
            except Exception as error:
                raise StepError(step, f"cannot write the value as {value_serde.name}") from error
        if headers or len(key or b"") + len(value or b"") > MAX_RECORD_BYTES:
            check_size(step, key, value, headers)
        send((topic, key, value, timestamp, headers, route))

    return write


def repartition_sink(node: Repartition, context: Context, combined_for: str | None = None) -> Forward:
    """With `combined_for`, values are accumulators of that store."""
    seal = seal_envelope if combined_for is None else partial(seal_combined, combined_for)
    topic, step, send = context.plan.repartition_topic(node), node.step, context.outbox.append
    windowed, keeps_null_keys = node.windowed, node.keeps_null_keys
    encode_key, decode_key = _key_coding(node, context)

    def write(key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if key is None and not keeps_null_keys:
            return context.ignore(step)
        try:
            key_bytes = None if key is None else encode_key(key.key if windowed else key)
            if decode_key is not None and key_bytes is not None and not windowed:
                key = decode_key(key_bytes)
            envelope = seal(key, value, timestamp)
        except Exception as error:
            raise StepError(step, "cannot repartition the record") from error
        check_size(step, key_bytes, envelope, headers)
        return send((topic, key_bytes, envelope, None, headers, None))

    return write


def check_size(step: str, key: bytes | None, value: bytes | None, headers: Headers = None) -> None:
    size = len(key or b"") + len(value or b"")
    for name, content in headers or ():
        size += len(name) + len(content or b"")
    if size > MAX_RECORD_BYTES:
        raise StepError(step, f"a record of {size} bytes is over the limit of {MAX_RECORD_BYTES}")


def _key_coding(
    node: Repartition, context: Context
) -> tuple[Callable[[Any], bytes], Callable[[bytes], Any] | None]:
    """Keys that must meet a user's topic take its serde, there and back: then 42 finds "42"."""
    for group in copartitioned_inputs(context.plan):
        if any(feed.id == node.id for feed in group):
            for feed in group:
                if isinstance(feed, Source):
                    serde = context.plan.serdes.key(feed)
                    return serde.encode, serde.decode
    # A repartition topic has no subject in a schema registry.
    default = KEY_SERDES.get(context.plan.settings.key_serde, KEY_SERDES["string"])
    as_text = KEY_SERDES["string"].encode
    if default.accepts is None:
        return default.encode, None
    accepts = default.accepts
    return lambda key: (default.encode if isinstance(key, accepts) else as_text)(key), None
