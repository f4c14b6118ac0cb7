"""The tasks that a thread holds: opens and closes them, and gives them their records."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from headrace._data.event_time import wall_clock
from headrace._engine.commit import TopicPartition, Writer
from headrace._engine.task import Task
from headrace._log.kafka.batches import Batches
from headrace._log.kafka.errors import check_consumer_error
from headrace._log.kafka.monitor import Monitor
from headrace._log.kafka.owned_task import OwnedTask, TaskServices
from headrace._log.kafka.pace import LONGEST_PASS_S, in_slices
from headrace._log.kafka.turns import Turns
from headrace._state.store import Store

# Opening many stores takes seconds, and running tasks should not wait for all of them.
_OPENING_S = 0.1


class TaskSet:
    def __init__(self, services: TaskServices, monitor: Monitor, totals: Counter[tuple[str, str]]) -> None:
        self._services = services
        self._monitor = monitor
        self._totals = totals
        self._turns = Turns(self._starving)
        self._is_busy = False
        self._by_slot: dict[int, list[OwnedTask]] = {}

    def __iter__(self) -> Iterator[OwnedTask]:
        return (task for tasks in self._by_slot.values() for task in tasks)

    @property
    def slots(self) -> set[int]:
        return set(self._by_slot)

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
        deadline = time.monotonic() + _OPENING_S
        for task in self:
            if task.running is None and time.monotonic() < deadline:
                task.advance()

    def close(self, slots: Iterable[int]) -> None:
        self.collect_counts()
        self._turns.start_round()
        for slot in slots:
            for task in self._by_slot.pop(slot, ()):
                task.close()

    def route(self, messages: list[Any], is_behind: bool) -> None:
        """Records of a task that has gone since they were fetched are dropped."""
        readers = {place: owned for owned in self if owned.running for place in owned.places}
        batches = Batches(messages)
        for error, place in batches.errors:
            check_consumer_error(error, *place)
        self._turns.note(batches.records.keys() & readers.keys(), is_behind, time.monotonic())
        self._is_busy = is_behind or bool(self._turns.resting)
        for place in (batches.records.keys() | batches.ends.keys()) & readers.keys():
            owned, topic, batch, started = readers[place], place[0], batches.records[place], time.monotonic()
            assert owned.running is not None
            if batch:
                owned.running.add(topic, batch, wall_clock())
                owned.busy_seconds += time.monotonic() - started
                self._totals["records_in", topic] += len(batch)
                self._totals["bytes_in", ""] += sum(map(len, batch))
            if place in batches.ends:
                owned.running.inputs[topic].reach_end(batches.ends[place])

    def process(self, limit: int, writer: Writer) -> bool:
        """Give each task a turn of up to `limit` records. Returns whether any has more waiting."""
        now, backlog, deadline = wall_clock(), False, time.monotonic() + LONGEST_PASS_S
        for owned in self:
            if (task := owned.running) is not None:
                started = time.monotonic()
                done, more = in_slices(partial(task.process, now, log_is_busy=self._is_busy), limit, deadline)
                backlog |= more
                for topic, source in task.inputs.items():
                    source.empty_at = self._monitor.empty_at((topic, task.partition), source.offset or 0)
                task.tick(now)
                writer.send(task.take_output())
                if done:
                    owned.records += done
                    owned.busy_seconds += time.monotonic() - started
                owned.limit_fetching(len(self._by_slot), self._turns.resting)
        return backlog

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
            if not source.queue
            and (self._monitor.end_of((topic, task.partition)) or 0) > (source.offset or 0)
        }
