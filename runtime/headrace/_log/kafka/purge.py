"""Deletes the records of repartition topics once they are processed."""

import time
from collections.abc import Sequence

from confluent_kafka import TopicPartition as KafkaPartition
from confluent_kafka.admin import AdminClient

from headrace._engine.commit import TopicPartition
from headrace._engine.task import Task
from headrace._topology.plan import Plan

_EVERY_S = 30


class Purger:
    def __init__(self, admin: AdminClient, plan: Plan) -> None:
        self._admin = admin
        self._user_topics = plan.sources.keys()
        self._purged: dict[TopicPartition, int] = {}
        self._due = time.monotonic() + _EVERY_S

    def purge(self, tasks: Sequence[Task]) -> None:
        """Call straight after a commit. A request that fails is covered by the next."""
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _EVERY_S
        committed = {
            (topic, task.partition): position.offset
            for task in tasks
            for topic, position in task.positions().items()
            if topic not in self._user_topics
        }
        if moved := [KafkaPartition(*at, n) for at, n in committed.items() if self._purged.get(at, 0) != n]:
            self._admin.delete_records(moved)
        self._purged = committed
