"""One librdkafka producer, and the deadline of the commit that its records belong to."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from itertools import islice
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer, murmur2
from confluent_kafka import TopicPartition as KafkaPartition

from headrace._engine.commit import TopicPartition
from headrace._errors import RecordFailedError
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.errors import CommitStuckError, error_of, failure_of, raise_if_lasting
from headrace._kafka.client.transactions import connected, initialised
from headrace._kafka.tasks.stray_requests import TXN_OFFSET_COMMIT, StrayRequests
from headrace._kafka.topics.topics import Topics
from headrace._serdes.records import Outgoing
from headrace._state.disk import Row

_CONNECT_TIMEOUT_S = 5
_ABORT_TIMEOUT_S, _OVERDUE_S = 2, 2
_BY_KEY = -1

log = logging.getLogger(__name__)


def append_record(settings: ClientSettings, place: TopicPartition, key: bytes | None, value: bytes) -> bool:
    """Write one record that does no harm if it repeats. Returns whether the brokers took it."""
    outcomes: list[KafkaError | None] = []
    producer = Producer(settings.appender())
    producer.produce(place[0], value, key, place[1], on_delivery=lambda error, _: outcomes.append(error))
    producer.flush(_CONNECT_TIMEOUT_S)
    for error in filter(None, outcomes):
        raise_if_lasting(error, f"let the app write to {place[0]}")
    return outcomes == [None]


def _in_background(call: Callable[[], None]) -> Future[KafkaError | None]:
    """Unlike an executor's, this thread does not keep its process from ending."""
    outcome: Future[KafkaError | None] = Future()

    def run() -> None:
        try:
            outcome.set_result(failure_of(call))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


class RecordProducer:
    """Making one fences the previous producer with its id, and settles the transaction that it left open."""

    def __init__(self, settings: ClientSettings, topics: Topics, transactional: bool) -> None:
        self.transactional = transactional
        self.ends: dict[TopicPartition, int] = {}
        """The offset after each record whose delivery was tracked."""
        self._topics = topics
        self._queue_bytes = settings.producer_queue_bytes
        self._timeout_s = settings.transaction_timeout_ms / 1000
        self._failure: KafkaError | None = None
        self._began_at: float | None = None
        self._is_spent = False
        config = settings.producer(transactional, topics.batch_bytes)
        self._strays = StrayRequests(config)
        # A transaction reports a lost record itself. Without one, every delivery must be checked.
        reports = self._strays.settings if transactional else {"on_delivery": partial(self._delivered, None)}
        make, topic = partial(Producer, config | reports), topics.plan.control_topic
        self._client = initialised(make, topic) if transactional else connected(make(), topic)

    @property
    def has_work(self) -> bool:
        return self._began_at is not None

    @property
    def is_spent(self) -> bool:
        """Whether a request of its last commit may yet arrive, and damage its next transaction.

        That commit stands. Discard the producer: brokers refuse the request once a successor has taken over.
        """
        return self._is_spent

    def send(self, records: Sequence[Outgoing]) -> None:
        self._begin()
        produce: Callable[..., None] = self._client.produce
        for topic, key, value, timestamp, headers, route in records:
            if route is None:
                route = _BY_KEY
            elif not isinstance(route, int):
                route = murmur2(route, self._topics.info[topic].partitions)
            # To librdkafka, 0 means now. The nearest that it can write to a real 0 is 1.
            stamp = 0 if timestamp is None else timestamp or 1
            try:
                produce(topic, value, key, route, None, None, stamp, headers)
                continue
            except BufferError:
                pass
            # This stands outside the `except` for the reason that `failure_of` gives.
            self._produce_when_there_is_room(topic, value, key, route, None, None, stamp, headers)

    def send_rows(self, place: TopicPartition, rows: Sequence[Row]) -> None:
        """The delivery of the last one tells `ends` where the partition ends."""
        self._begin()
        produce: Callable[..., None] = self._client.produce
        topic, partition = place
        for key, value in islice(rows, len(rows) - 1):
            try:
                produce(topic, value, key, partition)
                continue
            except BufferError:
                pass
            self._produce_when_there_is_room(topic, value, key, partition)
        key, value = rows[-1]
        self._produce_when_there_is_room(topic, value, key, partition, partial(self._delivered, place))

    def drain(self, to: int) -> None:
        """Wait until at most this many records are on their way."""
        self._client.poll(0)
        while len(self._client) > to:
            self._client.poll(min(0.002, self._time_left()))

    def flush(self) -> None:
        while self.has_work and self._client.flush(self._time_left()):
            pass
        if self._failure is not None:
            raise KafkaException(self._failure)
        if not self.transactional:
            self._began_at = None

    def send_offsets(self, offsets: list[KafkaPartition], membership: Any) -> None:
        self._begin()
        if offsets:
            self._strays.expect(TXN_OFFSET_COMMIT)
        send = partial(self._retrying, partial(self._client.send_offsets_to_transaction, offsets, membership))
        # The call ignores its timeout if the coordinator that this client remembers has left the cluster.
        if not wait([sending := _in_background(send)], self._timeout_s + _OVERDUE_S).done:
            raise CommitStuckError(
                "a commit cannot reach the group's coordinator, whose broker may have died"
            )
        if (failure := sending.result()) is not None:
            raise KafkaException(failure)

    def commit(self) -> None:
        self.flush()
        self._retrying(self._client.commit_transaction)
        self._began_at = None
        self._client.poll(0)
        if doubt := self._strays.end_transaction():
            self._is_spent = True
            log.warning("Committed, but a request may still arrive, so the producer is replaced: %s", doubt)

    def abort_cause(self) -> KafkaError | None:
        """What failed the transaction. Calls that come after that say only that their records were purged."""
        try:
            if self.transactional and self.has_work:
                # Within a transaction this does nothing but report its state.
                self._client.begin_transaction()
        except KafkaException as exception:
            if error_of(exception).txn_requires_abort():
                return error_of(exception)
        return None

    def discard(self) -> None:
        """Give up what is not committed. It is never used again: its successor settles what this cannot."""
        failure_of(partial(self._client.purge, blocking=False))
        if self.transactional and self.has_work:
            failure_of(partial(self._client.abort_transaction, _ABORT_TIMEOUT_S))
        failure_of(partial(self._client.poll, 0))
        # Its callbacks refer back to this object, and its threads must not wait for a collection.
        del self._client

    def _begin(self) -> None:
        if self._began_at is None:
            if self._is_spent:
                # This costs the caller a roll-back, which is better than a torn transaction.
                raise KafkaException(KafkaError(KafkaError._STATE, "the producer must be replaced first"))
            if self.transactional:
                self._client.begin_transaction()
            self._began_at = time.monotonic()

    def _time_left(self) -> float:
        left = (self._began_at or time.monotonic()) + self._timeout_s - time.monotonic()
        if left <= 0:
            raise self._too_late()
        return left

    def _too_late(self) -> KafkaException:
        return KafkaException(KafkaError(KafkaError._TIMED_OUT, f"no commit within {self._timeout_s:g} s"))

    def _retrying(self, call: Callable[[float], None]) -> None:
        while True:
            try:
                return call(self._time_left())
            except KafkaException as exception:
                if not error_of(exception).retriable():
                    raise
                # A timeout leaves at most a rounding error of time. A call with so little can make librdkafka
                # forget a commit that is on its way, and abort the process when the reply comes.
                if error_of(exception).code() == KafkaError._TIMED_OUT:
                    raise self._too_late() from None

    def _produce_when_there_is_room(self, *arguments: Any) -> None:
        while True:
            try:
                return self._client.produce(*arguments)
            except BufferError:
                if len(arguments[1] or b"") > self._queue_bytes:
                    raise RecordFailedError(
                        f"a record for {arguments[0]} is too large for the thread's memory"
                    ) from None
                self._client.poll(min(0.01, self._time_left()))

    def _delivered(self, place: TopicPartition | None, error: KafkaError | None, message: Message) -> None:
        if error is not None:
            self._failure = self._failure or error
        elif place is not None and (offset := message.offset()) is not None:
            self.ends[place] = offset + 1
