"""Deletes the records of repartition topics once they are processed."""

import time
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaException
from confluent_kafka import TopicPartition as KafkaPartition
from confluent_kafka.admin import AdminClient

from headrace._compile.plan.plan import Plan
from headrace._engine.commit import TopicPartition
from headrace._kafka.client.errors import KafkaRefusedError, error_of, raise_if_lasting

_EVERY_S = 10


class Purger:
    def __init__(self, admin: AdminClient, plan: Plan) -> None:
        self._admin = admin
        self._user_topics = plan.sources.keys()
        self._purged: dict[TopicPartition, int] = {}
        self._due = time.monotonic() + _EVERY_S
        self._requests: dict[KafkaPartition, Future[Any]] = {}
        self.refusal: KafkaRefusedError | None = None
        """Why the topics grow without end, if they do. The app can work on meanwhile."""

    def purge(self, committed: Mapping[TopicPartition, int]) -> None:
        """A request that fails is covered by the next one for its partition."""
        if self._requests and all(request.done() for request in self._requests.values()):
            self._hear_answers()
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _EVERY_S
        internal = {place: offset for place, offset in committed.items() if place[0] not in self._user_topics}
        if moved := [KafkaPartition(*at, n) for at, n in internal.items() if self._purged.get(at, 0) != n]:
            self._requests = self._admin.delete_records(moved)
        self._purged = internal

    def _hear_answers(self) -> None:
        requests, self._requests, self.refusal = self._requests, {}, None
        try:
            for place, request in requests.items():
                if isinstance(failure := request.exception(), KafkaException):
                    raise_if_lasting(error_of(failure), f"delete processed records from {place.topic}")
        except KafkaRefusedError as refusal:
            self.refusal, self._purged = refusal, {}
