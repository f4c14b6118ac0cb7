"""The value of a record in a repartition topic. This is a stored format: see docs/formats.md.

It carries the key as it was in Python, and the timestamp too, since brokers refuse some timestamps
and librdkafka cannot write 0.
"""

from typing import Any

from headrace._data.codec import pack, unpack
from headrace._errors import StateUnreadableError

_RECORD = 1


def seal_envelope(key: Any, value: Any, timestamp: int) -> bytes:
    return pack([_RECORD, key, value, timestamp])


def open_envelope(data: bytes | None) -> list[Any]:
    """Return the key, the value and the timestamp."""
    try:
        content: list[Any]
        kind, *content = unpack(data or b"")
    except (ValueError, TypeError):
        kind = None
    if kind != _RECORD:
        raise StateUnreadableError("a repartition topic holds a record that this Headrace did not write")
    return content
