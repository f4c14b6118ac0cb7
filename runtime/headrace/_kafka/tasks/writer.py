"""Writes and commits a thread's work. After any KafkaException the commit may or may not have happened.

With exactly-once, one transaction holds output, changelogs, ledger and offsets. With at-least-once, output
is written outside it, and first: it may repeat, but state can never get ahead of it or be half written.
"""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka import TopicPartition as KafkaPartition

from headrace._engine.commit import TopicPartition
from headrace._kafka.client.errors import failure_of, is_rebalance
from headrace._kafka.client.offsets import commit_offsets
from headrace._kafka.ownership.clients.load_board import as_offsets
from headrace._kafka.tasks.dead_letters import fitted_letter
from headrace._kafka.tasks.producer import RecordProducer
from headrace._kafka.tasks.timesheet import Stopwatch
from headrace._serdes.records import Outgoing, Position
from headrace._state.disk import Row

if TYPE_CHECKING:
    from headrace._kafka.tasks.services import TaskServices

_REBALANCE_S, _REBALANCE_POLL_S = 2, 0.02
# Brokers forget offsets of topics that the group does not subscribe to, after 7 days by default.
_RECOMMIT_S = 600
_BATCHES_IN_FLIGHT, _ALWAYS_IN_FLIGHT = 4, 200


class KafkaWriter:
    """`generation` gives the group's metadata for a commit that is to carry it."""

    def __init__(
        self,
        services: "TaskServices",
        generation: Callable[[], bytes | None],
        totals: Counter[tuple[str, str]],
        at_brokers: Stopwatch,
    ) -> None:
        settings, topics = services.settings, services.topics
        self.loads: dict[int, float] = {}
        """Of slots, to publish with the next commit."""
        self._topics = topics
        self._ledger = services.ledger
        self._consumer = services.consumer
        self._generation = generation
        # A member's metadata would have brokers refuse any commit that meets a rebalance, and each start or
        # end of a thread brings one. It is the producer's epoch that keeps a former owner out.
        self._no_generation = services.committed.group_metadata()
        self._totals = totals
        self._at_brokers = at_brokers
        self._output = self._state = RecordProducer(settings, topics, transactional=services.is_transactional)
        if services.is_transactional and not settings.exactly_once:
            self._output = RecordProducer(settings, topics, transactional=False)
        self._committed: dict[TopicPartition, tuple[Position, float]] = {}
        self._standing: dict[TopicPartition, Position] = {}
        self._sent_in_batch = 0

    @property
    def has_work(self) -> bool:
        return bool(self._standing) or self._output.has_work or self._state.has_work

    @property
    def is_spent(self) -> bool:
        """Whether it must be replaced before anything more is written, though its last commit stands."""
        return self._state.is_spent

    def send(self, records: Sequence[Outgoing]) -> None:
        if records:
            counts = Counter(map(itemgetter(0), records))
            if (dead_letters := self._topics.plan.settings.dead_letter_topic or "") in counts:
                topics = self._topics
                signed = (topics.rules[dead_letters], topics.plan.settings.application_id, topics.slots_id)
                records = [fitted_letter(it, *signed) if it[0] == dead_letters else it for it in records]
            self._output.send(records)
            self._sent_in_batch += len(records)
            for topic, count in counts.items():
                self._totals["records_out", topic] += count
            self._totals["bytes_out", ""] += sum(map(len, filter(None, map(itemgetter(2), records))))

    def end_batch(self) -> None:
        """Wait while the brokers are several batches behind. So a slow sink slows the source."""
        if self._sent_in_batch:
            self._output.drain(_ALWAYS_IN_FLIGHT + _BATCHES_IN_FLIGHT * self._sent_in_batch)
            self._sent_in_batch = 0

    def send_changes(self, changelog: TopicPartition, rows: Sequence[Row]) -> None:
        if rows:
            self._state.send_rows(changelog, rows)
            self._totals["records_out", changelog[0]] += len(rows)
            self._totals["bytes_out", ""] += sum(map(len, filter(None, map(itemgetter(1), rows))))

    def end_changes(self, rows: int) -> None:
        """Wait until the brokers have taken all but the last rows, or the commit could run out of time."""
        self._state.drain(rows)

    def commit_also(self, positions: Mapping[TopicPartition, Position]) -> None:
        """Have the next commit include a task that is not running yet."""
        self._standing |= positions
        for place in positions:
            self._committed.pop(place, None)

    def commit(self, positions: Mapping[TopicPartition, Position]) -> Mapping[TopicPartition, int]:
        now, self._sent_in_batch = time.monotonic(), 0
        positions, self._standing = {**self._standing, **positions}, {}
        for rules in self._topics.rules.values():
            rules.follow_clock()
        fresh = {place: at for place, (at, when) in self._committed.items() if now - when < _RECOMMIT_S}
        changed = {place: at for place, at in positions.items() if fresh.get(place) != at}
        if not (changed or self.has_work or self.loads):
            return {}
        # Even output that no input caused needs an offset: only that makes the task's next owner wait for it.
        changed = changed or (dict(positions) if self.has_work else {})
        offsets = [KafkaPartition(*place, at.offset, at.metadata) for place, at in changed.items()]
        offsets += as_offsets(self._topics.plan.slots_topic, self.loads)
        self.loads = {}
        self._at_brokers.start()
        self._output.flush()
        self._state.flush()
        ends, self._state.ends = self._state.ends, {}
        # The question about the topics, and the ledger's records, travel while the offsets do.
        confirm_topics = self._ledger.guard.ask(
            {self._topics.plan.control_topic, *(at[0] for at in (*changed, *ends))}
        )
        entries = self._ledger.entries(changed, ends)
        if self._state.transactional:
            self._state.send(entries)
            self._state.send_offsets(offsets, self._generation() or self._no_generation)
            confirm_topics()
            self._state.commit()
        else:
            confirm_topics()
            self._state.send(entries)
            self._commit_plainly(offsets)
        self._at_brokers.stop()
        self._totals["commits", ""] += 1
        self._committed = {place: self._committed[place] for place in positions if place not in changed}
        self._committed |= {place: (at, now) for place, at in changed.items()}
        return ends

    def committed_offsets(self) -> dict[TopicPartition, int]:
        return {place: position.offset for place, (position, _) in self._committed.items()}

    def abort_cause(self) -> KafkaError | None:
        return self._state.abort_cause()

    def discard(self) -> None:
        for producer in {self._output, self._state}:
            producer.discard()

    def _commit_plainly(self, offsets: list[KafkaPartition]) -> None:
        """Outside a transaction only a member can commit, and not in the moment that a rebalance ends."""
        self._state.flush()
        give_up_at = time.monotonic() + _REBALANCE_S
        while (failure := failure_of(partial(commit_offsets, self._consumer, offsets))) is not None:
            if not is_rebalance(failure) or time.monotonic() > give_up_at:
                raise KafkaException(failure)
            time.sleep(_REBALANCE_POLL_S)
