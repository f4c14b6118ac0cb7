"""Turns a batch of raw records into keys, values and timestamps, once."""

from collections.abc import Callable, Sequence
from typing import Any

from headrace._data.envelope import open_envelope
from headrace._data.records import RawRecord
from headrace._data.serdes import KEY_SERDES, VALUE_SERDES
from headrace._processors.failures import StepError
from headrace._topology.nodes import Repartition, Source

# Key, value, timestamp and the raw record. A record that cannot be decoded keeps its place in the
# queue, with its StepError for a value.
Decoded = tuple[Any, Any, int, RawRecord]
Decoder = Callable[[Sequence[RawRecord]], list[Decoded]]


def decoder_for(node: Source | Repartition) -> Decoder:
    return _source_decoder(node) if isinstance(node, Source) else _open_envelopes


def _open_envelopes(records: Sequence[RawRecord]) -> list[Decoded]:
    return [(*open_envelope(record.value()), record) for record in records]  # type: ignore[misc]


def _source_decoder(node: Source) -> Decoder:
    decode_key, decode_value = (
        KEY_SERDES[node.key_serde or ""].decode,
        VALUE_SERDES[node.value_serde or ""].decode,
    )
    bad_key, bad_value = (
        f"cannot read the key as {node.key_serde}",
        f"cannot read the value as {node.value_serde}",
    )

    def decode(records: Sequence[RawRecord]) -> list[Decoded]:
        decoded: list[Decoded] = []
        for record in records:
            key, value, timestamp, doing = record.key(), record.value(), record.timestamp()[1], bad_key
            try:
                if key is not None:
                    key = decode_key(key)
                doing = bad_value
                if value is not None:
                    value = decode_value(value)
                if timestamp < 0:
                    doing = "no usable timestamp"
                    raise ValueError("the record has none")
            except Exception as error:
                failure = StepError(node.step, doing)
                failure.__cause__ = error
                decoded.append((None, failure, -1, record))
            else:
                decoded.append((key, value, timestamp, record))
        return decoded

    return decode
