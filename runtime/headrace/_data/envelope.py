"""The value of a record in a repartition topic. This is a stored format: see docs/formats.md.

It carries the key as it was in Python, and the timestamp too, since brokers refuse some timestamps
and librdkafka cannot write 0.
"""

from typing import Any, NamedTuple

from headrace._data.codec import pack, unpack
from headrace._errors import StateUnreadableError

NOT_A_RECORD = -1
_RECORD, _WATERMARK, _COMBINED = 1, 2, 3


class Combined(NamedTuple):
    """Some records of one key, already aggregated."""

    store: str
    key: Any
    acc: Any
    timestamp: int


def seal_envelope(key: Any, value: Any, timestamp: int) -> bytes:
    return pack([_RECORD, key, value, timestamp])


def seal_combined(store: str, key: Any, acc: Any, timestamp: int) -> bytes:
    return pack([_COMBINED, store, key, acc, timestamp])


def seal_watermark(upstream: int, time: int, idle: bool) -> bytes:
    return pack([_WATERMARK, upstream, time, idle])


def open_envelope(data: bytes | None) -> list[Any]:
    """Return the key, the value and the timestamp; for any other kind, None, its parts and NOT_A_RECORD."""
    content: list[Any]
    try:
        kind, *content = unpack(data or b"")
    except (ValueError, TypeError):
        kind = None
    if kind == _RECORD:
        return content
    if kind == _WATERMARK:
        return [None, content, NOT_A_RECORD]
    if kind == _COMBINED:
        return [None, Combined(*content), NOT_A_RECORD]
    raise StateUnreadableError("a repartition topic holds a record that this Headrace did not write")
