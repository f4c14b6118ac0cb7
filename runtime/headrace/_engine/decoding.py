"""Turns a batch of raw records into keys, values and timestamps, once."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from headrace._data.envelope import NOT_A_RECORD, open_envelope
from headrace._data.event_time import to_timestamp
from headrace._data.records import RawRecord
from headrace._data.serdes import json_fields_decoder
from headrace._processors.codegen import RECORD, FunctionWriter
from headrace._processors.context import Context
from headrace._processors.failures import StepError
from headrace._spec.durations import format_duration
from headrace._topology.nodes import Reader, Repartition, Source
from headrace._topology.read_fields import fields_read
from headrace._topology.windows import optional_duration

# Key, value, timestamp and the raw record. A watermark, or the StepError of a record that cannot be
# decoded, keeps its place in the queue as a value, with NOT_A_RECORD for a timestamp.
Decoded = tuple[Any, Any, int, RawRecord]
Decoder = Callable[[Sequence[RawRecord]], list[Decoded]]


def decoder_for(node: Reader | Repartition, context: Context) -> Decoder:
    return _source_decoder(node, context) if isinstance(node, Reader) else _open_envelopes


def _open_envelopes(records: Sequence[RawRecord]) -> list[Decoded]:
    return [(*open_envelope(record.value()), record) for record in records]  # type: ignore[misc]


def _source_decoder(node: Reader, context: Context) -> Decoder:
    decode_key, decode_value = (
        context.plan.serdes.key(node).decode,
        context.plan.serdes.value(node).decode,
    )
    bad_key, bad_value = (
        f"cannot read the key as {node.key_serde}",
        f"cannot read the value as {node.value_serde}",
    )
    event_time = _event_time(node, context)
    fields = fields_read(context.plan, node) if node.value_serde == "json" else None
    decode_fields = decode_value if fields is None else json_fields_decoder(fields)

    def decode(records: Sequence[RawRecord]) -> list[Decoded]:
        decoded: list[Decoded] = []
        now = context.wall_clock
        for record in records:
            key, value, timestamp, doing = record.key(), record.value(), record.timestamp()[1], bad_key
            try:
                if key is not None:
                    key = decode_key(key)
                doing = bad_value
                if value is not None:
                    value = decode_value(value)
                doing = "no usable timestamp"
                if event_time is not None:
                    context.record = record
                    timestamp = event_time(key, value, timestamp, record.headers(), now)
                elif timestamp < 0:
                    raise ValueError("the record has none")
            except Exception as error:
                failure = StepError(node.step, doing)
                failure.__cause__ = error
                decoded.append((None, failure, NOT_A_RECORD, record))
            else:
                decoded.append((key, value, timestamp, record))
        return decoded

    def decode_sound(records: Sequence[RawRecord]) -> list[Decoded]:
        """Faster, for a batch in which nothing fails."""
        try:
            decoded = [
                (
                    None if (key := record.key()) is None else decode_key(key),
                    None if (value := record.value()) is None else decode_fields(value),
                    record.timestamp()[1],
                    record,
                )
                for record in records
            ]
            if event_time is not None:
                now = context.wall_clock
                return [
                    (key, value, event_time(key, value, time, record.headers(), now), record)
                    for key, value, time, record in decoded
                    for context.record in [record]
                ]
            if min(map(itemgetter(2), decoded), default=0) >= 0:
                return decoded
        except Exception:
            pass
        return decode(records)

    return decode_sound


def _event_time(node: Reader, context: Context) -> Callable[..., int] | None:
    watermark = node.watermark if isinstance(node, Source) else None
    max_ahead = optional_duration(watermark.max_ahead) if watermark else None
    if node.timestamp is None and max_ahead is None:
        return None
    writer = FunctionWriter(context, (*RECORD, "processing_time"))
    if node.timestamp is not None:
        source = writer.call(node.timestamp)
        if node.timestamp.reads("value"):
            # A tombstone has no field to take a time from.
            source = f"timestamp if value is None else {source}"
        writer.line(f"timestamp = {source}")
    writer.line(f"timestamp = {writer.bind(to_timestamp)}(timestamp)")
    if max_ahead is not None:
        writer.line(
            f"if timestamp > processing_time + {max_ahead}: {writer.bind(_too_far)}(timestamp, {max_ahead})"
        )
    writer.line("return timestamp")
    return writer.finish()


def _too_far(timestamp: int, max_ahead: int) -> None:
    raise ValueError(f"{timestamp} is more than maxAhead, {format_duration(max_ahead)}, in the future")
