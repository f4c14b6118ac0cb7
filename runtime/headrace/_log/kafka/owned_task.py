"""The life of a task on Kafka: opening, then restoring, then running, and closed from any of them."""

import logging
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Protocol, TypeVar

from confluent_kafka import Consumer, KafkaException
from confluent_kafka import TopicPartition as KafkaPartition
from confluent_kafka.admin import AdminClient

from headrace._data.records import Position
from headrace._engine.commit import TopicPartition
from headrace._engine.task import Task, task_topics
from headrace._log.kafka.errors import InputGapError, error_of, raise_if_lasting
from headrace._log.kafka.offsets import CommittedQuery, OffsetQuery
from headrace._log.kafka.restore import Restoration, Restorer, plan_restoration
from headrace._log.kafka.topics import Topics
from headrace._state.directory import StateDirectory, close_stores
from headrace._state.store import Store
from headrace._topology.plan import Plan, SubTopology

T_co = TypeVar("T_co", covariant=True)
_RETRY_S = 0.1
_MAX_QUEUED = 20_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskServices:
    plan: Plan
    topics: Topics
    state: StateDirectory
    admin: AdminClient
    consumer: Consumer
    restorer: Restorer


class _Query(Protocol[T_co]):
    def done(self) -> bool: ...
    def result(self) -> T_co: ...


class OwnedTask:
    def __init__(self, services: TaskServices, sub_topology: SubTopology, partition: int) -> None:
        self.id = f"{sub_topology.index}_{partition}"
        self.partition = partition
        self.places = [(t, partition) for t in task_topics(sub_topology, services.topics.layout, partition)]
        self.running: Task | None = None
        self._services = services
        self._sub_topology = sub_topology
        self._stores: dict[str, Store] = {}
        self._restorations: list[Restoration] = []
        self._paused: set[TopicPartition] = set()
        self._start_up = self._start()

    @property
    def restore_remaining(self) -> int:
        return sum(restoration.remaining for restoration in self._restorations)

    def advance(self) -> None:
        """Get as far towards running as is possible without waiting."""
        next(self._start_up, None)

    def limit_queues(self) -> None:
        """Stop fetching an input that has to wait for the task's others."""
        assert self.running is not None
        for place in self.places:
            queued = len(self.running.inputs[place[0]].queue)
            if queued > _MAX_QUEUED and place not in self._paused:
                self._paused.add(place)
                self._services.consumer.pause([KafkaPartition(*place)])
            elif queued < _MAX_QUEUED // 2 and place in self._paused:
                self._paused.remove(place)
                self._services.consumer.resume([KafkaPartition(*place)])

    def close(self) -> None:
        self._start_up.close()
        for restoration in self._restorations:
            self._services.restorer.remove(restoration)
        close_stores(self._stores)
        if self.running is not None:
            self.running = None
            # A pause would outlive the assignment.
            self._services.consumer.resume([KafkaPartition(*place) for place in self._paused])
            self._services.consumer.incremental_unassign([KafkaPartition(*place) for place in self.places])

    def _start(self) -> Generator[None]:
        plan, admin = self._services.plan, self._services.admin
        yield from self._open_stores()
        # Offsets first: once they are stable, the changelogs' ends cover all the state that goes with them.
        committed = yield from _answer(
            lambda: CommittedQuery(admin, plan.settings.application_id, self.places)
        )
        changelogs = {(plan.changelog_topic(name), self.partition): s for name, s in self._stores.items()}
        starts = yield from _answer(lambda: OffsetQuery.starts(admin, [*self.places, *changelogs]))
        ends = yield from _answer(lambda: OffsetQuery.ends(admin, changelogs, stable=False))
        positions = {place[0]: _resume_at(place, committed, starts[place]) for place in self.places}

        for place, store in changelogs.items():
            topic_id = self._services.topics.info[place[0]].id
            self._restorations.append(plan_restoration(store, place, topic_id, starts[place], ends[place]))
            self._services.restorer.add(self._restorations[-1])
        while self.restore_remaining:
            yield

        layout = self._services.topics.layout
        self.running = Task(plan, layout, self._sub_topology, self.partition, self._stores, positions)
        assignment = [KafkaPartition(topic, self.partition, at.offset) for topic, at in positions.items()]
        self._services.consumer.incremental_assign(assignment)
        log.info("Task %s is running", self.id)

    def _open_stores(self) -> Generator[None]:
        while True:
            try:
                self._stores = self._services.state.open(self._sub_topology.stores, self.partition)
                return
            except BlockingIOError:
                # Another thread of this instance has not yet noticed that it lost the task.
                yield from _pause()


def _resume_at(place: TopicPartition, committed: dict[str, Position], start: int) -> Position:
    topic, partition = place
    position = committed.get(topic, Position(start))
    if position.offset < start:
        raise InputGapError(
            f"offsets {position.offset} to {start - 1} of topic {topic}, partition {partition} were deleted "
            f"before they were processed; to go on without them, stop the app and set its "
            f"group's offset to {start}"
        )
    return position


def _answer(ask: Callable[[], _Query[T_co]]) -> Generator[None, None, T_co]:
    while True:
        query = ask()
        while not query.done():
            yield
        try:
            return query.result()
        except KafkaException as exception:
            raise_if_lasting(error_of(exception), "give a task's offsets")
        yield from _pause()


def _pause() -> Generator[None]:
    until = time.monotonic() + _RETRY_S
    while time.monotonic() < until:
        yield
