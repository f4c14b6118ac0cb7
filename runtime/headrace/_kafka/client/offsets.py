"""Questions to the brokers about offsets. Each returns at once, so that other tasks keep running."""

import time
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

from confluent_kafka import OFFSET_INVALID, Consumer, IsolationLevel, KafkaError, KafkaException
from confluent_kafka import TopicPartition as KafkaPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from headrace._engine.commit import TopicPartition
from headrace._kafka.client.errors import error_of, raise_if_lasting
from headrace._serdes.values.event_time import to_timestamp

_TIMEOUT_S = 5
_RETRY_S = 0.1
T_co = TypeVar("T_co", covariant=True)


class _Query(Protocol[T_co]):
    def done(self) -> bool: ...
    def result(self) -> T_co: ...


def answer(ask: Callable[..., _Query[T_co]], *arguments: Any) -> Generator[None, None, T_co]:
    """Yield until the brokers have answered, asking again for as long as the fault may pass."""
    while True:
        query = ask(*arguments)
        while not query.done():
            yield
        try:
            return query.result()
        except KafkaException as exception:
            raise_if_lasting(error_of(exception), "give a task's offsets")
        yield from pause()


def wait_out(question: Generator[None, None, T_co], timeout: float) -> T_co:
    """For a caller that has nothing else to do meanwhile."""
    deadline = time.monotonic() + timeout
    try:
        while time.monotonic() < deadline:
            next(question)
            time.sleep(0.005)
    except StopIteration as answered:
        result: T_co = answered.value
        return result
    raise KafkaException(KafkaError(KafkaError._TIMED_OUT))


def starting_offsets(
    admin: AdminClient, places: list[TopicPartition], start: str
) -> Generator[None, None, dict[TopicPartition, int]]:
    """Where latest, or a time, falls in each partition. Empty for earliest."""
    if start == "earliest":
        return {}
    offsets = yield from answer(OffsetQuery.ends, admin, places, True)
    if start != "latest":
        found = yield from answer(OffsetQuery.at_time, admin, places, to_timestamp(start))
        offsets |= {place: offset for place, offset in found.items() if offset >= 0}
    return offsets


def commit_offsets(consumer: Consumer, offsets: list[KafkaPartition]) -> None:
    for result in consumer.commit(offsets=offsets, asynchronous=False):
        if result.error is not None:
            raise KafkaException(result.error)


def pause(seconds: float = _RETRY_S) -> Generator[None]:
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        yield


class OffsetQuery:
    """The first offsets of partitions, or their ends."""

    def __init__(self, futures: Mapping[KafkaPartition, Future[Any]]) -> None:
        self._futures = futures

    @classmethod
    def starts(cls, admin: AdminClient, places: Iterable[TopicPartition]) -> "OffsetQuery":
        return cls._ask(admin, places, OffsetSpec.earliest(), IsolationLevel.READ_UNCOMMITTED)

    @classmethod
    def ends(
        cls, admin: AdminClient, places: Iterable[TopicPartition], stable: bool = False
    ) -> "OffsetQuery":
        """A stable end stops at the first open transaction."""
        isolation = IsolationLevel.READ_COMMITTED if stable else IsolationLevel.READ_UNCOMMITTED
        return cls._ask(admin, places, OffsetSpec.latest(), isolation)

    @classmethod
    def at_time(cls, admin: AdminClient, places: Iterable[TopicPartition], timestamp: int) -> "OffsetQuery":
        """The first records at or after a time; -1 for a partition that has none."""
        return cls._ask(admin, places, OffsetSpec.for_timestamp(timestamp), IsolationLevel.READ_COMMITTED)

    @classmethod
    def _ask(
        cls, admin: AdminClient, places: Iterable[TopicPartition], which: Any, isolation: IsolationLevel
    ) -> "OffsetQuery":
        asked = {KafkaPartition(*place): which for place in places}
        if not asked:
            return cls({})
        return cls(admin.list_offsets(asked, isolation_level=isolation, request_timeout=_TIMEOUT_S))

    def done(self) -> bool:
        return all(future.done() for future in self._futures.values())

    def result(self) -> dict[TopicPartition, int]:
        """Raises KafkaException if any partition gave no answer."""
        offsets = {(at.topic, at.partition): future.result().offset for at, future in self._futures.items()}
        # When its request to one leader fails, librdkafka gives this offset and no error.
        if OFFSET_INVALID in offsets.values():
            raise KafkaException(KafkaError(KafkaError._TRANSPORT, "a partition's leader did not answer"))
        return offsets
