"""Brings stores up to date from their changelogs, a batch at a time."""

import logging
import time
from collections import defaultdict
from dataclasses import dataclass

from confluent_kafka import Consumer, KafkaError, KafkaException
from confluent_kafka import TopicPartition as KafkaPartition

from headrace._engine.commit import TopicPartition
from headrace._log.kafka.clients import ClientSettings
from headrace._log.kafka.errors import raise_if_lasting
from headrace._state.disk import Row
from headrace._state.store import Store

_BATCH = 10_000
# Compaction drops a tombstone after a day by default. Files older than that could keep a deleted row.
_MAX_FILE_AGE_S = 12 * 3600
# A commit's marker follows its last row, so files that are this little behind have missed no row.
_MARKERS = 1

log = logging.getLogger(__name__)


@dataclass
class Restoration:
    store: Store
    place: TopicPartition
    position: int
    target: int

    @property
    def remaining(self) -> int:
        return max(0, self.target - self.position)


def plan_restoration(store: Store, place: TopicPartition, topic_id: str, start: int, end: int) -> Restoration:
    """Keep the store's files if they are a true prefix of the topic, and else start from nothing."""
    checkpoint = store.disk.checkpoint
    position = checkpoint.offsets.get(place[1], -1)
    stale = end - position > _MARKERS and time.time() - checkpoint.written_at > _MAX_FILE_AGE_S
    if checkpoint.topic_id != topic_id or not start <= position <= end or stale:
        store.disk.reset(topic_id)
        position = start
    if end - position > _MARKERS:
        log.info("Restoring %s from %s[%d], offsets %d to %d", store.name, *place, position, end)
    return Restoration(store, place, position, end)


class Restorer:
    def __init__(self, settings: ClientSettings) -> None:
        self._consumer = Consumer(settings.reader() | {"fetch.wait.max.ms": 10})
        self._active: dict[TopicPartition, Restoration] = {}

    @property
    def busy(self) -> bool:
        return bool(self._active)

    def add(self, restoration: Restoration) -> None:
        if restoration.remaining:
            self._active[restoration.place] = restoration
            self._consumer.incremental_assign([KafkaPartition(*restoration.place, restoration.position)])

    def remove(self, restoration: Restoration) -> None:
        if self._active.pop(restoration.place, None):
            self._consumer.incremental_unassign([KafkaPartition(*restoration.place)])

    def step(self, timeout: float) -> int:
        """Returns how many rows were read."""
        rows: dict[TopicPartition, list[Row]] = defaultdict(list)
        reached: dict[TopicPartition, int] = {}
        for message in self._consumer.consume(_BATCH, timeout):
            place = (message.topic() or "", message.partition() or 0)
            if (error := message.error()) is None:
                rows[place].append((message.key() or b"", message.value()))
                reached[place] = (message.offset() or 0) + 1
            elif error.code() == KafkaError._PARTITION_EOF:
                # Behind an open transaction this end is short of the target, and the wait goes on.
                reached[place] = message.offset() or 0
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                raise KafkaException(error)
            else:
                raise_if_lasting(error, f"read the changelog {place[0]}")
        for place, offset in reached.items():
            if restoration := self._active.get(place):
                restoration.position = max(restoration.position, offset)
                restoration.store.load(rows[place], {place[1]: restoration.position})
                if not restoration.remaining:
                    self.remove(restoration)
        return sum(map(len, rows.values()))

    def close(self) -> None:
        self._consumer.close()
