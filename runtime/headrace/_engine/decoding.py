"""Turns a source's raw records into keys, values and timestamps."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from headrace._compile.graph.nodes import Reader
from headrace._engine.implausible_times import TimeWatch
from headrace._engine.source_coders import (
    LONGEST_INTEGER,
    fields_decoder,
    key_decoder,
    may_hide_faults,
    value_decoder,
)
from headrace._engine.source_time import TimeFaults, takes_time_as_it_is, write_event_time
from headrace._serdes.records import RawRecord
from headrace._serdes.schema_ids import KEY_ID, VALUE_ID, with_schema_id
from headrace._serdes.serde_choices import RegistrySerde
from headrace._serdes.serdes import json_advice
from headrace._serdes.stored.envelope import NOT_A_RECORD
from headrace._serdes.values.digits import json_reader_for, read_json
from headrace._verbs.kit.codegen import FunctionWriter
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.failures import StepError

# Key, value, timestamp and the raw record. A watermark, or the StepError of a record that cannot be
# decoded, keeps its place in the queue as a value, with NOT_A_RECORD for a timestamp.
Decoded = tuple[Any, Any, int, RawRecord]
Decoder = Callable[[Sequence[RawRecord]], list[Decoded]]

_NO_TIME = "no usable timestamp"


def decoder_for(node: Reader, context: Context) -> Decoder:
    return SourceDecoder(node, context).decode


class SourceDecoder:
    """Writes the lines that decode a sound record. Where they fail, it decodes again to say why."""

    def __init__(self, node: Reader, context: Context) -> None:
        self._node = node
        self._context = context
        self._decode_key = key_decoder(node, context.plan)
        self._decode_value = value_decoder(node, context.plan)
        self._decode_fields = fields_decoder(node, context.plan)
        self._key_has_schema = isinstance(node.key_serde, RegistrySerde)
        self._value_has_schema = isinstance(node.value_serde, RegistrySerde)
        self.read_value = self._decode_value
        """An equal of `_decode_value` that suits the latest records."""
        self._time_faults = TimeFaults(node)
        self._watch = TimeWatch(node, context.plan)

    def decode(self, records: Sequence[RawRecord]) -> list[Decoded]:
        self.expect(records)
        return self._decode_all(records)

    def expect(self, records: Sequence[RawRecord]) -> None:
        if self._decode_value is read_json and len(records) > 1:
            self.read_value = json_reader_for(records[0].value())

    def write_preamble(self, writer: FunctionWriter) -> None:
        """For before the loop that has the lines of `write`."""
        writer.line(f"_hr_read = {writer.bind(self)}.read_value")
        writer.line(f"_hr_low, _hr_high = {writer.bind(self._watch)}.clear")
        if self._decode_fields is not None:
            # A listener is shown whole records, and not only the fields that the steps read.
            fields = writer.bind(self._decode_fields)
            writer.line(f"_hr_read_fields = _hr_read if {writer.bind(self._context)}.watchers else {fields}")

    def write(self, writer: FunctionWriter) -> None:
        """Sets the variables of a record from `_hr_record`."""
        with_care = f"key, value, timestamp, _hr_record = {writer.bind(self._decode_one)}(_hr_record)"
        writer.line("headers = _hr_record.headers()")
        if self._key_has_schema or self._value_has_schema:
            writer.line(with_care)
        else:
            with writer.block("try:"):
                self._write_key_and_value(writer)
                write_event_time(self._node, self._context, writer)
            writer.line(f"except {writer.bind(Exception)}: {with_care}")
        with writer.block("if not _hr_low <= timestamp < _hr_high:"):
            writer.line(
                f"if timestamp >= 0: _hr_low, _hr_high = {writer.bind(self._watch.look_at)}(timestamp)"
            )
            if takes_time_as_it_is(self._node):
                writer.line(f"else: {with_care}")

    def _write_key_and_value(self, writer: FunctionWriter) -> None:
        key = "key.decode()" if self._decode_key is bytes.decode else f"{writer.bind(self._decode_key)}(key)"
        writer.line(f"if (key := _hr_record.key()) is not None: key = {key}")
        value = "_hr_read(value)"
        if self._decode_fields is not None:
            is_usual = f"value.isascii() and {writer.bind(len)}(value) < {LONGEST_INTEGER}"
            is_sound = f"{is_usual} or not {writer.bind(may_hide_faults)}(value)"
            value = f"_hr_read_fields(value) if {is_sound} else {value}"
        writer.line(f"if (value := _hr_record.value()) is not None: value = {value}")

    @cached_property
    def _decode_all(self) -> Decoder:
        writer = FunctionWriter(self._context, ("_hr_records",))
        writer.step = self._node.step
        self.write_preamble(writer)
        writer.line("_hr_decoded = []")
        with writer.block("for _hr_record in _hr_records:"):
            self.write(writer)
            writer.line("_hr_decoded.append((key, value, timestamp, _hr_record))")
        writer.line("return _hr_decoded")
        return writer.finish()

    @cached_property
    def _event_time(self) -> Callable[..., int]:
        writer = FunctionWriter(self._context, ("key", "value", "headers", "_hr_record"))
        write_event_time(self._node, self._context, writer)
        writer.line("return timestamp")
        return writer.finish()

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
        if takes_time_as_it_is(node):
            if timestamp < 0:
                return self._failed(record, f"{_NO_TIME}: the record has none. Give the source a `timestamp`")
            return key, value, timestamp, record
        try:
            return key, value, self._event_time(key, value, headers, record), record
        except Exception as error:
            if explanation := self._time_faults.explain(error, value):
                return self._failed(record, f"{_NO_TIME}: {explanation}")
            return self._failed(record, _NO_TIME, error)

    def _failed(self, record: RawRecord, doing: str, cause: Exception | None = None) -> Decoded:
        failure = StepError(self._node.step, doing)
        failure.__cause__ = cause
        return None, failure, NOT_A_RECORD, record
