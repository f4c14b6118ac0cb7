"""The life of a task on Kafka.

    OPENING ──> FOLLOWING    A copy reads what the owner commits, and becomes the task with its stores open.
       │            │
       └──────> RESTORING ──> RUNNING

Any state leads to CLOSED. A task that fails is closed too, and a new one is made after its backoff.
"""

import contextlib
import logging
import time
from collections.abc import Generator
from enum import Enum, auto

from confluent_kafka import KafkaException
from confluent_kafka import TopicPartition as KafkaPartition

from headrace._compile.plan.layout import task_part
from headrace._compile.plan.plan import Plan, SubTopology
from headrace._engine.commit import TopicPartition, Writer
from headrace._engine.metadata import is_of_format_1, read_metadata
from headrace._engine.task import Task
from headrace._kafka.client.offsets import OffsetQuery, answer, pause
from headrace._kafka.resizing import opening
from headrace._kafka.resizing.gate import Gate
from headrace._kafka.tasks.ledger.resume import identity_notes, is_beyond_doubt, resume_at
from headrace._kafka.tasks.ledger.store_following import StoreFollowing
from headrace._kafka.tasks.ledger.store_recovery import StoreRecovery
from headrace._kafka.tasks.services import TaskServices
from headrace._kafka.topics.placement_notes import placement_notes
from headrace._serdes.records import Position
from headrace._serdes.values.event_time import wall_clock
from headrace._state.directory import close_stores
from headrace._state.store import Store
from headrace._verbs.kit.context import Context

# A decoded record that waits for its turn takes about this much memory, and a multiple of its own size.
_QUEUED_RECORD_BYTES, _QUEUED_EXPANSION = 2000, 3
_LOOK_AGAIN_S = 2

log = logging.getLogger(__name__)


class TaskState(Enum):
    OPENING = auto()
    FOLLOWING = auto()
    RESTORING = auto()
    RUNNING = auto()
    CLOSED = auto()


def task_id(sub_topology: SubTopology, partition: int) -> str:
    return f"{sub_topology.index}_{partition}"


class OwnedTask:
    def __init__(
        self, services: TaskServices, sub_topology: SubTopology, partition: int, is_copy: bool
    ) -> None:
        self.id = task_id(sub_topology, partition)
        self.partition = partition
        self.state = TaskState.OPENING
        self.is_copy = is_copy
        self._sub_topology = task_part(services.plan, services.topics.layout, sub_topology, partition)
        self.places = [(topic, partition) for topic in self._sub_topology.inputs]
        self.stores: dict[str, Store] = {}
        self.running: Task | None = None
        self.running_since = 0.0
        self.has_sent = False
        """Whether the open transaction has records of it, and so must be aborted if it fails."""
        self.generation: bytes | None = None
        """The group's metadata that commits must carry until its own first one."""
        self.records, self.busy_seconds = 0, 0.0
        self.counted_records = 0
        """Those of them that are in the thread's totals."""
        self.record_bytes = dict.fromkeys(self.places, 0)
        """The mean size of each input's last batch."""
        self.gates = {place: Gate() for place in self.places}
        self._services = services
        self._recovery: StoreRecovery | None = None
        self._paused: set[TopicPartition] = set()
        self._may_pause: set[TopicPartition] = set()
        """librdkafka resumes after the last record that it delivered since a seek. With none, it may skip."""
        self._work = self._follow() if is_copy else self._start()

    @property
    def restore_remaining(self) -> int:
        own = self._recovery.remaining if self._recovery else 0
        return own + self._services.global_tables.remaining

    @property
    def following(self) -> StoreFollowing | None:
        return self._recovery if isinstance(self._recovery, StoreFollowing) else None

    @property
    def has_committed_work(self) -> bool:
        return self.running is not None and self.running.has_committed_work

    @property
    def outside_seconds(self) -> float:
        """Its steps wait side by side, so the one that waits longest counts."""
        return max(self.running.context.outside_seconds.values(), default=0) if self.running else 0

    @property
    def load_seconds(self) -> float:
        return max(self.busy_seconds, self.outside_seconds)

    @property
    def changelog_records(self) -> int:
        return self._recovery.changelog_records if self._recovery else 0

    def advance(self) -> None:
        """Get as far as is possible without waiting."""
        next(self._work, None)

    def promote(self) -> None:
        self._stop_work()
        self.is_copy, self._work = False, self._start()

    def send(self, writer: Writer) -> None:
        assert self.running is not None
        if output := self.running.take_output():
            self.has_sent = True
            writer.send(output)

    def note_placement(self, plan: Plan) -> None:
        for topic, source in self.running.inputs.items() if self.running else ():
            source.notes |= placement_notes(plan, self._sub_topology.inputs[topic], topic)

    def note_delivery(self, place: TopicPartition, record_bytes: int) -> None:
        self.record_bytes[place] = record_bytes
        self._may_pause.add(place)

    def limit_fetching(self, tasks: int, resting: set[TopicPartition]) -> None:
        """Stop fetching an input that has had its turn, or has to wait for the task's others."""
        assert self.running is not None
        room = self._services.settings.queue_bytes // 4 // tasks
        for place, size in self.record_bytes.items():
            most = max(2, room // (_QUEUED_RECORD_BYTES + _QUEUED_EXPANSION * size))
            queued = self.running.surplus(place[0])
            if place not in self._paused:
                if place in self._may_pause and (place in resting or queued > most):
                    self._paused.add(place)
                    self._services.consumer.pause([KafkaPartition(*place)])
            elif place not in resting and queued < most // 2:
                self._paused.remove(place)
                self._services.consumer.resume([KafkaPartition(*place)])
                reaches_outside = self.running.lookahead is not None or self.running.outlet is not None
                if reaches_outside or self._services.watch.after is not None:
                    self._fetch_at_once(place)

    def _fetch_at_once(self, place: TopicPartition) -> None:
        """With all else paused, librdkafka notices a resume only after up to a second, but a seek at once."""
        consumer = self._services.consumer
        self._may_pause.remove(place)
        # If the partition cannot seek just now, the fetch is merely late.
        with contextlib.suppress(KafkaException):
            if (position := consumer.position([KafkaPartition(*place)])[0]).offset >= 0:
                consumer.seek(position)

    def close(self) -> None:
        self._stop_work()
        running, self.running, self.state = self.running, None, TaskState.CLOSED
        try:
            if running is not None:
                # A pause would outlive the assignment.
                self._services.consumer.resume([KafkaPartition(*place) for place in self._paused])
                self._services.consumer.incremental_unassign([KafkaPartition(*at) for at in self.places])
                running.close()
        finally:
            close_stores(self.stores)
            self.stores = {}

    def _stop_work(self) -> None:
        self._work.close()
        if self._recovery is not None:
            self._recovery.close()
            self._recovery = None

    def _follow(self) -> Generator[None]:
        yield from self._open_stores()
        self.state = TaskState.FOLLOWING
        while True:
            self._recovery = following = StoreFollowing(self._services, self.stores, self.partition)
            # In this order, or input that the owner purges meanwhile would look like a gap.
            firsts = yield from answer(OffsetQuery.starts, self._services.admin, self.places)
            committed = yield from answer(self._services.committed.ask, self.places)
            yield from following.follow(*(yield from self._find_positions(following, committed, firsts)))
            yield from pause(_LOOK_AGAIN_S)
            following.close()

    def _start(self) -> Generator[None]:
        services = self._services
        plan, topics = services.plan, services.topics
        yield from self._open_stores()
        self.state = TaskState.RESTORING
        # Offsets first: once they are stable, the changelogs' ends cover all the state that goes with them.
        committed = yield from self._read_offsets()
        self._recovery = recovery = StoreRecovery(services, self.stores, self.partition)
        firsts = yield from answer(OffsetQuery.starts, services.admin, self.places)
        positions, in_doubt = yield from self._find_positions(recovery, committed, firsts)
        yield from opening.await_turn(services, positions, self.partition)
        yield from recovery.recover(positions, in_doubt)
        while not services.global_tables.loaded:
            yield

        positions = opening.inherit(services, self.stores, positions, self.partition)
        global_stores = services.global_tables.stores
        context = Context(plan, self._sub_topology, self.partition, self.stores, global_stores, wall_clock())
        context.topic_rules, context.topic_ids, context.outside = topics.rules, topics.ids, services.outside
        context.open_output = services.chosen_topics.open
        self.running = Task(self._sub_topology, topics.layout, context, positions, services.witness)
        for topic, source in self.running.inputs.items():
            source.notes |= identity_notes(topics, topic)
            # An offset that someone has set no longer says which dead letters have been replayed.
            if in_doubt and (progress := services.ledger.copy.progress((topic, self.partition))):
                self.running.replays.start_at(topic, Position(progress.offset, progress.metadata))
        services.fetcher.fetch_from({(topic, self.partition): at.offset for topic, at in positions.items()})
        self.state, self.running_since = TaskState.RUNNING, time.monotonic()
        log.info("Task %s is running", self.id)

    def _read_offsets(self) -> Generator[None, None, dict[TopicPartition, Position]]:
        """A thread of version 1 goes by the group, and stops only at offsets of a later format.

        So until the task has committed those, no such thread may have been a member since they were read.
        """
        services = self._services
        while True:
            generation = services.clear_generation()
            committed = yield from answer(services.committed.ask, self.places)
            notes = [each for each in map(read_metadata, committed.values()) if each]
            if not (all(map(is_of_format_1, notes)) if notes else services.ran_as_version_1):
                return committed
            if generation is not None:
                self.generation = generation
                return committed
            yield from pause()

    def _find_positions(
        self,
        recovery: StoreRecovery,
        committed: dict[TopicPartition, Position],
        firsts: dict[TopicPartition, int],
    ) -> Generator[None, None, tuple[dict[str, Position], bool]]:
        """Where the last commit was in each input, and whether the ledger had to be read to know."""
        services = self._services
        topics, ledger = services.topics, services.ledger
        in_doubt = yield from recovery.look()
        in_doubt |= not all(is_beyond_doubt(topics, at[0], committed.get(at)) for at in self.places)
        if in_doubt:
            yield from ledger.copy.catch_up()
            yield from ledger.guard.confirm([topic for topic, _ in self.places])
        positions = {
            at[0]: resume_at(topics, ledger.copy, at, committed.get(at), firsts[at]) for at in self.places
        }
        return positions, in_doubt

    def _open_stores(self) -> Generator[None]:
        if self.state is TaskState.OPENING:
            self.stores = yield from self._services.open_stores(self._sub_topology.stores, self.partition)
