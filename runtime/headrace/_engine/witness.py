"""Names the record that a process was working on when it died without a word."""

import multiprocessing
from collections.abc import Iterator
from typing import Any, TypeVar

from headrace.model.base import MAX_TOPIC_LENGTH

Item = TypeVar("Item", bound=tuple[Any, ...])
_NO_RECORD = -1


class Witness:
    """Shared memory that a thread writes before each record, and its supervisor reads afterwards."""

    def __init__(self) -> None:
        self._topic: Any = multiprocessing.RawArray("c", MAX_TOPIC_LENGTH + 1)
        self._place: Any = multiprocessing.RawArray("q", [0, _NO_RECORD])

    def watching(self, topic: str, partition: int, items: Iterator[Item]) -> Iterator[Item]:
        """Each item ends in its raw record."""
        self._topic.value, self._place[0] = topic.encode(), partition
        for item in items:
            self._place[1] = item[-1].offset()
            yield item
        self._place[1] = _NO_RECORD

    def forget(self) -> None:
        """The record has failed in a way that the thread survives."""
        self._place[1] = _NO_RECORD

    def testimony(self) -> tuple[str, int, int] | None:
        """The record's topic, partition and offset."""
        partition, offset = self._place
        return None if offset == _NO_RECORD else (self._topic.value.decode(), partition, offset)
