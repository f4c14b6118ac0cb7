"""The life of a task on Kafka: opening, then restoring, then running, and closed from any of them."""

import logging
from collections.abc import Generator
from dataclasses import dataclass
from functools import cached_property

from confluent_kafka import Consumer
from confluent_kafka import TopicPartition as KafkaPartition
from confluent_kafka.admin import AdminClient

from headrace._compile.plan.layout import task_part
from headrace._compile.plan.plan import Plan, SubTopology
from headrace._engine.commit import TopicPartition
from headrace._engine.task import Task
from headrace._engine.witness import Witness
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.committed import CommittedOffsets
from headrace._kafka.client.offsets import OffsetQuery, answer, pause
from headrace._kafka.tasks.global_tables import GlobalTables
from headrace._kafka.tasks.ledger.log import Ledger
from headrace._kafka.tasks.ledger.resume import identity_notes, is_beyond_doubt, resume_at
from headrace._kafka.tasks.ledger.store_moves import StoreMoves
from headrace._kafka.tasks.ledger.store_recovery import StoreRecovery
from headrace._kafka.tasks.restore import Restorer
from headrace._kafka.topics.placement_notes import placement_notes
from headrace._kafka.topics.topics import Topics
from headrace._serdes.records import Position
from headrace._serdes.values.event_time import wall_clock
from headrace._state.directory import StateDirectory, close_stores
from headrace._state.store import Store
from headrace._verbs.context import Context

# A decoded record that waits for its turn takes about this much memory, and a multiple of its own size.
_QUEUED_RECORD_BYTES, _QUEUED_EXPANSION = 2000, 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskServices:
    plan: Plan
    topics: Topics
    settings: ClientSettings
    state: StateDirectory
    admin: AdminClient
    consumer: Consumer
    committed: CommittedOffsets
    restorer: Restorer
    global_tables: GlobalTables
    witness: Witness | None

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.admin, self.topics, self.settings)

    @cached_property
    def moves(self) -> StoreMoves:
        return StoreMoves(self.ledger, self.settings.queue_bytes // 8)


class OwnedTask:
    def __init__(self, services: TaskServices, sub_topology: SubTopology, partition: int) -> None:
        self.id = f"{sub_topology.index}_{partition}"
        self.partition = partition
        self._sub_topology = task_part(services.plan, services.topics.layout, sub_topology, partition)
        self.places = [(topic, partition) for topic in self._sub_topology.inputs]
        self.running: Task | None = None
        self.records, self.busy_seconds = 0, 0.0
        self.record_bytes = dict.fromkeys(self.places, 0)
        """The mean size of each input's last batch."""
        self._services = services
        self._stores: dict[str, Store] = {}
        self._recovery: StoreRecovery | None = None
        self._paused: set[TopicPartition] = set()
        self._start_up = self._start()

    @property
    def restore_remaining(self) -> int:
        own = self._recovery.remaining if self._recovery else 0
        return own + self._services.global_tables.remaining

    @property
    def has_committed_work(self) -> bool:
        return self.running is not None and self.running.has_committed_work

    @property
    def changelog_records(self) -> int:
        return self._recovery.changelog_records if self._recovery else 0

    def advance(self) -> None:
        """Get as far towards running as is possible without waiting."""
        next(self._start_up, None)

    def note_placement(self, plan: Plan) -> None:
        for topic, source in self.running.inputs.items() if self.running else ():
            source.notes |= placement_notes(plan, self._sub_topology.inputs[topic], topic)

    def limit_fetching(self, tasks: int, resting: set[TopicPartition]) -> None:
        """Stop fetching an input that has had its turn, or has to wait for the task's others."""
        assert self.running is not None
        room = self._services.settings.queue_bytes // 4 // tasks
        for place, size in self.record_bytes.items():
            most = max(2, room // (_QUEUED_RECORD_BYTES + _QUEUED_EXPANSION * size))
            queued = self.running.surplus(place[0])
            if place not in self._paused:
                if place in resting or queued > most:
                    self._paused.add(place)
                    self._services.consumer.pause([KafkaPartition(*place)])
            elif place not in resting and queued < most // 2:
                self._paused.remove(place)
                self._services.consumer.resume([KafkaPartition(*place)])

    def close(self) -> None:
        self._start_up.close()
        if self._recovery is not None:
            self._recovery.close()
        if self.running is not None:
            self.running.close()
        close_stores(self._stores)
        if self.running is not None:
            self.running = None
            # A pause would outlive the assignment.
            self._services.consumer.resume([KafkaPartition(*place) for place in self._paused])
            self._services.consumer.incremental_unassign([KafkaPartition(*place) for place in self.places])

    def _start(self) -> Generator[None]:
        services = self._services
        plan, topics = services.plan, services.topics
        yield from self._open_stores()
        positions = yield from self._recover()
        while not services.global_tables.loaded:
            yield

        global_stores = services.global_tables.stores
        context = Context(plan, self._sub_topology, self.partition, self._stores, global_stores, wall_clock())
        context.topic_rules = topics.rules
        self.running = Task(self._sub_topology, topics.layout, context, positions, services.witness)
        for topic, source in self.running.inputs.items():
            source.notes |= identity_notes(topics, topic)
        assignment = [KafkaPartition(topic, self.partition, at.offset) for topic, at in positions.items()]
        services.consumer.incremental_assign(assignment)
        log.info("Task %s is running", self.id)

    def _recover(self) -> Generator[None, None, dict[str, Position]]:
        """Bring the stores to the last commit, and return where that was in each input."""
        services = self._services
        topics, ledger = services.topics, services.ledger
        # Offsets first: once they are stable, the changelogs' ends cover all the state that goes with them.
        committed = yield from answer(services.committed.ask, self.places)
        firsts = yield from answer(OffsetQuery.starts, services.admin, self.places)
        self._recovery = StoreRecovery(services, self._stores, self.partition)
        in_doubt = yield from self._recovery.look()
        in_doubt |= not all(is_beyond_doubt(topics, at[0], committed.get(at)) for at in self.places)
        if in_doubt:
            yield from ledger.copy.catch_up()
            yield from ledger.guard.confirm([topic for topic, _ in self.places])
        positions = {
            at[0]: resume_at(topics, ledger.copy, at, committed.get(at), firsts[at]) for at in self.places
        }
        yield from self._recovery.recover(positions, in_doubt)
        return positions

    def _open_stores(self) -> Generator[None]:
        while True:
            try:
                self._stores = self._services.state.open(self._sub_topology.stores, self.partition)
                return
            except BlockingIOError:
                # Another thread of this instance has not yet noticed that it lost the task.
                yield from pause()
