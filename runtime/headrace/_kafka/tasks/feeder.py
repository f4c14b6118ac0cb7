"""Gives a thread's running tasks their records, and their turns."""

import time
from collections import Counter
from collections.abc import Collection
from functools import partial
from typing import Any

from headrace._compile.graph.key_groups import KeyGroup
from headrace._engine.commit import TopicPartition, Writer
from headrace._engine.homes import HomeCheck, Settle
from headrace._engine.order.spill import Room
from headrace._engine.replays import Replay
from headrace._kafka.client.batches import Batches
from headrace._kafka.client.errors import TASK_FAULTS, InputGapError, check_consumer_error
from headrace._kafka.resizing.rules import limit_of
from headrace._kafka.tasks.backpressure import Backpressure
from headrace._kafka.tasks.owned_task import OwnedTask
from headrace._kafka.tasks.scheduler import LONGEST_PASS_S
from headrace._kafka.tasks.services import TaskServices
from headrace._kafka.tasks.slices import in_slices, keep_in_bounds
from headrace._kafka.tasks.stalls import Stalls
from headrace._kafka.tasks.surveys import Surveys
from headrace._kafka.tasks.task_set import TaskSet
from headrace._kafka.tasks.turns import Turns
from headrace._kafka.topics.monitor import Monitor
from headrace._serdes.values.event_time import wall_clock

_QUIET_AFTER_S = 5
_LAST_WRITE_S = 3


class Feeder:
    """Its methods raise TransactionSpoiled."""

    def __init__(
        self,
        services: TaskServices,
        tasks: TaskSet,
        monitor: Monitor,
        totals: Counter[tuple[str, str]],
        settle: Settle,
    ) -> None:
        self._services = services
        self._tasks = tasks
        self._monitor = monitor
        self._totals = totals
        self._turns = Turns(lambda: set(self._starving()))
        self._backpressure = Backpressure(services.plan)
        self.stalls = Stalls(self._starving, services.settings.stranded_after_s)
        self._surveys = Surveys(
            services.plan, services.topics.layout, services.admin, services.settings, services.unsettled
        )
        self._readers: dict[TopicPartition, OwnedTask] = {}
        # Only these get a turn, so that a task with nothing to do costs nothing.
        self._awake: dict[OwnedTask, None] = {}
        self._awaiting: set[OwnedTask] = set()
        self._gated: set[TopicPartition] = set()
        """The inputs whose next records wait for a resize's switch."""
        self._stirred_at = 0.0
        self.waits_outside = False
        """Whether a task's next record waits for a call or a write."""
        self.turns_taken = 0
        """While it stays the same, no running task has changed."""
        self.record_bytes = 1
        """The mean size of the records that were last fetched."""
        self.most_done = 0
        """The most records, or pieces of work, that a task took in the last pass."""
        self.wants_commit = False
        """A task that has failed commits each turn, so that its next failure costs the others nothing."""
        self._homes = HomeCheck(services.plan, services.topics.layout.partitions, self._follow)
        self._settle = settle
        self._placed = services.plan
        """With the partitioners that have been chosen since the thread began."""
        tasks.on_change = self._note_tasks

    @property
    def is_quiet(self) -> bool:
        """Whether it has had no record, no work and no change of tasks for a while."""
        return not self._tasks.is_opening and time.monotonic() - self._stirred_at > _QUIET_AFTER_S

    @property
    def is_asleep(self) -> bool:
        """Whether it is quiet, and no task has a timer or waits for a survey."""
        return self.is_quiet and not (self._awake or self._awaiting)

    def close(self) -> None:
        self._surveys.close()

    def route(self, messages: list[Any], is_behind: bool) -> None:
        """Records of a task that has gone since they were fetched are dropped."""
        services, batches = self._services, Batches(messages)
        for error, place in batches.errors:
            try:
                check_consumer_error(error, *place)
            except InputGapError as gap:
                if place in self._readers:
                    self._tasks.park(self._readers[place], gap)
        resting = self._turns.resting
        self._turns.note(batches.records.keys() & self._readers.keys(), is_behind, time.monotonic())
        self._awake |= dict.fromkeys(
            self._readers[place] for place in resting ^ self._turns.resting if place in self._readers
        )
        room = Room(services.settings.queue_bytes // 4 // self._slots, services.state.root)
        fetched_bytes = 0
        gated, self._gated = self._gated, set()
        for place in batches.records.keys() | batches.ends.keys() | gated:
            if (owned := self._readers.get(place)) is not None:
                try:
                    fetched_bytes += self._give(owned, place, batches, room)
                except TASK_FAULTS as fault:
                    self._tasks.park(owned, fault)
        if fetched_bytes:
            self._totals["bytes_in", ""] += fetched_bytes
            self.record_bytes = max(1, fetched_bytes // len(messages))
        self.stalls.note(is_behind, time.monotonic())
        if survey := self._surveys.result():
            for owned in self._tasks:
                if owned.running is not None and owned.running.needs_surveys:
                    owned.running.hear(survey)
                    self._awake[owned] = None

    def process(self, limit: int, writer: Writer) -> bool:
        """Give each task a turn of up to `limit` records. Returns whether any has more waiting."""
        now, backlog, deadline = wall_clock(), False, time.monotonic() + LONGEST_PASS_S
        awake, self._awake, self.most_done, self.wants_commit = self._awake, {}, 0, False
        self.waits_outside = False
        for owned in awake:
            try:
                backlog |= self._take_turn(owned, limit, writer, now, deadline)
            except TASK_FAULTS as fault:
                self._tasks.park(owned, fault)
        self.turns_taken += len(awake)
        self._awake |= dict.fromkeys(self._backpressure.update(self._readers))
        cut = self._services.watch.resizes.last.cut
        self._surveys.begin_if_due(self._tasks.running, bool(self._awaiting), self.is_quiet, cut)
        return backlog

    def give_replays(self, owned: OwnedTask, replays: list[Replay], read_to: int) -> None:
        assert owned.running is not None
        self._awake[owned] = None
        try:
            owned.running.replays.add(replays, read_to)
        except TASK_FAULTS as fault:
            self._tasks.park(owned, fault)

    def finish_writes(self, slots: Collection[int], writer: Writer) -> None:
        """Before tasks are given up, so that their next owners neither repeat a write nor overtake it."""
        deadline = time.monotonic() + _LAST_WRITE_S
        for owned in [owned for owned in self._tasks if owned.partition in slots]:
            if owned.running is not None and (outlet := owned.running.outlet) is not None:
                self.turns_taken += 1
                try:
                    owned.records += outlet.finish_write(max(0, deadline - time.monotonic()))
                    owned.send(writer)
                except TASK_FAULTS as fault:
                    self._tasks.park(owned, fault)

    def wake_all(self) -> None:
        self._awake |= dict.fromkeys(self._readers.values())

    def note_commit(self) -> None:
        """The updates that a commit sends may leave work."""
        self._awake |= dict.fromkeys(
            owned for owned in self._tasks if owned.running is not None and owned.running.context.unfinished
        )

    @property
    def _slots(self) -> int:
        return max(1, len(self._tasks.hold.running))

    def _give(self, owned: OwnedTask, place: TopicPartition, batches: Batches, room: Room) -> int:
        """Returns the bytes of the place's records."""
        task, topic, batch, size = owned.running, place[0], batches.records[place], 0
        assert task is not None
        self._awake[owned] = None
        gate, end = owned.gates[place], batches.ends.get(place)
        batches.drop_repeats(place, gate.fetched_to if gate else task.inputs[topic].fetched_to)
        if batch:
            self._totals["records_in", topic] += len(batch)
            owned.note_delivery(place, (size := sum(map(len, batch))) // len(batch))
        watch, is_source = self._services.watch, topic in self._services.plan.sources
        limit = limit_of(watch.resizes, place, is_source) if topic in watch.wish.drained else None
        if gate or limit is not None:
            batch, end = gate.let_through(batch, end, limit)
            if gate:
                self._gated.add(place)
        if batch:
            started = time.monotonic()
            self._homes.check(topic, batch)
            task.add(topic, batch, wall_clock(), room)
            self._stirred_at = time.monotonic()
            owned.busy_seconds += self._stirred_at - started
        if end is not None:
            task.inputs[topic].reach_end(end)
        return size

    def _take_turn(self, owned: OwnedTask, limit: int, writer: Writer, now: int, deadline: float) -> bool:
        task, started, send = owned.running, time.monotonic(), partial(owned.send, writer)
        assert task is not None
        in_bounds = partial(keep_in_bounds, task, send, self._slots)
        done, more = in_slices(partial(task.process, now), limit, deadline, in_bounds)
        task.tick(now)
        if owned.id in self._tasks.parking.failures:
            task.flush()
            self.wants_commit |= bool(done or task.context.outbox)
        send()
        if done:
            owned.records += done
            owned.busy_seconds += time.monotonic() - started
            self.most_done, self._stirred_at = max(self.most_done, done), started
        owned.limit_fetching(self._slots, self._turns.resting | self._backpressure.held | self._gated)
        (self._awaiting.add if task.awaited else self._awaiting.discard)(owned)
        self.waits_outside |= task.is_blocked
        self.wants_commit |= task.outlet is not None and task.outlet.wants_commit
        if more or task.context.unfinished or task.has_timers or task.reaches_outside or task.replays:
            self._awake[owned] = None
        return more or task.context.unfinished

    def _note_tasks(self) -> None:
        running = [owned for owned in self._tasks if owned.running is not None]
        readers = {place: owned for owned in running for place in owned.places}
        if readers == self._readers:
            return
        for owned in set(running) - set(self._readers.values()):
            owned.note_placement(self._placed)
        self._turns.start_round()
        self._readers, self._awake, self._awaiting = readers, dict.fromkeys(running), set()
        self.waits_outside = False
        self._stirred_at = time.monotonic()

    def _starving(self) -> dict[TopicPartition, int]:
        return {
            (topic, task.partition): source.fetched_to
            for task in self._tasks.running()
            for topic, source in task.inputs.items()
            if (not source.waiting or source is task.awaited)
            and (topic, task.partition) not in self._backpressure.held
            and (topic, task.partition) not in self._gated
            and (self._monitor.end_of((topic, task.partition)) or 0) > source.fetched_to
        }

    def _follow(self, group: KeyGroup, partitioner: str) -> str:
        settled = self._settle(group, partitioner)
        self._placed = self._placed.following(settled, group)
        for task in self._tasks:
            task.note_placement(self._placed)
        return settled
