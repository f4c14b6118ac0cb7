"""The life of a task on Kafka: opening, then restoring, then running, and closed from any of them."""

import logging
from collections.abc import Generator
from dataclasses import dataclass

from confluent_kafka import Consumer
from confluent_kafka import TopicPartition as KafkaPartition
from confluent_kafka.admin import AdminClient

from headrace._data.event_time import wall_clock
from headrace._data.records import Position
from headrace._engine.commit import TopicPartition
from headrace._engine.inputs import REUSED_BY, read_metadata
from headrace._engine.source_rows import row_decoder
from headrace._engine.task import Task, task_topics
from headrace._engine.witness import Witness
from headrace._log.kafka.clients import ClientSettings
from headrace._log.kafka.committed import CommittedOffsets
from headrace._log.kafka.errors import InputGapError
from headrace._log.kafka.global_tables import GlobalTables
from headrace._log.kafka.offsets import OffsetQuery, answer, pause, starting_offsets
from headrace._log.kafka.restore import Restoration, Restorer, ToRows, changelog_rows, plan_restorations
from headrace._log.kafka.topics import Topics
from headrace._processors.context import NO_NODES, Context
from headrace._state.directory import StateDirectory, close_stores
from headrace._state.store import Store
from headrace._topology.analysis import is_table_source, source_backed_stores
from headrace._topology.plan import Plan, SubTopology

# A decoded record that waits for its turn takes about this much memory.
_QUEUED_RECORD_BYTES = 2000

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


class OwnedTask:
    def __init__(self, services: TaskServices, sub_topology: SubTopology, partition: int) -> None:
        self.id = f"{sub_topology.index}_{partition}"
        self.partition = partition
        self.places = [(t, partition) for t in task_topics(sub_topology, services.topics.layout, partition)]
        self.running: Task | None = None
        self.records, self.busy_seconds = 0, 0.0
        self._services = services
        self._sub_topology = sub_topology
        self._stores: dict[str, Store] = {}
        self._restorations: list[Restoration] = []
        self._changelog_starts: dict[str, int] = {}
        self._paused: set[TopicPartition] = set()
        self._start_up = self._start()

    @property
    def restore_remaining(self) -> int:
        own = sum(restoration.remaining for restoration in self._restorations)
        return own + self._services.global_tables.remaining

    @property
    def has_committed_work(self) -> bool:
        return self.running is not None and self.running.has_committed_work

    @property
    def changelog_records(self) -> int:
        return sum(
            max(0, self._stores[name].disk.checkpoint.offsets.get(self.partition, 0) - start)
            for name, start in self._changelog_starts.items()
        )

    def advance(self) -> None:
        """Get as far towards running as is possible without waiting."""
        next(self._start_up, None)

    def limit_fetching(self, tasks: int, resting: set[TopicPartition]) -> None:
        """Stop fetching an input that has had its turn, or has to wait for the task's others."""
        assert self.running is not None
        most = max(2, self._services.settings.queue_bytes // 4 // _QUEUED_RECORD_BYTES // tasks)
        for place in self.places:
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
        for restoration in self._restorations:
            self._services.restorer.remove(restoration)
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
        plan, admin = services.plan, services.admin
        yield from self._open_stores()
        # Offsets first: once they are stable, the changelogs' ends cover all the state that goes with them.
        found = yield from answer(services.committed.ask, self.places)
        committed = {topic: position for (topic, _), position in found.items()}
        starts = yield from answer(OffsetQuery.starts, admin, self.places)
        committed = (yield from self._first_positions(committed)) | committed
        positions = {place[0]: _resume_at(place, committed, starts[place]) for place in self.places}
        yield from self._restore(positions, starts)
        while not services.global_tables.loaded:
            yield

        global_stores = services.global_tables.stores
        context = Context(plan, self._sub_topology, self.partition, self._stores, global_stores, wall_clock())
        self.running = Task(self._sub_topology, services.topics.layout, context, positions, services.witness)
        assignment = [KafkaPartition(topic, self.partition, at.offset) for topic, at in positions.items()]
        services.consumer.incremental_assign(assignment)
        log.info("Task %s is running", self.id)

    def _first_positions(self, committed: dict[str, Position]) -> Generator[None, None, dict[str, Position]]:
        """Where startFrom puts the streams that have no offset yet."""
        plan, admin, start = (
            self._services.plan,
            self._services.admin,
            self._services.settings.app.spec.start_from,
        )
        streams = {topic for topic, node in plan.sources.items() if not is_table_source(plan, node)}
        places = [place for place in self.places if place[0] in streams - committed.keys()]
        offsets = yield from starting_offsets(admin, places, start)
        return {place[0]: Position(offset) for place, offset in offsets.items()}

    def _restore(self, positions: dict[str, Position], starts: dict[TopicPartition, int]) -> Generator[None]:
        plan, admin, topics = self._services.plan, self._services.admin, self._services.topics
        # A store whose source was its changelog at the last commit is restored from there in any case.
        reused = {*topics.layout.reused}.union(
            *(read_metadata(at).get(REUSED_BY, ()) for at in positions.values())
        )
        sources = {name: node for name, node in source_backed_stores(plan).items() if name in reused}
        changelogs = {
            name: (plan.changelog_topic(name), self.partition) for name in self._stores.keys() - sources
        }
        starts = starts | (yield from answer(OffsetQuery.starts, admin, changelogs.values()))
        ends = yield from answer(OffsetQuery.ends, admin, changelogs.values())

        to_rows: ToRows
        for name, store in self._stores.items():
            if name in changelogs:
                place, to_rows = changelogs[name], changelog_rows
            else:
                place = (sources[name].topics[0], self.partition)
                ends[place] = positions[place[0]].offset
                to_rows = row_decoder(sources[name], Context(plan, NO_NODES, 0, {}, {}, wall_clock()))
            self._changelog_starts[name] = starts[place]
            span = {place: (starts[place], ends[place])}
            self._restorations += plan_restorations(store, topics.origin(place[0]), span, to_rows)
            self._services.restorer.add(self._restorations[-1])
        while any(restoration.remaining for restoration in self._restorations):
            yield
        for name in self._stores.keys() & sources.keys() - topics.layout.reused.keys():
            self._stores[name].move_to_changelog(topics.origin(plan.changelog_topic(name)))

    def _open_stores(self) -> Generator[None]:
        while True:
            try:
                self._stores = self._services.state.open(self._sub_topology.stores, self.partition)
                return
            except BlockingIOError:
                # Another thread of this instance has not yet noticed that it lost the task.
                yield from pause()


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
