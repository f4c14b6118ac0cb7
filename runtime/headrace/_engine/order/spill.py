"""Records that wait for other tasks, in memory while there is room, and else in a temporary file.

The topic still has them, and the committed offset does not pass them, so the files need not last.
"""

import os
import tempfile
import weakref
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import msgspec

from headrace._serdes.records import RawRecord, RecordCopy

# A file goes when its last page has been read, so a long backlog frees its space as it goes.
_FILE_BYTES = 32 << 20
_RECORD_OVERHEAD = 200


class Room(NamedTuple):
    memory: int
    """How many bytes of one input's records may wait in memory."""
    directory: Path


_decode = msgspec.msgpack.Decoder(list[RecordCopy]).decode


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
        self.release(page)
        return read_page(page)

    def release(self, page: Page) -> None:
        if page.file is None:
            self._in_memory -= page.size


def read_page(page: Page) -> list[RawRecord]:
    """Any thread may call it."""
    if page.file is None:
        return page.records or []
    page.file.file.flush()
    return [*_decode(os.pread(page.file.file.fileno(), page.size, page.start))]


def in_pages(records: list[RawRecord], limit: int) -> Iterator[tuple[list[RawRecord], int]]:
    ends = [0, *accumulate([_RECORD_OVERHEAD + len(record.value() or b"") for record in records])]
    start = 0
    while start < len(records):
        end = bisect_left(ends, ends[start] + limit, start + 1, len(records))
        yield records[start:end], ends[end] - ends[start]
        start = end
