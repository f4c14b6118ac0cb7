"""What the verbs that read a topic share."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

from headrace._api.user_code.expressions import Expression
from headrace._api.user_code.functions import VALUE, WithContext, as_function
from headrace._compile.graph.draft import AnySerde, check_choice, check_serde, check_topic
from headrace._compile.graph.nodes import stand_in
from headrace._errors import BadValueError
from headrace._serdes.cdc.connect import Envelope
from headrace._serdes.values.event_time import TimeUnit
from headrace._verbs.kit.scope import Scope
from headrace._verbs.kit.serde_options import Serdes
from headrace.model.base import Expr

EventTime = Callable[[Any], Any] | WithContext[Any, Any, Any] | Literal["processing_time"] | None
"""A function of the value that gives a number of `timestamp_unit`, ISO 8601 text or a datetime; or the time
of reading; or by default the record's own timestamp."""


_PROCESSING_TIME = Expression("processing_time", frozenset({"processing_time"}), may_mutate=False)


class SourceOptions(Serdes):
    timestamp: Expr | None = None
    """Expression for a record's event time: a number of timestampUnit, ISO 8601 text or a datetime. Write
    processing_time for the time of reading. The default is the record's own timestamp."""
    timestamp_unit: Literal["s", "ms", "us", "ns"] | None = None
    """What an event time that is a number counts since 1970. The default is ms, with a warning if times
    look like another unit."""
    envelope: Literal["debezium", "connect"] | None = None
    """With debezium, the value is the row after a change, and a delete is a tombstone. With connect, it is
    the payload. With both, a key of one column is that column's value."""


def source_arguments(scope: Scope, options: SourceOptions) -> dict[str, Any]:
    """For the builder."""
    timestamp = scope.expression(options.timestamp, "processing_time")
    return {
        **options.chosen,
        "timestamp": timestamp,
        "timestamp_unit": options.timestamp_unit,
        "envelope": options.envelope,
    }


def reader_fields(
    topic: str | Sequence[str],
    key: AnySerde | None,
    value: AnySerde | None,
    timestamp: object,
    unit: TimeUnit | None,
    envelope: Envelope | None,
    pattern: str | None = None,
) -> dict[str, Any]:
    """For a Reader node, from the builder's arguments."""
    topics = tuple(dict.fromkeys(map(check_topic, [topic] if isinstance(topic, str) else topic)))
    if pattern is not None:
        if topics:
            raise ValueError("give either topics or a pattern")
        topics = (stand_in(_check_pattern(pattern)),)
    if not topics:
        raise ValueError("give at least one topic")
    if timestamp == "processing_time":
        timestamp = _PROCESSING_TIME
    if unit is not None:
        check_choice("a timestampUnit", unit, TimeUnit)
        if unit != "ms" and timestamp == _PROCESSING_TIME:
            raise ValueError("processing_time is in milliseconds: leave out timestampUnit")
    if envelope is not None:
        check_choice("an envelope", envelope, Envelope)
        if value in ("bytes", "int", "long", "double"):
            raise ValueError(f"a value that is read as {value} has no envelope: use json or avro")
    event_time = None if timestamp is None else as_function(timestamp, VALUE)
    return {
        "topics": topics,
        "key_serde": check_serde(key),
        "value_serde": check_serde(value),
        "timestamp": event_time,
        "timestamp_unit": unit,
        "envelope": envelope,
        "pattern": pattern,
    }


def _check_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, TypeError, OverflowError, RecursionError) as error:
        raise BadValueError(
            f"the pattern is not a regular expression: {error}. For any text, write .*", str(pattern)
        ) from None
    if re.fullmatch(r"[\w.-]*[-_]\*", pattern):
        raise BadValueError(
            f"in a regular expression, * repeats the character before it: write {pattern[:-1]}.*", pattern
        )
    return pattern
