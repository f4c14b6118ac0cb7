"""The tasks that a thread holds: opens and closes them, and gives them their records."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from headrace._compile.graph.key_groups import KeyGroup
from headrace._engine.commit import TopicPartition, Writer
from headrace._engine.homes import HomeCheck, Settle
from headrace._engine.order.spill import Room
from headrace._engine.task import Task
from headrace._kafka.client.batches import Batches
from headrace._kafka.client.errors import check_consumer_error
from headrace._kafka.tasks.owned_task import OwnedTask, TaskServices
from headrace._kafka.tasks.pace import LONGEST_PASS_S, in_slices, keep_in_bounds
from headrace._kafka.tasks.surveys import Surveys
from headrace._kafka.tasks.turns import Turns
from headrace._kafka.topics.monitor import Monitor
from headrace._serdes.values.event_time import wall_clock
from headrace._state.store import Store

# Opening many stores takes seconds, and running tasks should not wait for all of them.
_OPENING_S = 0.1
_QUIET_AFTER_S = 5


class TaskSet:
    def __init__(
        self, services: TaskServices, monitor: Monitor, totals: Counter[tuple[str, str]], settle: Settle
    ) -> None:
        self._services = services
        self._monitor = monitor
        self._totals = totals
        self._turns = Turns(self._starving)
        self._surveys = Surveys(services.plan, services.topics.layout, services.settings, services.admin)
        self._opening: list[OwnedTask] = []
        self._readers: dict[TopicPartition, OwnedTask] = {}
        # Only these get a turn, so that a task with nothing to do costs nothing.
        self._awake: dict[OwnedTask, None] = {}
        self._awaiting: set[OwnedTask] = set()
        self._stirred_at = 0.0
        self.turns_taken = 0
        """While it stays the same, no running task has changed."""
        self.record_bytes = 1
        """The mean size of the records that were last fetched."""
        self.most_done = 0
        """The most records, or pieces of work, that a task took in the last pass."""
        self._homes = HomeCheck(services.plan, services.topics.layout.partitions, self._follow)
        self._settle = settle
        self._placed = services.plan
        """With the partitioners that have been chosen since the thread began."""
        self._by_slot: dict[int, list[OwnedTask]] = {}

    def __iter__(self) -> Iterator[OwnedTask]:
        return (task for tasks in self._by_slot.values() for task in tasks)

    @property
    def slots(self) -> set[int]:
        return set(self._by_slot)

    @property
    def is_quiet(self) -> bool:
        """Whether it has had no record, no work and no change of tasks for a while."""
        return not self._opening and time.monotonic() - self._stirred_at > _QUIET_AFTER_S

    @property
    def is_asleep(self) -> bool:
        """Whether it is quiet, and no task has a timer or waits for a survey."""
        return self.is_quiet and not (self._awake or self._awaiting)

    @property
    def is_opening(self) -> bool:
        return bool(self._opening)

    def find(self, sub_topology: int, partition: int) -> OwnedTask | None:
        tasks = self._by_slot.get(partition, ())
        return next((task for task in tasks if task.id == f"{sub_topology}_{partition}"), None)

    def running(self) -> list[Task]:
        return [task.running for task in self if task.running is not None]

    def stores(self) -> list[Store]:
        own = [store for task in self.running() for store in task.stores.values()]
        return [*own, *self._services.global_tables.stores.values()]

    def open(self, slots: set[int]) -> None:
        """Start the tasks of new slots, and move along those that are not running yet."""
        services = self._services
        for slot in sorted(slots - self._by_slot.keys()):
            widths = zip(services.plan.sub_topologies, services.topics.layout.widths, strict=True)
            self._by_slot[slot] = [OwnedTask(services, part, slot) for part, width in widths if slot < width]
            self._opening += self._by_slot[slot]
        deadline = time.monotonic() + _OPENING_S
        for task in self._opening:
            if time.monotonic() < deadline:
                task.advance()
            if task.running is not None:
                task.note_placement(self._placed)
                self._readers |= dict.fromkeys(task.places, task)
                self._awake[task], self._stirred_at = None, time.monotonic()
        self._opening = [task for task in self._opening if task.running is None]

    def close(self, slots: Iterable[int]) -> None:
        self.collect_counts()
        self._turns.start_round()
        for slot in slots:
            for task in self._by_slot.pop(slot, ()):
                task.close()
        self._opening = [task for task in self if task.running is None]
        self._readers = {place: task for task in self if task.running for place in task.places}
        self._awake, self._awaiting = dict.fromkeys(self._readers.values()), set()
        self._stirred_at = time.monotonic()

    def stop_surveys(self) -> None:
        self._surveys.close()

    def route(self, messages: list[Any], is_behind: bool) -> None:
        """Records of a task that has gone since they were fetched are dropped."""
        services, readers, batches = self._services, self._readers, Batches(messages)
        for error, place in batches.errors:
            check_consumer_error(error, *place)
        resting = self._turns.resting
        self._turns.note(batches.records.keys() & readers.keys(), is_behind, time.monotonic())
        self._awake |= dict.fromkeys(
            readers[place] for place in resting ^ self._turns.resting if place in readers
        )
        room = Room(services.settings.queue_bytes // 4 // max(1, len(self._by_slot)), services.state.root)
        fetched_bytes = 0
        for place in (batches.records.keys() | batches.ends.keys()) & readers.keys():
            owned, topic, batch, started = readers[place], place[0], batches.records[place], time.monotonic()
            assert owned.running is not None
            self._awake[owned] = None
            if batch:
                self._homes.check(topic, batch)
                owned.running.add(topic, batch, wall_clock(), room)
                self._stirred_at = time.monotonic()
                owned.busy_seconds += self._stirred_at - started
                self._totals["records_in", topic] += len(batch)
                fetched_bytes += (size := sum(map(len, batch)))
                owned.record_bytes[place] = size // len(batch)
            if place in batches.ends:
                owned.running.inputs[topic].reach_end(batches.ends[place])
        if fetched_bytes:
            self._totals["bytes_in", ""] += fetched_bytes
            self.record_bytes = max(1, fetched_bytes // len(messages))
        if survey := self._surveys.result():
            for owned in self:
                if owned.running is not None and owned.running.needs_surveys:
                    owned.running.hear(survey)
                    self._awake[owned] = None

    def process(self, limit: int, writer: Writer) -> bool:
        """Give each task a turn of up to `limit` records. Returns whether any has more waiting."""
        now, backlog, deadline = wall_clock(), False, time.monotonic() + LONGEST_PASS_S
        awake, self._awake, self.most_done = self._awake, {}, 0
        for owned in awake:
            task, started = owned.running, time.monotonic()
            assert task is not None
            in_bounds = partial(keep_in_bounds, task, writer, len(self._by_slot))
            done, more = in_slices(partial(task.process, now), limit, deadline, in_bounds)
            task.tick(now)
            writer.send(task.take_output())
            if done:
                owned.records += done
                owned.busy_seconds += time.monotonic() - started
                self.most_done, self._stirred_at = max(self.most_done, done), started
            owned.limit_fetching(len(self._by_slot), self._turns.resting)
            (self._awaiting.add if task.awaited else self._awaiting.discard)(owned)
            backlog |= more or task.context.unfinished
            if more or task.context.unfinished or task.has_timers:
                self._awake[owned] = None
        self.turns_taken += len(awake)
        self._surveys.begin_if_due(self.running, bool(self._awaiting), self.is_quiet)
        return backlog

    def note_commit(self) -> None:
        """The updates that a commit sends may leave work."""
        self._awake |= dict.fromkeys(
            o for o in self if o.running is not None and o.running.context.unfinished
        )
        self.collect_counts()

    def collect_counts(self) -> None:
        for task in self.running():
            self._totals.update(task.context.counts)
            task.context.counts.clear()
            for name, store in task.stores.items():
                self._totals["cache_hits", name] += store.reads - store.misses
                self._totals["cache_misses", name] += store.misses
                store.reads = store.misses = 0

    def _starving(self) -> set[TopicPartition]:
        return {
            (topic, task.partition)
            for task in self.running()
            for topic, source in task.inputs.items()
            if (not source.waiting or source is task.awaited)
            and (self._monitor.end_of((topic, task.partition)) or 0) > source.fetched_to
        }

    def _follow(self, group: KeyGroup, partitioner: str) -> str:
        settled = self._settle(group, partitioner)
        self._placed = self._placed.following(settled, group)
        for task in self:
            task.note_placement(self._placed)
        return settled
