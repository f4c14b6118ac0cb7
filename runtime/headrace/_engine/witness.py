"""Names the record that a process was working on when it died without a word."""

import mmap
from collections.abc import MutableSequence
from pathlib import Path
from typing import cast

from headrace.model.base import MAX_TOPIC_LENGTH

Testimony = tuple[str, int, int]
"""A record's topic, partition and offset."""

_NO_RECORD = -1
_PARTITION, _OFFSET, _BLAMED_PARTITION, _BLAMED_OFFSET = range(4)
_TOPIC_AT = 32
_SIZE = _TOPIC_AT + MAX_TOPIC_LENGTH


class Witness:
    """A mapped file that a thread writes before each record, and a supervisor reads afterwards.

    It is a file because the kernel may kill a whole container, with the supervisor in it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("r+b") as file:
            self._memory = mmap.mmap(file.fileno(), _SIZE)
        self._numbers = memoryview(self._memory)[:_TOPIC_AT].cast("q")
        self.offset = cast(MutableSequence[int], self._numbers[_OFFSET : _OFFSET + 1])
        """Its one item takes the offset of the record at hand."""

    @classmethod
    def at(cls, path: Path) -> "Witness":
        """The one that is there, or a new one. Raises OSError."""
        if not path.exists() or path.stat().st_size != _SIZE:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Every byte of -1 is 0xff. A sparse file would crash its writer on a full disk.
            path.write_bytes(b"\xff" * _TOPIC_AT + bytes(MAX_TOPIC_LENGTH))
        return cls(path)

    def __reduce__(self) -> tuple[type["Witness"], tuple[Path]]:
        return Witness, (self.path,)

    def begin(self, topic: str, partition: int) -> None:
        """Say whose offsets come next."""
        self._memory[_TOPIC_AT:] = topic.encode().ljust(MAX_TOPIC_LENGTH, b"\0")
        self._numbers[_PARTITION] = partition

    def forget(self) -> None:
        """The record is done, or has failed in a way that the thread survives."""
        self._numbers[_OFFSET] = _NO_RECORD

    def take_testimony(self) -> tuple[Testimony | None, bool]:
        """The record, and whether the last testimony named the same place."""
        partition, offset, *blamed = self._numbers
        self.forget()
        if offset == _NO_RECORD:
            return None, False
        self._numbers[_BLAMED_PARTITION], self._numbers[_BLAMED_OFFSET] = partition, offset
        topic = self._memory[_TOPIC_AT:].rstrip(b"\0").decode(errors="replace")
        return (topic, partition, offset), blamed == [partition, offset]
