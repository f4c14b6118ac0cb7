"""The tasks and copies that a thread holds: opens and closes them, and parks those that fail."""

import contextlib
import logging
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator

from headrace._compile.plan.layout import task_part
from headrace._compile.plan.plan import SubTopology
from headrace._engine.commit import TopicPartition
from headrace._engine.task import Task
from headrace._errors import HeadraceError, ServiceUnavailable
from headrace._kafka.client.errors import TASK_FAULTS
from headrace._kafka.ownership.events import Hold
from headrace._kafka.tasks.owned_task import OwnedTask, task_id
from headrace._kafka.tasks.parking import Failure, Parking
from headrace._kafka.tasks.services import TaskServices
from headrace._state.store import Store
from headrace.model.report import Problem

# Opening many stores takes seconds, and running tasks should not wait for all of them.
_OPENING_S = 0.1

log = logging.getLogger(__name__)


class TransactionSpoiled(Exception):
    """A task failed with records in the open transaction, so the others' work must be done again too."""


class TaskSet:
    """Iterating gives the tasks that it owns, without copies and parked ones."""

    def __init__(self, services: TaskServices, parking: Parking, totals: Counter[tuple[str, str]]) -> None:
        self.hold = Hold()
        self.parking = parking
        self.on_change: Callable[[], None] = lambda: None
        """Called when a task has begun to run, or has been closed."""
        self.is_opening = False
        self._services = services
        self._totals = totals
        self._widths = list(zip(services.plan.sub_topologies, services.topics.layout.widths, strict=True))
        self._tasks: dict[str, OwnedTask] = {}
        self._missing: list[tuple[SubTopology, int]] = []
        self._not_running: list[OwnedTask] = []

    def __iter__(self) -> Iterator[OwnedTask]:
        return (task for task in self._tasks.values() if not task.is_copy)

    def copies(self) -> list[OwnedTask]:
        return [task for task in self._not_running if task.is_copy]

    def parked(self) -> dict[str, Failure]:
        """Those of its own that wait out a backoff."""
        names = (task_id(part, slot) for part, slot in self._missing if slot in self.hold.running)
        return {name: self.parking.failures[name] for name in names if name in self.parking.failures}

    def stopped(self) -> dict[str, list[TopicPartition]]:
        """The inputs of its own tasks that are parked or restoring."""
        layout, plan = self._services.topics.layout, self._services.plan
        missing = {
            task_id(part, slot): [(topic, slot) for topic in task_part(plan, layout, part, slot).inputs]
            for part, slot in self._missing
            if slot in self.hold.running
        }
        return missing | {task.id: task.places for task in self._not_running if not task.is_copy}

    def find(self, sub_topology: SubTopology, partition: int) -> OwnedTask | None:
        task = self._tasks.get(task_id(sub_topology, partition))
        return None if task is None or task.is_copy else task

    def running(self) -> list[Task]:
        return [task.running for task in self._tasks.values() if task.running is not None]

    def stores(self) -> list[Store]:
        own = [store for task in self.running() for store in task.stores.values()]
        return [*own, *self._services.global_tables.stores.values()]

    def warm_slots(self) -> frozenset[int]:
        cold = {task.partition for task in self.copies() if not (task.following and task.following.is_warm)}
        return self.hold.copies - cold - {slot for _, slot in self._missing}

    def take(self, hold: Hold) -> None:
        """The work of tasks that are no longer to run must be committed, or given up."""
        self.hold = hold
        self._close(
            task
            for task in self._tasks.values()
            if task.partition not in hold.running and not (task.is_copy and task.partition in hold.copies)
        )
        for task in self._tasks.values():
            if task.is_copy and task.partition in hold.running:
                task.promote()
        self._take_stock()

    def advance(self) -> None:
        """Make the tasks that are missing, and move along those that are not running."""
        now, has_changed = time.monotonic(), False
        for part, slot in self._missing:
            if not self.parking.is_waiting(name := task_id(part, slot), now):
                self._tasks[name] = OwnedTask(self._services, part, slot, slot not in self.hold.running)
                has_changed = True
        if has_changed:
            self._take_stock()
        for task in self._not_running:
            if time.monotonic() < now + _OPENING_S:
                try:
                    task.advance()
                except TASK_FAULTS as fault:
                    self.park(task, fault)
        if any(task.running is not None for task in self._not_running):
            self._take_stock()
        self._services.horizons.poll()

    def park(self, task: OwnedTask, fault: HeadraceError | ServiceUnavailable) -> None:
        """Raises TransactionSpoiled."""
        now, problem = time.monotonic(), Problem(fault.reason, str(fault))
        is_outage = isinstance(fault, ServiceUnavailable)
        is_news = task.id not in self.parking.failures or not is_outage
        failure = self.parking.note(task.id, task.partition, problem, now, is_outage)
        if is_news:
            self._services.plan.meters.failures.note_fault(fault)
            wait_s = failure.retry_at - now
            log.error(
                "Task %s is tried again in %.1f s: %s", task.id, wait_s, fault, exc_info=fault.__cause__
            )
        if self._services.witness is not None:
            self._services.witness.forget()
        self._close([task])
        self._take_stock()
        if task.has_sent:
            raise TransactionSpoiled

    def start_again(self, places: Collection[TopicPartition]) -> None:
        """Have the tasks of these inputs go on from their last commits. Raises TransactionSpoiled."""
        for part, _ in self._widths:
            for topic, slot in places:
                if topic in part.inputs:
                    self.parking.failures.pop(task_id(part, slot), None)
        self._close(tasks := [task for task in self if any(place in places for place in task.places)])
        self._take_stock()
        if any(task.has_sent for task in tasks):
            raise TransactionSpoiled

    @contextlib.contextmanager
    def committing(self, running: Task) -> Iterator[None]:
        """Around a task's part in a commit."""
        try:
            yield
        except TASK_FAULTS as fault:
            task = next(each for each in self if each.running is running)
            # The tasks before it are half way through the commit.
            task.has_sent = True
            self.park(task, fault)

    def note_commit(self) -> None:
        for task in self:
            task.has_sent = False
            if task.running is not None:
                task.generation = None
            if task.has_committed_work:
                self.parking.failures.pop(task.id, None)
        self.collect_counts()

    def collect_counts(self) -> None:
        # Under `onError: fail` one record fails at each try, and none is harmed.
        skips = self._services.plan.settings.on_error == "skip"
        for owned in self:
            if (task := owned.running) is None:
                continue
            failed = sum(n for (kind, _), n in task.context.counts.items() if skips and kind == "errors")
            if failed or owned.records > owned.counted_records:
                first_input = "{}/{}".format(*min(owned.places))
                self._totals["processed", first_input] += owned.records - owned.counted_records
                self._totals["failed", first_input] += failed
                owned.counted_records = owned.records
            self._totals.update(task.context.counts)
            task.context.counts.clear()
            for name, store in task.stores.items():
                self._totals["cache_hits", name] += store.reads - store.misses
                self._totals["cache_misses", name] += store.misses
                store.reads = store.misses = 0

    def _close(self, tasks: Iterable[OwnedTask]) -> None:
        self.collect_counts()
        for task in list(tasks):
            self._tasks.pop(task.id).close()

    def _take_stock(self) -> None:
        hold = self.hold
        self._tasks = dict(sorted(self._tasks.items(), key=lambda item: (item[1].partition, item[0])))
        self._missing = [
            (part, slot)
            for slot in sorted(hold.running) + sorted(hold.copies)
            for part, width in self._widths
            if slot < width
            and (part.stores or slot in hold.running)
            and task_id(part, slot) not in self._tasks
        ]
        waiting = (task for task in self._tasks.values() if task.running is None)
        self._not_running = sorted(waiting, key=lambda task: task.is_copy)
        self.is_opening = any(not task.is_copy for task in self._not_running)
        self.on_change()
