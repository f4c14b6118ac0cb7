"""Deletes the records of repartition topics once they are processed."""

import time
from collections.abc import Mapping

from confluent_kafka import TopicPartition as KafkaPartition
from confluent_kafka.admin import AdminClient

from headrace._engine.commit import TopicPartition
from headrace._topology.plan import Plan

_EVERY_S = 10


class Purger:
    def __init__(self, admin: AdminClient, plan: Plan) -> None:
        self._admin = admin
        self._user_topics = plan.sources.keys()
        self._purged: dict[TopicPartition, int] = {}
        self._due = time.monotonic() + _EVERY_S

    def purge(self, committed: Mapping[TopicPartition, int]) -> None:
        """A request that fails is covered by the next one for its partition."""
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _EVERY_S
        internal = {place: offset for place, offset in committed.items() if place[0] not in self._user_topics}
        if moved := [KafkaPartition(*at, n) for at, n in internal.items() if self._purged.get(at, 0) != n]:
            self._admin.delete_records(moved)
        self._purged = internal
