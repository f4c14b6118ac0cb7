"""Finds out where a thread's parked and restoring tasks stand, since their lag matters most of all."""

import contextlib
from collections.abc import Iterator

from confluent_kafka import KafkaException

from headrace._engine.commit import TopicPartition
from headrace._kafka.client.offsets import OffsetQuery, pause
from headrace._kafka.tasks.ledger.resume import last_position
from headrace._kafka.tasks.services import TaskServices
from headrace._kafka.tasks.task_set import TaskSet

_ASK_EVERY_S = 1


class StoppedInputs:
    def __init__(self, services: TaskServices, tasks: TaskSet) -> None:
        self.offsets: dict[TopicPartition, int] = {}
        """Of the next record that each will process."""
        self._services = services
        self._tasks = tasks
        self._work = self._watch()

    def poll(self) -> None:
        next(self._work)

    def _watch(self) -> Iterator[None]:
        while True:
            yield from pause(_ASK_EVERY_S)
            offsets: dict[TopicPartition, int] = {}
            if stopped := self._tasks.stopped():
                # A task meets the same fault, and reports it.
                with contextlib.suppress(KafkaException):
                    yield from self._ask(stopped, offsets)
            self.offsets = offsets

    def _ask(
        self, stopped: dict[str, list[TopicPartition]], offsets: dict[TopicPartition, int]
    ) -> Iterator[None]:
        services, places = self._services, [place for each in stopped.values() for place in each]
        questions = services.unsettled.ask(places), OffsetQuery.starts(services.admin, places)
        while not all(each.done() for each in questions):
            yield
        committed, firsts = questions[0].result(), questions[1].result()
        for task, inputs in stopped.items():
            # With no offset the ledger decides, and only a task that has got as far as failing has read it.
            for at in (at for at in inputs if at in committed or task in self._tasks.parking.failures):
                topic_id = services.topics.info[at[0]].id
                position, is_replaced = last_position(
                    services.ledger.copy, at, topic_id, committed.get(at), firsts[at]
                )
                offsets[at] = firsts[at] if is_replaced else max(position.offset, firsts[at])
