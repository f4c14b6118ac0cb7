"""The main loop of one thread: fetch, do as the state machine says, process, and commit when it is due."""

import contextlib
import logging
import math
import time
from collections import Counter
from dataclasses import replace
from itertools import chain
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from headrace._engine.commit import cache_is_full, commit, trim_caches, without_collections
from headrace._engine.homes import Settle
from headrace._kafka.client.errors import EvictedError, FencedError, failure_of, raise_if_lasting
from headrace._kafka.ownership import events
from headrace._kafka.ownership.clients.liaison import Liaison
from headrace._kafka.ownership.events import Hold
from headrace._kafka.ownership.machine import Phase
from headrace._kafka.ownership.records import Profile
from headrace._kafka.requests.inbox import Inbox
from headrace._kafka.resizing.resizer import Resizer
from headrace._kafka.tasks.feeder import Feeder
from headrace._kafka.tasks.health import observe, usages
from headrace._kafka.tasks.load_meter import LoadMeter
from headrace._kafka.tasks.parking import Parking
from headrace._kafka.tasks.scheduler import Scheduler
from headrace._kafka.tasks.services import TaskServices
from headrace._kafka.tasks.stopped_inputs import StoppedInputs
from headrace._kafka.tasks.task_set import TaskSet, TransactionSpoiled
from headrace._kafka.tasks.timesheet import Timesheet
from headrace._kafka.tasks.writer import KafkaWriter
from headrace._kafka.topics.monitor import Monitor
from headrace._kafka.topics.purge import Purger
from headrace._kafka.topics.topics import check_writable

# consume() waits all of its timeout unless the batch fills. A start takes many replies, one after another.
_POLL_S, _STARTING_POLL_S, _ASLEEP_POLL_S = 0.02, 0.005, 0.1
# A batch is held as bytes, decoded and as output, so it may take only a small part of the queues' memory.
_BATCHES_PER_QUEUE = 16
# Offsets must be committed again before they expire, and global tables fill the cache too.
_COMMIT_ANYWAY_S = 15
_WHILE_RESIZE_WAITS_S = 0.1

log = logging.getLogger(__name__)


class _ProducerSpent(Exception):
    """The last commit stands, but only a new epoch makes a late copy of one of its requests harmless."""


class StreamThread:
    def __init__(self, services: TaskServices, profile: Profile, parking: Parking, settle: Settle) -> None:
        settings, topics, admin = services.settings, services.topics, services.admin
        self.totals: Counter[tuple[str, str]] = Counter()
        self.timesheet = Timesheet()
        self.failed_commits: list[str] = []
        """Why each commit since the last good one failed."""
        self.ending: events.Exit | None = None
        self.services = services
        self.monitor = Monitor(admin, topics)
        self.purger = Purger(admin, services.plan)
        self.tasks = TaskSet(services, parking, self.totals)
        self.stopped_inputs = StoppedInputs(services, self.tasks)
        self.feeder = Feeder(services, self.tasks, self.monitor, self.totals, settle)
        self._inbox = Inbox(services, self.tasks, self.feeder, self.monitor)
        self.liaison = Liaison(profile, topics, settings, admin, services.unsettled)
        self.ownership = machine = self.liaison.machine
        self.resizer = Resizer(services, self.tasks, machine, self.totals)
        services.consumer, services.clear_generation = (
            self.liaison.group.consumer,
            lambda: machine.clear_generation,
        )
        self._scheduler = Scheduler(
            settings.commit_interval_ms / 1000, settings.transaction_timeout_ms / 1000
        )
        self._meter = LoadMeter()
        self._after = services.watch.after
        self._writer: KafkaWriter | None = None
        self._observed: events.Observed | None = None
        self._has_backlog = self._is_behind = self._is_answer_due = False
        self._last_commit = (0, 0.0)
        self._in_touch_at = time.monotonic()

    @property
    def is_stranded(self) -> bool:
        return time.monotonic() - self._in_touch_at > self.services.settings.stranded_after_s

    def step(self) -> None:
        try:
            if (failure := failure_of(self._step)) is not None:
                self._recover(failure)
        except TransactionSpoiled:
            self.totals["aborts", ""] += 1
            self._abandon()
        except _ProducerSpent:
            self._abandon()
        except FencedError:
            if not self.liaison.group.is_established:
                raise EvictedError("the group refused this thread while it was joining") from None
            raise
        control, machine, monitor = (self.services.plan.control_topic, 0), self.ownership, self.monitor
        is_informed = not monitor.silent and machine.table.position >= (monitor.end_of(control) or 0)
        if is_informed and machine.is_in_touch:
            self._in_touch_at = time.monotonic()
        self.stopped_inputs.poll()
        running = (at for task in self.tasks for at in task.places)
        watch = self.services.watch
        watch.hear_of(monitor.end_of(watch.place) or 0)
        monitor.poll(
            chain([control, watch.place], self._inbox.places, running, self.stopped_inputs.offsets),
            self.feeder.is_quiet,
        )

    def finish(self) -> None:
        """A thread that is to be built anew commits, and keeps its slots meanwhile."""
        if self.ending is not None:
            return
        with contextlib.suppress(TransactionSpoiled, _ProducerSpent):
            if (failure := failure_of(self._commit)) is not None:
                log.warning("The last commit failed, and its work will be redone: %s", failure.str())

    def close(self) -> None:
        self._drop_work()
        self.tasks.take(Hold())
        if self.ending.leaves_group if self.ending else self.liaison.group.needs_rebalance:
            self.liaison.group.leave()
        self.resizer.close()
        self.feeder.close()
        self.monitor.close()
        self._inbox.close()
        self.services.close()
        self.liaison.close()
        self.timesheet.close()

    def _step(self) -> None:
        services, scheduler, sheet = self.services, self._scheduler, self.timesheet
        fitting = max(1, services.settings.queue_bytes // _BATCHES_PER_QUEUE // self.feeder.record_bytes)
        batch = min(scheduler.batch, fitting)
        messages = self._fetch(batch)
        self._is_behind = is_behind = len(messages) == batch
        self.totals["restored", ""] += services.global_tables.step()
        sheet.processing.start()
        self.feeder.route(messages, is_behind)
        if self._writer is not None:
            self._has_backlog = self.feeder.process(batch, self._writer)
            self._writer.end_batch()
            if (done := max(len(messages), self.feeder.most_done)) or self._has_backlog:
                scheduler.note_pass(done, sheet.processing.started_at, sheet.processing.stop())
            if (
                self.feeder.wants_commit
                or self._is_resize_waiting()
                or self._is_cache_full()
                or (scheduler.is_commit_due(is_behind or self._has_backlog, time.monotonic()))
            ):
                self._commit()
        # Only after routing, or records fetched for a task that has closed could reach its successor.
        self._follow_ownership()
        self._inbox.poll()
        self.tasks.advance()
        if self.resizer.step(self._writer):
            self._is_answer_due = True
            self.feeder.wake_all()
        if self._writer is not None:
            services.moves.step(self._writer, self._commit)
        if services.restorer.busy:
            sheet.restoring.start()
            if restored := services.restorer.take_turn(0 if messages else self._wait_s()):
                self.totals["restored", ""] += restored
                sheet.restoring.stop()

    def _fetch(self, batch: int) -> list[Any]:
        consumer = self.services.consumer
        if self._has_backlog or self.services.restorer.busy or self.resizer.is_copying:
            return consumer.consume(batch, 0)
        if self.feeder.waits_outside:
            if not self._is_behind:
                self.services.outside.wait(self._wait_s())
            return consumer.consume(batch, 0)
        is_at_rest = self.feeder.is_asleep and self.ownership.is_placed and not self.ownership.intent.ends
        if is_at_rest and self.services.settings.app.spec.queries is None:
            # Asking for one record ends the wait as soon as there is any.
            return consumer.consume(min(batch, 1), _ASLEEP_POLL_S)
        return consumer.consume(batch, self._wait_s())

    def _wait_s(self) -> float:
        is_starting = self.tasks.is_opening or self.ownership.phase is not Phase.WORKING
        return self._scheduler.wait_s(_STARTING_POLL_S if is_starting else _POLL_S, time.monotonic())

    def _follow_ownership(self) -> None:
        liaison, now = self.liaison, time.monotonic()
        if self._after is not self.services.watch.after:
            self._after = self.services.watch.after
            liaison.tell(events.Widened(*self.services.slots))
        observed = observe(self.tasks, self.monitor, self.services.global_tables.loaded, now)
        observed = replace(
            observed, vetted=self.resizer.vetted, is_switching=self.services.watch.resizes.is_switching
        )
        if observed != self._observed:
            self._observed = observed
            liaison.tell(observed)
        if self._writer is not None and self._meter.is_due(now):
            self._writer.loads |= self._meter.news(usages(self.tasks, self.monitor), now)
        liaison.poll()
        while liaison.duties:
            self._do(liaison.duties.popleft())

    def _do(self, duty: events.Duty) -> None:
        match duty:
            case events.Initialise():
                self._writer = KafkaWriter(
                    self.services, self._generation, self.totals, self.timesheet.at_brokers
                )
                self.liaison.tell(events.Initialised())
            case events.Hold():
                self.tasks.take(duty)
            case events.Close(slots):
                if self._writer is not None:
                    self.feeder.finish_writes(slots, self._writer)
                self._commit()
                self.tasks.take(Hold(self.tasks.hold.running - slots, self.tasks.hold.copies))
                log.info("Closed the tasks of slots %s, with all their work committed", sorted(slots))
                self.liaison.tell(events.Closed(slots))
            case events.Abandon():
                if self.tasks.hold.running:
                    log.warning("Going back to the last commit: the thread's tasks have gone to others")
                    self.totals["aborts", ""] += 1
                self._drop_work()
            case events.Exit():
                self.ending = duty

    def _generation(self) -> bytes | None:
        """The group's metadata for a commit to carry, if the control topic alone is not enough."""
        wanted = {self.ownership.doubt(time.monotonic()), *(task.generation for task in self.tasks)} - {None}
        if len(wanted) > 1:
            raise KafkaException(KafkaError(KafkaError.ILLEGAL_GENERATION, "the group has changed meanwhile"))
        return wanted.pop() if wanted else None

    @property
    def _has_changes(self) -> bool:
        """Whether a commit may have anything to do. Finding that it has not takes time for each task."""
        turns, at = self._last_commit
        return (
            self.feeder.turns_taken != turns
            or self.tasks.is_opening
            or (self._writer is not None and self._writer.has_work)
            or time.monotonic() - at > _COMMIT_ANYWAY_S
        )

    def _is_resize_waiting(self) -> bool:
        """Each step takes a commit of every task, and a drain one for each repartition on a record's way."""
        is_wanted = self._is_answer_due or self.resizer.is_in_a_hurry
        return is_wanted and time.monotonic() - self._last_commit[1] > _WHILE_RESIZE_WAITS_S

    def _is_cache_full(self) -> bool:
        tasks, limit = self.tasks, self.services.state.cache_limit
        return self._has_changes and cache_is_full(tasks.running(), tasks.stores(), limit)

    def _commit(self) -> None:
        started, writer = time.monotonic(), self._writer
        if (
            writer is None
            or not self._has_changes
            or not ((tasks := self.tasks.running()) or writer.has_work)
        ):
            return self._scheduler.note_commit(started, started)
        commits = self.totals["commits", ""]
        self._last_commit, self._is_answer_due = (self.feeder.turns_taken, started), False
        self.timesheet.committing.start()
        with without_collections():
            commit(tasks, writer, self.tasks.committing)
            trim_caches(self.tasks.stores(), self.services.state.cache_limit)
        self.purger.purge(writer.committed_offsets())
        self.tasks.note_commit()
        self.feeder.note_commit()
        self._scheduler.note_commit(started, now := time.monotonic())
        if self.totals["commits", ""] > commits:
            self.ownership.note_commit(now)
            self.timesheet.committing.stop()
            # A histogram's bucket: the next power of two.
            self.totals["commits_within", str(2.0 ** math.ceil(math.log2(now - started)))] += 1
            if any(task.has_processed for task in tasks):
                self.failed_commits.clear()
        if writer.is_spent:
            raise _ProducerSpent
        return None

    def _recover(self, failure: KafkaError) -> None:
        services, had_work = self.services, bool(self.tasks.running())
        error = (self._writer and self._writer.abort_cause()) or failure
        self._abandon()
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            check_writable(services.admin, services.plan, services.topics)
        raise_if_lasting(error, "take the app's records")
        self.totals["aborts", ""] += 1
        self.failed_commits += [error.str()] * had_work
        log.warning("Going back to the last commit: %s", error.str())

    def _abandon(self) -> None:
        self._drop_work()
        # What the state machine asked of the session that has ended is of no use.
        endings = [duty for duty in self.liaison.duties if isinstance(duty, events.Exit)]
        self.liaison.duties.clear()
        self.liaison.duties += endings
        self.liaison.tell(events.Abandoned())

    def _drop_work(self) -> None:
        """Drop the transaction and every task. The committed offsets decide where they start again."""
        self._scheduler.note_commit(now := time.monotonic(), now)
        self._has_backlog = False
        if self._writer is not None:
            self._writer.discard()
            self._writer = None
        self.tasks.take(Hold(copies=self.tasks.hold.copies))
