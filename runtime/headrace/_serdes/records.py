"""Records as the engine takes them from a log, and as it hands them back."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import msgspec

Headers = list[tuple[str, bytes | None]] | None

# Topic, key, value, timestamp, headers, and where it goes: a partition's number, other bytes to
# partition by, or None to partition by the key. A plain tuple, because one is made for each record.
Outgoing = tuple[str, bytes | None, bytes | None, int | None, Headers, int | bytes | None]


class RawRecord(Protocol):
    """The shape of confluent-kafka's Message, so that those need no wrapper."""

    def topic(self) -> str: ...
    def partition(self) -> int: ...
    def offset(self) -> int: ...
    def key(self) -> bytes | None: ...
    def value(self) -> bytes | None: ...
    def timestamp(self) -> tuple[int, int]: ...
    def headers(self) -> Headers: ...


class Origin(msgspec.Struct, gc=False):
    """Stands for a record whose content has been let go. It only says where that record was."""

    _topic: str
    _partition: int
    _offset: int

    def topic(self) -> str:
        return self._topic

    def partition(self) -> int:
        return self._partition

    def offset(self) -> int:
        return self._offset


class RecordCopy(msgspec.Struct, array_like=True, gc=False):
    """A RawRecord that was kept somewhere else than in its topic."""

    _topic: str
    _partition: int
    _offset: int
    _key: bytes | None
    _value: bytes | None
    _timestamp: tuple[int, int]
    _headers: Headers

    def topic(self) -> str:
        return self._topic

    def partition(self) -> int:
        return self._partition

    def offset(self) -> int:
        return self._offset

    def key(self) -> bytes | None:
        return self._key

    def value(self) -> bytes | None:
        return self._value

    def timestamp(self) -> tuple[int, int]:
        return self._timestamp

    def headers(self) -> Headers:
        return self._headers


class Position(NamedTuple):
    """What is committed for one input partition."""

    offset: int
    metadata: str = ""


def headers_as_text(headers: Headers) -> dict[str, str | None]:
    """The last value of each header. Bytes that are not UTF-8 survive as surrogate escapes."""
    return {
        name: None if value is None else value.decode(errors="surrogateescape")
        for name, value in headers or ()
    }


def headers_from_text(headers: Mapping[str, str | bytes | None]) -> Headers:
    return [
        (name, value.encode(errors="surrogateescape") if isinstance(value, str) else value)
        for name, value in headers.items()
    ] or None
