"""Turns a batch of raw records into keys, values and timestamps, once."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from headrace._compile.graph.nodes import Reader
from headrace._engine.implausible_times import TimeWatch
from headrace._engine.source_coders import fields_decoder, key_decoder, may_hide_faults, value_decoder
from headrace._engine.source_time import TimeFaults, event_time_function
from headrace._serdes.records import RawRecord
from headrace._serdes.schema_ids import KEY_ID, VALUE_ID, with_schema_id
from headrace._serdes.serde_choices import RegistrySerde
from headrace._serdes.serdes import json_advice
from headrace._serdes.stored.envelope import NOT_A_RECORD
from headrace._serdes.values.digits import json_reader_for, read_json
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.failures import StepError

# Key, value, timestamp and the raw record. A watermark, or the StepError of a record that cannot be
# decoded, keeps its place in the queue as a value, with NOT_A_RECORD for a timestamp.
Decoded = tuple[Any, Any, int, RawRecord]
Decoder = Callable[[Sequence[RawRecord]], list[Decoded]]

_TIMESTAMP = itemgetter(2)
_NO_TIME = "no usable timestamp"


def decoder_for(node: Reader, context: Context) -> Decoder:
    return _SourceDecoder(node, context).decode


class _SourceDecoder:
    def __init__(self, node: Reader, context: Context) -> None:
        self._node = node
        self._context = context
        self._decode_key = key_decoder(node, context.plan)
        self._decode_value = value_decoder(node, context.plan)
        self._decode_fields = fields_decoder(node, context.plan)
        self._key_has_schema = isinstance(node.key_serde, RegistrySerde)
        self._value_has_schema = isinstance(node.value_serde, RegistrySerde)
        self._event_time = event_time_function(node, context)
        self._time_faults = TimeFaults(node)
        self._watch = TimeWatch(node, context.plan)

    def decode(self, records: Sequence[RawRecord]) -> list[Decoded]:
        try:
            decoded = None if self._key_has_schema or self._value_has_schema else self._decode_sound(records)
        except Exception:
            decoded = None
        # Times come nearly in order, so sorting them is quicker than both min and max.
        times = sorted(map(_TIMESTAMP, decoded or ()))
        if decoded is None or (self._event_time is None and times and times[0] < 0):
            decoded = [*map(self._decode_one, records)]
            times = sorted(map(_TIMESTAMP, decoded))
        self._watch.look_at(times)
        return decoded

    def _decode_sound(self, records: Sequence[RawRecord]) -> list[Decoded]:
        """Faster, for a batch in which nothing fails and no header has a say."""
        decode_key, decode_value = self._decode_key, self._decode_value
        values = [record.value() for record in records]
        # A listener is shown whole records, and not only the fields that the steps read.
        if self._decode_fields is not None and not self._context.watchers and not may_hide_faults(values):
            decode_value = self._decode_fields
        elif decode_value is read_json and values:
            decode_value = json_reader_for(values[0])
        decoded = [
            (
                None if (key := record.key()) is None else decode_key(key),
                None if value is None else decode_value(value),
                record.timestamp()[1],
                record,
            )
            for record, value in zip(records, values, strict=True)
        ]
        context, event_time, now = self._context, self._event_time, self._context.wall_clock
        if event_time is None:
            return decoded
        return [
            (key, value, event_time(key, value, time, record.headers(), now), record)
            for key, value, time, record in decoded
            for context.record in [record]
        ]

    def _decode_one(self, record: RawRecord) -> Decoded:
        node, headers = self._node, record.headers()
        key, value, timestamp = record.key(), record.value(), record.timestamp()[1]
        part, serde = "key", node.key_serde
        try:
            if key is not None:
                key = self._decode_key(with_schema_id(key, KEY_ID, headers) if self._key_has_schema else key)
            part, serde = "value", node.value_serde
            if value is not None:
                if self._value_has_schema:
                    value = with_schema_id(value, VALUE_ID, headers)
                value = self._decode_value(value)
        except Exception as error:
            within = f" in a {node.envelope} envelope" if node.envelope else ""
            advice = json_advice(record.value()) if (part, serde) == ("value", "json") else ""
            return self._failed(record, f"cannot read the {part} as {serde}{within}{advice}", error)
        if self._event_time is None:
            if timestamp < 0:
                return self._failed(record, f"{_NO_TIME}: the record has none. Give the source a `timestamp`")
            return key, value, timestamp, record
        self._context.record = record
        try:
            return (
                key,
                value,
                self._event_time(key, value, timestamp, headers, self._context.wall_clock),
                record,
            )
        except Exception as error:
            if explanation := self._time_faults.explain(error, value):
                return self._failed(record, f"{_NO_TIME}: {explanation}")
            return self._failed(record, _NO_TIME, error)

    def _failed(self, record: RawRecord, doing: str, cause: Exception | None = None) -> Decoded:
        failure = StepError(self._node.step, doing)
        failure.__cause__ = cause
        return None, failure, NOT_A_RECORD, record
