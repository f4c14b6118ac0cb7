"""The main loop of one thread: fetch, process, send, and commit when it is due."""

import logging
import math
import threading
import time
from collections import Counter, defaultdict

from confluent_kafka import Consumer, KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from headrace._compile.plan.plan import Plan
from headrace._engine.commit import cache_is_full, commit, trim_caches
from headrace._engine.homes import Settle
from headrace._engine.witness import Witness
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.committed import CommittedOffsets
from headrace._kafka.client.errors import EvictedError, FencedError, failure_of, raise_if_lasting
from headrace._kafka.ownership.free_slots import FreeSlots
from headrace._kafka.ownership.membership import Membership
from headrace._kafka.tasks.commit_size import CommitSize
from headrace._kafka.tasks.global_tables import GlobalTables
from headrace._kafka.tasks.owned_task import TaskServices
from headrace._kafka.tasks.pace import Pace
from headrace._kafka.tasks.restore import Restorer
from headrace._kafka.tasks.task_set import TaskSet
from headrace._kafka.tasks.writer import KafkaWriter
from headrace._kafka.topics.monitor import Monitor
from headrace._kafka.topics.purge import Purger
from headrace._kafka.topics.topics import Topics, check_writable
from headrace._state.directory import StateDirectory

# consume() waits all of its timeout unless the batch fills.
_POLL_S, _ASLEEP_POLL_S = 0.02, 0.1
_CLOSE_TIMEOUT_S = 2
# A batch is held as bytes, decoded and as output, so it may take only a small part of the queues' memory.
_BATCHES_PER_QUEUE = 16
# Offsets must be committed again before they expire, and global tables fill the cache too.
_COMMIT_ANYWAY_S = 15

log = logging.getLogger(__name__)


class StreamThread:
    def __init__(
        self,
        plan: Plan,
        topics: Topics,
        settings: ClientSettings,
        state: StateDirectory,
        admin: AdminClient,
        witness: Witness | None,
        settle: Settle,
    ) -> None:
        self.totals: Counter[tuple[str, str]] = Counter()
        self.seconds: dict[str, float] = defaultdict(float)
        self.failed_commits: list[str] = []
        """Why each commit since the last good one failed."""
        self.state = state
        self.settings = settings
        self._consumer = Consumer(settings.group_member(sum(topics.layout.widths)))
        self.global_tables = GlobalTables(plan, topics, settings, state, admin)
        self._services = TaskServices(
            plan,
            topics,
            settings,
            state,
            admin,
            self._consumer,
            CommittedOffsets(settings),
            Restorer(settings),
            self.global_tables,
            witness,
        )
        self.purger = Purger(admin, plan)
        self._writer: KafkaWriter | None = None
        self._deferred: BaseException | None = None
        self._pace = Pace()
        self._size = CommitSize(settings.commit_interval_ms / 1000, settings.transaction_timeout_ms / 1000)
        self._backlog = False
        self._last_commit = (0, 0.0)
        self._lost_touch_at: float | None = None
        self._commit_at = self._last_commit_s = 0.0
        self.monitor = Monitor(admin, topics)
        self.free_slots = FreeSlots(admin, plan.settings.application_id, topics.layout.slots)
        self.tasks = TaskSet(self._services, self.monitor, self.totals, settle)
        self.membership = Membership(self._consumer, plan.slots_topic, self._release)

    @property
    def active(self) -> bool:
        """Whether it is in the group, and has opened a task for all that it was given."""
        return (
            self.membership.joined and self._writer is not None and self.tasks.slots == self.membership.slots
        )

    @property
    def is_stranded(self) -> bool:
        lost_at = self._lost_touch_at
        return lost_at is not None and time.monotonic() - lost_at > self.settings.stranded_after_s

    def step(self) -> None:
        if self.active and not self.monitor.silent:
            self._lost_touch_at = None
        elif self._lost_touch_at is None:
            self._lost_touch_at = time.monotonic()
        try:
            self._step_or_roll_back()
        except FencedError:
            if self.membership.was_evicted:
                raise EvictedError("the group evicted this thread, and refused a late request") from None
            raise

    def _step_or_roll_back(self) -> None:
        if (failure := failure_of(self._step)) is not None:
            had_work = bool(self.tasks.running())
            error = (self._writer and self._writer.abort_cause()) or failure
            self._roll_back()
            if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                check_writable(self._services.admin, self._services.plan, self._services.topics)
            raise_if_lasting(error, "take the app's records")
            self.totals["aborts", ""] += 1
            self.failed_commits += [error.str()] * had_work
            log.warning("Going back to the last commit: %s", error.str())
        self.monitor.poll((place for task in self.tasks for place in task.places), self.tasks.is_quiet)
        if self.membership.joined:
            self.free_slots.poll(self.membership.slots)

    def stop(self, leave: bool) -> None:
        """Commit. Unless told to leave, keep the place in the group for a restart."""
        if (failure := failure_of(self._commit)) is not None:
            log.warning("The last commit failed, and its work will be redone: %s", failure.str())
        self._roll_back()
        if leave:
            self.membership.leave()

    def close(self) -> None:
        self._roll_back()
        self.tasks.stop_surveys()
        self._services.committed.close()
        self._services.restorer.close()
        self._services.global_tables.close()
        # During a rebalance, close() waits for every other member, the dead ones too.
        closing = threading.Thread(target=self._consumer.close, daemon=True)
        closing.start()
        closing.join(_CLOSE_TIMEOUT_S)

    def _step(self) -> None:
        fitting = max(1, self.settings.queue_bytes // _BATCHES_PER_QUEUE // self.tasks.record_bytes)
        restorer, batch = self._services.restorer, min(self._pace.batch, self._size.room, fitting)
        if self.tasks.is_asleep and self.settings.app.spec.queries is None:
            # Asking for one record ends the wait as soon as there is any.
            messages = self._consumer.consume(min(batch, 1), _ASLEEP_POLL_S)
        else:
            messages = self._consumer.consume(batch, 0 if self._backlog or restorer.busy else self._poll_s())
        if self._deferred is not None:
            try:
                raise self._deferred
            finally:
                self._deferred = None
        is_behind = len(messages) == batch
        self.totals["restored", ""] += self._services.global_tables.step()
        started = time.monotonic()
        self.tasks.route(messages, is_behind)
        if self._writer is None:
            return self._take_over()
        self._backlog = self.tasks.process(batch, self._writer)
        self._size.add(done := max(len(messages), self.tasks.most_done), started)
        self._writer.end_batch()
        if done or self._backlog:
            self.seconds["process"] += (elapsed := time.monotonic() - started)
            self._pace.note(done, elapsed)
        # Only after routing, or records fetched before a revocation could reach the slot's next tasks.
        self.tasks.open(self.membership.slots)
        self._services.moves.step(self._writer, self._commit)
        if restorer.busy:
            started = time.monotonic()
            if restored := restorer.take_turn(0 if messages else _POLL_S):
                self.totals["restored", ""] += restored
                self.seconds["restore"] += time.monotonic() - started
        is_full = not self._size.room or (
            self._has_changes
            and cache_is_full(self.tasks.running(), self.tasks.stores(), self.state.cache_limit)
        )
        # With a backlog the interval starts after a commit, or slow ones would leave no time for work.
        if is_full or time.monotonic() >= self._commit_at + (
            self._last_commit_s if is_behind or self._backlog else 0
        ):
            self._commit()
        return None

    @property
    def _has_changes(self) -> bool:
        """Whether a commit may have anything to do. Finding that it has not takes time for each task."""
        turns, at = self._last_commit
        return (
            self.tasks.turns_taken != turns
            or self.tasks.is_opening
            or time.monotonic() - at > _COMMIT_ANYWAY_S
        )

    def _poll_s(self) -> float:
        """A wait must not put off the commit. librdkafka rounds down to milliseconds."""
        until_commit = self._commit_at - time.monotonic()
        return until_commit + 0.001 if 0 < until_commit < _POLL_S else _POLL_S

    def _take_over(self) -> None:
        # Asking brokers that are away would block for a whole session, with no word to the supervisor.
        if self.monitor.silent:
            return
        # This fences whoever has our id, which a zombie must not do to its successor.
        if self.membership.joined and self.membership.confirmed():
            has_stores = bool(self._services.plan.stores)
            topics, ledger = self._services.topics, self._services.ledger
            self._writer = KafkaWriter(
                self.settings, self._consumer, self.membership, topics, has_stores, self.totals, ledger
            )
            self._writer.take_over()

    def _commit(self) -> None:
        started = time.monotonic()
        self._commit_at = started + self.settings.commit_interval_ms / 1000
        if (
            self._writer is None
            or not self._has_changes
            or not ((tasks := self.tasks.running()) or self._writer.has_work)
        ):
            self._size.end(started)
            return
        commits = self.totals["commits", ""]
        self._last_commit = (self.tasks.turns_taken, started)
        commit(tasks, self._writer)
        self._size.end(time.monotonic())
        trim_caches(self.tasks.stores(), self.state.cache_limit)
        self.purger.purge(self._writer.committed_offsets())
        self.tasks.note_commit()
        elapsed = self._last_commit_s = time.monotonic() - started
        if self.totals["commits", ""] > commits:
            self.seconds["commit"] += elapsed
            # A histogram's bucket: the next power of two.
            self.totals["commits_within", str(2.0 ** math.ceil(math.log2(elapsed)))] += 1
            if any(task.has_processed for task in tasks):
                self.failed_commits.clear()
        if self._writer.is_spent:
            # Nothing is lost or aborted. The next writer's epoch makes a late request harmless.
            self._roll_back()

    def _release(self, slots: set[int], still_owner: bool) -> None:
        # An exception must not leave a rebalance callback, so it waits until consume() has returned.
        try:
            if not still_owner:
                raise KafkaException(KafkaError(KafkaError._ASSIGNMENT_LOST, "the group gave our tasks away"))
            self._commit()
            self.tasks.close(slots)
            return
        except BaseException as error:
            self._deferred = self._deferred or error
        # This stands outside the `except` for the reason that `failure_of` gives.
        self._roll_back()

    def _roll_back(self) -> None:
        """Drop the transaction and every task. The committed offsets decide where they start again."""
        self._size.end(time.monotonic())
        if self._writer is not None:
            self._writer.discard()
            self._writer = None
        self.tasks.close(self.tasks.slots)
