"""Brings stores up to date from their topics, a batch at a time."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from confluent_kafka import Consumer, KafkaError
from confluent_kafka import TopicPartition as KafkaPartition

from headrace._engine.commit import TopicPartition
from headrace._kafka.client.batches import Batches
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.errors import InputGapError, raise_if_lasting
from headrace._kafka.client.fetcher import Fetcher
from headrace._kafka.tasks.scheduler import LONGEST_PASS_S
from headrace._kafka.topics.topic_settings import Config, tombstone_seconds
from headrace._kafka.topics.topics import Topics
from headrace._serdes.records import RawRecord
from headrace._state.disk import Row
from headrace._state.store import Store

_BATCH = 2000
_NEXT_FETCH_S = 0.02
# A commit's marker follows its last row, so files that are this little behind a changelog have missed no row.
_MARKERS = 1

ToRows = Callable[[Sequence[RawRecord]], list[Row]]
Take = Callable[[Sequence[RawRecord], int], None]

log = logging.getLogger(__name__)


def changelog_rows(records: Sequence[RawRecord]) -> list[Row]:
    return [(record.key() or b"", record.value()) for record in records]


@dataclass(eq=False)
class Restoration:
    place: TopicPartition
    position: int
    target: int
    take: Take
    """Gets each batch of records, and the offset after it."""

    @property
    def remaining(self) -> int:
        return max(0, self.target - self.position)


def plan_restorations(
    store: Store,
    topics: Topics,
    spans: Mapping[TopicPartition, tuple[int, int]],
    to_rows: ToRows,
    mark: str = "",
) -> list[Restoration]:
    """Keep the store's files if they are a true prefix of each partition's span, and else start afresh.

    `mark` tells apart the ways in which rows can be made of the topic's records.
    """
    (topic,) = {place[0] for place in spans}
    checkpoint = store.disk.checkpoint
    positions = {place: checkpoint.offsets.get(place[1], start) for place, (start, _) in spans.items()}
    markers = _MARKERS if topic in topics.internal else 0
    behind = any(end - positions[place] > markers for place, (_, end) in spans.items())
    if (
        checkpoint.topic_id != topics.origin(topic) + mark
        or not all(start <= positions[place] <= end for place, (start, end) in spans.items())
        or (behind and may_miss_deletes(store, topics.configs[topic]))
    ):
        store.disk.reset(topics.origin(topic) + mark)
        positions = {place: start for place, (start, _) in spans.items()}
    return [restoration_of(store, at, positions[at], end, to_rows) for at, (_, end) in spans.items()]


def may_miss_deletes(store: Store, config: Config) -> bool:
    """Whether compaction may drop a tombstone that is newer than the files, before a restore reads it."""
    return time.time() - store.disk.checkpoint.written_at > tombstone_seconds(config) / 2


def restoration_of(store: Store, place: TopicPartition, start: int, end: int, to_rows: ToRows) -> Restoration:
    if end - start > _MARKERS:
        log.info("Restoring %s from %s[%d], offsets %d to %d", store.name, *place, start, end)
    return Restoration(place, start, end, loader(store, place[1], to_rows))


def loader(store: Store, partition: int, to_rows: ToRows) -> Take:
    return lambda records, reached: store.load(to_rows(records), {partition: reached})


class Restorer:
    """Stops each restoration at its target, unless it `follows` the topics for ever."""

    def __init__(self, settings: ClientSettings, follows: bool = False) -> None:
        self._consumer = Consumer(settings.reader() | ({} if follows else {"fetch.wait.max.ms": 10}))
        self._fetcher = Fetcher(self._consumer)
        self._follows = follows
        self._active: dict[TopicPartition, Restoration] = {}
        self._waiting: list[Restoration] = []
        """A consumer is at one place in a partition, so stores that share one take turns."""
        self._turn_ended_at = time.monotonic()

    @property
    def busy(self) -> bool:
        return bool(self._active)

    def add(self, restoration: Restoration) -> None:
        if restoration.remaining and restoration.place in self._active:
            self._waiting.append(restoration)
        elif restoration.remaining or self._follows:
            self._active[restoration.place] = restoration
            self._fetcher.fetch_from({restoration.place: restoration.position})

    def remove(self, restoration: Restoration) -> None:
        if restoration in self._waiting:
            self._waiting.remove(restoration)
        elif self._active.get(restoration.place) is restoration:
            del self._active[restoration.place]
            self._consumer.incremental_unassign([KafkaPartition(*restoration.place)])
            if following := next((each for each in self._waiting if each.place == restoration.place), None):
                self._waiting.remove(following)
                self.add(following)

    def take_turn(self, timeout: float) -> int:
        """Go on for as long as the thread was at other work, or slow records and commits would starve it."""
        started = time.monotonic()
        until = started + min(started - self._turn_ended_at, LONGEST_PASS_S)
        total = rows = self.step(timeout)
        while rows == _BATCH and self.busy and time.monotonic() < until:
            total += (rows := self.step(_NEXT_FETCH_S))
        self._turn_ended_at = time.monotonic()
        return total

    def step(self, timeout: float) -> int:
        """Returns how many rows were read."""
        batches = Batches(self._consumer.consume(_BATCH, timeout))
        for error, (topic, _) in batches.errors:
            if error.code() == KafkaError._AUTO_OFFSET_RESET:
                raise InputGapError(f"{topic} was truncated or replaced while the app read state from it")
            raise_if_lasting(error, f"read {topic}")
        records = batches.records
        # Behind an open transaction an end is short of the target, and the wait goes on.
        reached = {place: batch[-1].offset() + 1 for place, batch in records.items()} | batches.ends
        return sum(
            self._load(self._active[at], records[at], reached[at]) for at in reached.keys() & self._active
        )

    def close(self) -> None:
        self._consumer.close()

    def _load(self, restoration: Restoration, records: list[RawRecord], reached: int) -> int:
        if reached > restoration.target and not self._follows:
            # In a source topic, what lies past the target is input that has not been processed.
            reached = restoration.target
            records = [record for record in records if record.offset() < reached]
        restoration.position = max(restoration.position, reached)
        restoration.take(records, restoration.position)
        if not restoration.remaining and not self._follows:
            self.remove(restoration)
        return len(records)
