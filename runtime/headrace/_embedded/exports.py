"""The records of sinks' topics. As on Kafka, a sink sees only what is committed."""

import uuid
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping

from headrace._embedded.topics import LogRecord
from headrace._engine.commit import TopicPartition
from headrace._serdes.records import Position


class Exports:
    def __init__(self) -> None:
        self.topic_ids: dict[str, str] = defaultdict(lambda: uuid.uuid4().hex)
        """Each run's offsets are a series of their own."""
        self.uncommitted: dict[TopicPartition, list[LogRecord]] = defaultdict(list)
        self._kept: dict[TopicPartition, deque[LogRecord]] = defaultdict(deque)

    def unwritten(self) -> Iterator[list[LogRecord]]:
        """By partition, the committed records that a sink's task has not committed yet."""
        return ([*records] for records in self._kept.values() if records)

    def commit(self, positions: Mapping[TopicPartition, Position]) -> Iterator[list[LogRecord]]:
        """By partition, the records that sinks may now see."""
        for place, kept in self._kept.items():
            while kept and kept[0].offset() < positions[place].offset:
                kept.popleft()
        while self.uncommitted:
            place, records = self.uncommitted.popitem()
            self._kept[place] += records
            yield records
