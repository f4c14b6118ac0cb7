"""The value of a record in a repartition topic. This is a stored format: see docs/formats.md.

It carries the key as it was in Python, and the timestamp too, since brokers refuse some timestamps
and librdkafka cannot write 0.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from headrace._errors import StateUnreadableError
from headrace._serdes.records import RawRecord
from headrace._serdes.stored.codec import pack_record, unpack
from headrace._serdes.values.event_time import NO_TIME

NOT_A_RECORD = -1
_RECORD, _WATERMARK, _COMBINED, _ORDERED, _PANE = 1, 2, 3, 4, 5
SENDER_ENDS_BY = 5
"""Records that have a sender and share this many first bytes have the same one."""

Stamped = tuple[int, int, int, int, tuple[Any, Any, int, RawRecord]]
"""A record's stamp, lane, offset and watermark, and then its key, value, timestamp and raw record."""


class Combined(NamedTuple):
    """Some records of one key, already aggregated."""

    store: str
    key: Any
    acc: Any
    timestamp: int


class _Start(msgspec.Struct, array_like=True):
    kind: int
    sender: msgspec.Raw


_decode_start = msgspec.msgpack.Decoder(_Start).decode


def seal_envelope(key: Any, value: Any, timestamp: int) -> bytes:
    return pack_record([_RECORD, key, value, timestamp])


def seal_ordered(
    sender: int, stamp: int, watermark: int | None, key: Any, value: Any, timestamp: int
) -> bytes:
    """With the partition of the task that sends it, its place in time, and the watermark before it."""
    return pack_record([_ORDERED, sender, stamp, watermark, key, value, timestamp])


def seal_combined(store: str, key: Any, acc: Any, timestamp: int) -> bytes:
    return pack_record([_COMBINED, store, key, acc, timestamp])


def seal_pane(
    sender: int, stamp: int, watermark: int | None, key: Any, pane: list[Any], timestamp: int
) -> bytes:
    """What is combined for windows keeps its place in time. A pane starts with the name of their store."""
    return pack_record([_PANE, sender, stamp, watermark, key, pane, timestamp])


def sender_of(data: bytes | None) -> int | None:
    """The task that sent an ordered record, found without decoding the rest. None for any other kind."""
    try:
        start = _decode_start(data or b"")
    except ValueError:
        return None
    return unpack(memoryview(start.sender)) if start.kind in (_ORDERED, _PANE) else None


def open_ordered(records: Sequence[RawRecord], lane: int) -> list[Stamped]:
    """They must each have a sender."""
    return [
        (
            stamp,
            lane,
            record.offset(),
            NO_TIME if watermark is None else watermark,
            (key, value, timestamp, record)
            if kind == _ORDERED
            else (None, Combined(value[0], key, value, timestamp), NOT_A_RECORD, record),
        )
        for record in records
        for kind, _, stamp, watermark, key, value, timestamp in [unpack(record.value() or b"")]
    ]


def watermark_in(data: bytes | None) -> int | None:
    return None if sender_of(data) is None else unpack(data or b"")[3]


def open_envelope(data: bytes | None) -> list[Any]:
    """Return the key, the value and the timestamp; for any other kind, None, its parts and NOT_A_RECORD."""
    content: list[Any]
    try:
        kind, *content = unpack(data or b"")
    except (ValueError, TypeError):
        kind = None
    if kind == _RECORD:
        return content
    if kind == _ORDERED:
        return content[3:]
    if kind == _COMBINED:
        return [None, Combined(*content), NOT_A_RECORD]
    if kind == _PANE:
        return [None, Combined(content[4][0], *content[3:]), NOT_A_RECORD]
    if kind == _WATERMARK:
        # Format 1 sent these. Watermarks now travel with the senders' offsets.
        return [None, None, NOT_A_RECORD]
    raise StateUnreadableError("a repartition topic holds a record that this Headrace did not write")
