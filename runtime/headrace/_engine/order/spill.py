"""Records that wait for other tasks, in memory while there is room, and else in a temporary file.

The topic still has them, and the committed offset does not pass them, so the files need not last.
"""

import os
import tempfile
import weakref
from pathlib import Path
from typing import NamedTuple

import msgspec

from headrace._serdes.records import Headers, RawRecord

# A file goes when its last page has been read, so a long backlog frees its space as it goes.
_FILE_BYTES = 32 << 20
_RECORD_OVERHEAD = 200


class Room(NamedTuple):
    memory: int
    """How many bytes of one input's records may wait in memory."""
    directory: Path


class _Copy(msgspec.Struct, array_like=True, gc=False):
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


_decode = msgspec.msgpack.Decoder(list[_Copy]).decode


class _File:
    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.file = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115
        weakref.finalize(self, self.file.close)


class Page(NamedTuple):
    size: int
    records: list[RawRecord] | None
    file: _File | None = None
    start: int = 0


def size_of(record: RawRecord) -> int:
    return _RECORD_OVERHEAD + len(record.value() or b"")


class Spill:
    def __init__(self) -> None:
        self._in_memory = 0
        self._last_file: weakref.ref[_File] | None = None

    def keep(self, records: list[RawRecord], size: int, room: Room) -> Page:
        if self._in_memory + size <= room.memory:
            self._in_memory += size
            return Page(size, records)
        last = None if self._last_file is None else self._last_file()
        if last is None or last.file.tell() > _FILE_BYTES:
            last = _File(room.directory)
            self._last_file = weakref.ref(last)
        topic, partition, start = records[0].topic(), records[0].partition(), last.file.tell()
        copies = [
            (topic, partition, r.offset(), r.key(), r.value(), r.timestamp(), r.headers()) for r in records
        ]
        return Page(last.file.write(msgspec.msgpack.encode(copies)), None, last, start)

    def take(self, page: Page) -> list[RawRecord]:
        if page.file is None:
            self._in_memory -= page.size
            return page.records or []
        page.file.file.flush()
        return [*_decode(os.pread(page.file.file.fileno(), page.size, page.start))]
