"""The main loop of one thread: fetch, process, send, and commit when it is due."""

import logging
import time
from collections import Counter, defaultdict
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from headrace._data.event_time import wall_clock
from headrace._engine.commit import TopicPartition, cache_is_full, commit, trim_caches
from headrace._engine.task import Task
from headrace._log.kafka.clients import ClientSettings
from headrace._log.kafka.errors import InputGapError, error_of, raise_if_lasting
from headrace._log.kafka.global_tables import GlobalTables
from headrace._log.kafka.membership import Membership
from headrace._log.kafka.monitor import Monitor
from headrace._log.kafka.owned_task import OwnedTask, TaskServices
from headrace._log.kafka.purge import Purger
from headrace._log.kafka.restore import Restorer
from headrace._log.kafka.topics import Topics
from headrace._log.kafka.writer import KafkaWriter
from headrace._state.directory import StateDirectory
from headrace._state.store import Store
from headrace._topology.plan import Plan

# consume() waits all of its timeout unless the batch fills, so this is the floor of latency.
_POLL_S = 0.02
# Batches shrink until one takes about this long, so that slow steps do not delay commits and rebalances.
_BATCH_S = 0.1
_MAX_BATCH = 5000

log = logging.getLogger(__name__)


class StreamThread:
    def __init__(
        self, plan: Plan, topics: Topics, settings: ClientSettings, state: StateDirectory, admin: AdminClient
    ) -> None:
        self._settings = settings
        self._consumer = Consumer(settings.group_member())
        global_tables = GlobalTables(plan, topics, settings, state, admin)
        self._services = TaskServices(
            plan, topics, state, admin, self._consumer, Restorer(settings), global_tables
        )
        self._purger = Purger(admin, plan)
        self._writer: KafkaWriter | None = None
        self._deferred: BaseException | None = None
        self._batch = 10
        self._backlog = False
        self._commit_at = 0.0
        self.tasks: dict[int, list[OwnedTask]] = {}
        """By slot."""
        self.totals: Counter[tuple[str, str]] = Counter()
        self.seconds: dict[str, float] = defaultdict(float)
        self.monitor = Monitor(admin, topics, plan.settings.application_id)
        self.membership = Membership(self._consumer, plan.slots_topic, self._release)

    @property
    def owned(self) -> list[OwnedTask]:
        return [task for tasks in self.tasks.values() for task in tasks]

    @property
    def active(self) -> bool:
        """Whether it is in the group, and has opened a task for all that it was given."""
        return self.membership.joined and self.tasks.keys() == self.membership.slots

    def step(self) -> None:
        try:
            self._step()
        except KafkaException as exception:
            self._roll_back()
            raise_if_lasting(error_of(exception), "take the app's records")
            self.totals["aborts", ""] += 1
            log.warning("Going back to the last commit: %s", error_of(exception).str())

    def stop(self, leave: bool) -> None:
        """Commit. Unless told to leave, keep the place in the group for a restart."""
        try:
            self._commit()
        except KafkaException as exception:
            log.warning("The last commit failed, and its work will be redone: %s", error_of(exception).str())
        self._roll_back()
        if leave:
            self.membership.leave()

    def close(self) -> None:
        self._roll_back()
        self._services.restorer.close()
        self._services.global_tables.close()
        self._consumer.close()

    def _step(self) -> None:
        restorer = self._services.restorer
        messages = self._consumer.consume(self._batch, 0 if self._backlog or restorer.busy else _POLL_S)
        if self._deferred is not None:
            deferred, self._deferred = self._deferred, None
            raise deferred
        started = time.monotonic()
        self.totals["restored", ""] += self._services.global_tables.step()
        self._route(messages)
        self._process(len(messages))
        if messages or self._backlog:
            self.seconds["process"] += time.monotonic() - started
        # Only after routing, or records fetched before a revocation could reach the slot's next tasks.
        self._open_tasks()
        if restorer.busy:
            self.totals["restored", ""] += restorer.step(0 if messages else _POLL_S)
        if started >= self._commit_at or cache_is_full(self._stores(), self._services.state.cache_limit):
            self._commit()
        self.monitor.poll(
            (place for task in self.owned for place in task.places), watches_group=0 in self.tasks
        )

    def _running(self) -> list[Task]:
        return [task.running for task in self.owned if task.running is not None]

    def _stores(self) -> list[Store]:
        own = [store for task in self._running() for store in task.stores.values()]
        return [*own, *self._services.global_tables.stores.values()]

    def _route(self, messages: list[Any]) -> None:
        readers = {(topic, task.partition): task for task in self._running() for topic in task.inputs}
        batches: dict[TopicPartition, list[Any]] = defaultdict(list)
        ends: dict[TopicPartition, int] = {}
        for message in messages:
            if (error := message.error()) is None:
                batches[message.topic(), message.partition()].append(message)
            elif error.code() == KafkaError._PARTITION_EOF:
                ends[message.topic(), message.partition()] = message.offset()
            else:
                _check_consumer_error(error, message)
        for place in batches.keys() & readers.keys():
            readers[place].add(place[0], batches[place], wall_clock())
            self.totals["records_in", place[0]] += len(batches[place])
        for place in ends.keys() & readers.keys():
            if place not in batches or ends[place] > batches[place][-1].offset():
                readers[place].inputs[place[0]].reach_end(ends[place])

    def _process(self, fetched: int) -> None:
        started, now = time.monotonic(), wall_clock()
        self._backlog = False
        for owned in self.owned:
            if (task := owned.running) is not None and self._writer is not None:
                self._backlog |= task.process(now, self._batch) == self._batch
                for topic, source in task.inputs.items():
                    source.confirmed_empty = self.monitor.is_empty_from(
                        (topic, task.partition), source.offset or 0
                    )
                task.tick(now)
                self._writer.send(task.take_output())
                owned.limit_queues()
        elapsed = time.monotonic() - started
        if elapsed > 2 * _BATCH_S:
            self._batch = max(1, int(self._batch * _BATCH_S / elapsed))
        elif elapsed < _BATCH_S / 2 and fetched == self._batch:
            self._batch = min(_MAX_BATCH, self._batch * 2)

    def _open_tasks(self) -> None:
        services = self._services
        if self._writer is None:
            # Taking over fences whoever has our id. A zombie must not do that to its successor.
            if not self.membership.joined or not self.membership.confirmed():
                return
            writer = KafkaWriter(self._settings, self._consumer, services.topics, self.totals)
            self._writer = writer
            writer.take_over()
        widths = list(zip(services.plan.sub_topologies, services.topics.layout.widths, strict=True))
        for slot in self.membership.slots - self.tasks.keys():
            self.tasks[slot] = [OwnedTask(services, part, slot) for part, width in widths if slot < width]
        for task in self.owned:
            task.advance()

    def _commit(self) -> None:
        started = time.monotonic()
        self._commit_at = started + self._settings.commit_interval_ms / 1000
        if self._writer is None or not (tasks := self._running()):
            return
        commit(tasks, self._writer)
        trim_caches(self._stores(), self._services.state.cache_limit)
        self._purger.purge(tasks)
        self._collect_counts()
        self.seconds["commit"] += time.monotonic() - started

    def _collect_counts(self) -> None:
        for task in self._running():
            self.totals.update(task.context.counts)
            task.context.counts.clear()

    def _release(self, slots: set[int], still_owner: bool) -> None:
        # An exception must not leave a rebalance callback, so it waits until consume() has returned.
        try:
            if not still_owner:
                raise KafkaException(KafkaError(KafkaError._ASSIGNMENT_LOST, "the group gave our tasks away"))
            self._commit()
            self._close_tasks(slots)
        except BaseException as error:
            self._deferred = error
            self._roll_back()

    def _roll_back(self) -> None:
        """Drop the transaction and every task. The committed offsets decide where they start again."""
        if self._writer is not None:
            self._writer.discard()
            self._writer = None
        self._collect_counts()
        self._close_tasks(set(self.tasks))

    def _close_tasks(self, slots: set[int]) -> None:
        for slot in slots:
            for task in self.tasks.pop(slot, ()):
                task.close()


def _check_consumer_error(error: KafkaError, message: Any) -> None:
    if error.code() == KafkaError._AUTO_OFFSET_RESET:
        raise InputGapError(
            f"topic {message.topic()}, partition {message.partition()} no longer has the offset that "
            f"the app reached: {error.str()}"
        )
    raise_if_lasting(error, "let the app read")
    if error.code() == KafkaError._FATAL:
        raise RuntimeError(f"the consumer failed: {error.str()}")
    log.warning("Kafka: %s", error.str())
