"""Which partition of a repartition topic a record goes to."""

from collections.abc import Callable
from typing import Any

from headrace._data.serdes import KEY_SERDES
from headrace._processors.context import Context
from headrace._topology.layout import copartitioned_inputs
from headrace._topology.nodes import Repartition, Source

Router = Callable[[Any, Any], tuple[Any, bytes, int | None]]
"""Takes a key that is not null, and a value. Gives the key that the steps below see, the Kafka key, and
a partition if the Kafka key is not to choose it."""


def router_for(node: Repartition, context: Context) -> Router:
    encode_key, decode_key = _key_coding(node, context)

    def route(key: Any, _value: Any) -> tuple[Any, bytes, int | None]:
        key_bytes = encode_key(key.key if node.windowed else key)
        return (key if decode_key is None or node.windowed else decode_key(key_bytes)), key_bytes, None

    return route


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
