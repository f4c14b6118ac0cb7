"""A thread's producer. Any KafkaException from here means that the commit may or may not have happened."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import itemgetter

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, murmur2
from confluent_kafka import TopicPartition as KafkaPartition

from headrace._data.records import Outgoing, Position
from headrace._engine.commit import TopicPartition
from headrace._log.kafka.clients import ClientSettings
from headrace._log.kafka.errors import error_of, raise_if_lasting
from headrace._log.kafka.topics import Topics
from headrace._state.disk import Row

# Brokers forget offsets of topics that the group does not subscribe to, after 7 days by default.
_RECOMMIT_S = 600
_INIT_TIMEOUT_S = 5
_BY_KEY = -1


class KafkaWriter:
    def __init__(
        self, settings: ClientSettings, consumer: Consumer, topics: Topics, totals: Counter[tuple[str, str]]
    ) -> None:
        self._consumer = consumer
        self._topics = topics
        self._transactional = settings.exactly_once
        self._timeout_s = settings.transaction_timeout_ms / 1000
        self._failure: KafkaError | None = None
        # A transaction reports a lost record itself. Without one, every delivery must be checked.
        reports = {} if self._transactional else {"on_delivery": partial(self._delivered, None)}
        self._producer = Producer(settings.producer() | reports)
        self._began_at: float | None = None
        self._changelog_ends: dict[TopicPartition, int] = {}
        self._committed: dict[TopicPartition, tuple[Position, float]] = {}
        self._totals = totals

    def take_over(self) -> None:
        """Fence the previous producer with this id, and settle its open transaction."""
        # Asking for metadata connects at once; left alone, the producer waits half a second.
        self._producer.list_topics(next(iter(self._topics.info)), timeout=_INIT_TIMEOUT_S)
        if self._transactional:
            self._producer.init_transactions(_INIT_TIMEOUT_S)

    def send(self, records: Sequence[Outgoing]) -> None:
        if not records:
            return
        self._begin()
        produce: Callable[..., None] = self._producer.produce
        for topic, key, value, timestamp, headers, route in records:
            if route is None:
                route = _BY_KEY
            elif not isinstance(route, int):
                route = murmur2(route, self._topics.info[topic].partitions)
            # To librdkafka, 0 means now. The nearest that it can write to a real 0 is 1.
            stamp = 0 if timestamp is None else timestamp or 1
            try:
                produce(topic, value, key, route, None, None, stamp, headers)
            except BufferError:
                self._when_there_is_room(
                    partial(produce, topic, value, key, route, None, None, stamp, headers)
                )
        for topic, count in Counter(map(itemgetter(0), records)).items():
            self._totals["records_out", topic] += count
        self._producer.poll(0)

    def send_changes(self, changelog: TopicPartition, rows: Sequence[Row]) -> None:
        if not rows:
            return
        topic, partition = changelog
        self.send([(topic, key, value, None, None, partition) for key, value in rows[:-1]])
        self._begin()
        key, value = rows[-1]
        report = partial(self._delivered, changelog)
        self._when_there_is_room(partial(self._producer.produce, topic, value, key, partition, report))
        self._totals["records_out", topic] += 1

    def commit(self, positions: Mapping[TopicPartition, Position]) -> Mapping[TopicPartition, int]:
        now = time.monotonic()
        fresh = {place: at for place, (at, when) in self._committed.items() if now - when < _RECOMMIT_S}
        changed = {place: at for place, at in positions.items() if fresh.get(place) != at}
        if not changed and self._began_at is None:
            return {}
        # Even output that no input caused needs an offset: only that proves we still own the task.
        changed = changed or dict(positions)
        offsets = [KafkaPartition(*place, at.offset, at.metadata) for place, at in changed.items()]
        self._begin()
        self._flush()
        if self._transactional:
            membership = self._consumer.consumer_group_metadata()
            self._retrying(partial(self._producer.send_offsets_to_transaction, offsets, membership))
            self._retrying(self._producer.commit_transaction)
        else:
            commit_offsets(self._consumer, offsets)
        self._began_at = None
        self._totals["commits", ""] += 1
        self._committed = {place: self._committed[place] for place in positions if place not in changed}
        self._committed |= {place: (at, now) for place, at in changed.items()}
        ends, self._changelog_ends = self._changelog_ends, {}
        return ends

    def discard(self) -> None:
        """Give up what is not committed. The next writer settles whatever this cannot."""
        with contextlib.suppress(KafkaException):
            self._producer.purge(blocking=False)
            if self._transactional and self._began_at is not None:
                self._producer.abort_transaction(2)
        self._producer.poll(0)
        # Its callbacks refer back to this object, and its threads must not wait for a collection.
        del self._producer

    def _begin(self) -> None:
        if self._began_at is None:
            if self._transactional:
                self._producer.begin_transaction()
            self._began_at = time.monotonic()

    def _time_left(self) -> float:
        left = (self._began_at or 0) + self._timeout_s - time.monotonic()
        if left <= 0:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "the commit took too long"))
        return left

    def _flush(self) -> None:
        while self._producer.flush(self._time_left()):
            pass
        if self._failure is not None:
            raise KafkaException(self._failure)

    def _retrying(self, call: Callable[[float], None]) -> None:
        while True:
            try:
                return call(self._time_left())
            except KafkaException as exception:
                if not error_of(exception).retriable():
                    raise

    def _when_there_is_room(self, produce: Callable[[], None]) -> None:
        while True:
            try:
                return produce()
            except BufferError:
                self._producer.poll(min(0.01, self._time_left()))

    def _delivered(
        self, changelog: TopicPartition | None, error: KafkaError | None, message: Message
    ) -> None:
        if error is not None:
            self._failure = self._failure or error
        elif changelog is not None and (offset := message.offset()) is not None:
            self._changelog_ends[changelog] = offset + 1


def commit_offsets(consumer: Consumer, offsets: list[KafkaPartition]) -> None:
    for result in consumer.commit(offsets=offsets, asynchronous=False):
        if result.error is not None:
            raise_if_lasting(result.error, "commit offsets")
            raise KafkaException(result.error)
