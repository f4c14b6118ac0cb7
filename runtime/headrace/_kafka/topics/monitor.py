"""Asks the brokers, in the background, where the inputs end and whether the topics have changed."""

import time
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from headrace._engine.commit import TopicPartition
from headrace._kafka.client.errors import error_of
from headrace._kafka.client.offsets import OffsetQuery
from headrace._kafka.topics.end_history import EndHistory
from headrace._kafka.topics.patterns import PatternWatch
from headrace._kafka.topics.topics import Topics, request_descriptions, topic_info

_ENDS_EVERY_S, _ANSWERED_AFTER_S = 0.5, 0.05
_CHECK_EVERY_S = 3
_TRUSTED_FOR_S = 4.5
_SILENT_AFTER_S, _UNREACHABLE_AFTER_S = 9, 15
_WHILE_QUIET_PER_PARTITION_S, _WHILE_QUIET_AT_MOST_S = 0.025, 10


def asking_interval_s(partitions: int, is_quiet: bool) -> float:
    """Asking takes CPU for each partition, which a wide app with no input should not spend."""
    quiet_s = min(partitions * _WHILE_QUIET_PER_PARTITION_S, _WHILE_QUIET_AT_MOST_S) if is_quiet else 0
    return max(_ENDS_EVERY_S, quiet_s)


class Monitor:
    def __init__(self, admin: AdminClient, topics: Topics) -> None:
        self._admin = admin
        self._topics = topics
        self._patterns = PatternWatch(admin, topics.plan)
        self._ends: dict[TopicPartition, int] = {}
        self._histories: dict[TopicPartition, EndHistory] = {}
        self._ends_query: OffsetQuery | None = None
        self._descriptions: dict[str, Future[Any]] = {}
        self._ends_asked_at = self._ends_known_at = self._interval_s = 0.0
        self._checked_at = self._all_checked_at = self._answered_at = time.monotonic()
        self.changed_topic: str | None = None
        """A topic that was deleted, replaced, widened or first matched since the thread started."""

    @property
    def silent(self) -> bool:
        return time.monotonic() - self._answered_at > _SILENT_AFTER_S

    @property
    def unreachable(self) -> bool:
        return time.monotonic() - self._answered_at > _UNREACHABLE_AFTER_S

    @property
    def ends_age_s(self) -> float:
        return time.monotonic() - self._ends_known_at

    def end_of(self, place: TopicPartition) -> int | None:
        """None while it is not known, or no longer."""
        age = time.monotonic() - self._ends_known_at
        return self._ends.get(place) if age < self._interval_s + _TRUSTED_FOR_S else None

    def seconds_behind(self, place: TopicPartition, offset: int) -> float:
        """For a partition whose end is known."""
        return self._histories[place].age_of(offset, time.monotonic())

    def poll(self, places: Iterable[TopicPartition], is_quiet: bool) -> None:
        now = time.monotonic()
        self._admin.poll(0)
        self.changed_topic = self.changed_topic or self._patterns.new_topic()
        if (
            now - self._ends_asked_at >= _ANSWERED_AFTER_S
            and self._ends_query is not None
            and self._ends_query.done()
        ):
            try:
                self._ends, self._ends_known_at = self._ends_query.result(), self._ends_asked_at
                self._interval_s = 0
                self._note_ends()
            except KafkaException:
                self._ends = {}
            self._ends_query = None
        interval_s = asking_interval_s(len(self._ends), is_quiet)
        self._interval_s = max(self._interval_s, interval_s)
        if self._ends_query is None and now - self._ends_asked_at >= interval_s:
            self._ends_query, self._ends_asked_at = OffsetQuery.ends(self._admin, places, stable=True), now
        if self._descriptions and all(future.done() for future in self._descriptions.values()):
            self._compare_topics()
        if not self._descriptions and now - self._checked_at >= _CHECK_EVERY_S:
            self._checked_at = now
            # In between, the smallest topic shows that the brokers answer.
            topics = [self._topics.plan.positions_topic]
            if now - self._all_checked_at >= interval_s:
                topics, self._all_checked_at = [*self._topics.info], now
            self._descriptions = request_descriptions(self._admin, topics)

    def close(self) -> None:
        self._patterns.close()

    def _note_ends(self) -> None:
        for place, end in self._ends.items():
            self._histories.setdefault(place, EndHistory()).note(self._ends_known_at, end)

    def _compare_topics(self) -> None:
        descriptions, self._descriptions = self._descriptions, {}
        for topic, future in descriptions.items():
            try:
                now, before = topic_info(future.result()), self._topics.info[topic]
                # A resize widens the slots topic, which matters to no task.
                is_widened = now.partitions != before.partitions and topic != self._topics.plan.slots_topic
                if now.id != before.id or is_widened:
                    self.changed_topic = topic
                self._answered_at = self._checked_at
            except KafkaException as exception:
                if error_of(exception).code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                    self.changed_topic = topic
