"""The value of a record in a repartition topic. This is a stored format: see docs/formats.md.

It carries the key as it was in Python, and the timestamp too, since brokers refuse some timestamps
and librdkafka cannot write 0.
"""

from typing import Any

from headrace._data.codec import pack, unpack
from headrace._errors import StateUnreadableError

NOT_A_RECORD = -1
_RECORD, _WATERMARK = 1, 2


def seal_envelope(key: Any, value: Any, timestamp: int) -> bytes:
    return pack([_RECORD, key, value, timestamp])


def seal_watermark(upstream: int, time: int, idle: bool) -> bytes:
    return pack([_WATERMARK, upstream, time, idle])


def open_envelope(data: bytes | None) -> list[Any]:
    """Return the key, the value and the timestamp; for a watermark, None, its parts and NOT_A_RECORD."""
    content: list[Any]
    try:
        kind, *content = unpack(data or b"")
    except (ValueError, TypeError):
        kind = None
    if kind == _RECORD:
        return content
    if kind == _WATERMARK:
        return [None, content, NOT_A_RECORD]
    raise StateUnreadableError("a repartition topic holds a record that this Headrace did not write")
