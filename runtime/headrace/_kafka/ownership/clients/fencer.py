"""Fences the producers of threads that the group has dropped, and so ends their open transactions."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from confluent_kafka import KafkaError, Producer

from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.errors import failure_of, raise_if_lasting
from headrace._kafka.client.transactions import initialised
from headrace._kafka.ownership.events import FenceEnded
from headrace._kafka.ownership.records import Session

_AT_ONCE = 8


class Fencer:
    def __init__(self, settings: ClientSettings, topic: str) -> None:
        self._settings = settings
        self._topic = topic
        self._background = ThreadPoolExecutor(_AT_ONCE)
        self._under_way: list[tuple[Session, Future[KafkaError | None]]] = []

    def fence(self, session: Session) -> None:
        self._under_way.append((session, self._background.submit(self._initialise_as, session[0])))

    def events(self) -> Iterator[FenceEnded]:
        for session, attempt in [each for each in self._under_way if each[1].done()]:
            self._under_way.remove((session, attempt))
            if (failure := attempt.result()) is not None:
                raise_if_lasting(failure, f"fence the thread {session[0]}")
            yield FenceEnded(session, succeeded=failure is None)

    def close(self) -> None:
        self._background.shutdown(cancel_futures=True)

    def _initialise_as(self, member: str) -> KafkaError | None:
        identity = {"transactional.id": self._settings.transactional_id(member)}
        make = partial(Producer, self._settings.producer(transactional=True) | identity)
        return failure_of(partial(initialised, make, self._topic))
