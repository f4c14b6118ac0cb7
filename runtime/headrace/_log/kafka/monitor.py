"""Asks the brokers, in the background, where the inputs end and whether the topics have changed."""

import time
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from headrace._data.event_time import wall_clock
from headrace._engine.commit import TopicPartition
from headrace._log.kafka.end_history import EndHistory
from headrace._log.kafka.errors import error_of
from headrace._log.kafka.offsets import OffsetQuery
from headrace._log.kafka.topics import Topics, request_descriptions, topic_info

_ENDS_EVERY_S = 0.5
_CHECK_EVERY_S = 3
_TRUSTED_FOR_S = 5
_SILENT_AFTER_S, _UNREACHABLE_AFTER_S = 9, 15


class Monitor:
    def __init__(self, admin: AdminClient, topics: Topics) -> None:
        self._admin = admin
        self._topics = topics
        self._ends: dict[TopicPartition, int] = {}
        self._last_offsets: dict[TopicPartition, int] = {}
        self._histories: dict[TopicPartition, EndHistory] = {}
        self._ends_queries = [OffsetQuery({})] * 2
        self._descriptions: dict[str, Future[Any]] = {}
        self._ends_asked_at = self._ends_known_at = 0.0
        self._asked_wall_clock = self._ends_wall_clock = 0
        self._checked_at = self._answered_at = time.monotonic()
        self.changed_topic: str | None = None
        """A topic that was deleted, replaced or given more partitions since the thread started."""

    @property
    def silent(self) -> bool:
        return time.monotonic() - self._answered_at > _SILENT_AFTER_S

    @property
    def unreachable(self) -> bool:
        return time.monotonic() - self._answered_at > _UNREACHABLE_AFTER_S

    def end_of(self, place: TopicPartition) -> int | None:
        """None while it is not known, or no longer."""
        return self._ends.get(place) if time.monotonic() - self._ends_known_at < _TRUSTED_FOR_S else None

    def seconds_behind(self, place: TopicPartition, offset: int) -> float:
        """For a partition whose end is known."""
        return self._histories[place].age_of(offset, time.monotonic())

    def empty_at(self, place: TopicPartition, offset: int) -> int | None:
        """The wall clock when the brokers last said that nothing lies past here, committed or not."""
        if self.end_of(place) is None or offset < self._last_offsets[place]:
            return None
        return self._ends_wall_clock

    def poll(self, places: Iterable[TopicPartition]) -> None:
        now = time.monotonic()
        self._admin.poll(0)
        if now - self._ends_asked_at >= _ENDS_EVERY_S and all(query.done() for query in self._ends_queries):
            try:
                self._ends, self._last_offsets = (query.result() for query in self._ends_queries)
                self._ends_known_at, self._ends_wall_clock = self._ends_asked_at, self._asked_wall_clock
                self._note_ends()
            except KafkaException:
                self._ends = {}
            places = list(places)
            self._ends_queries = [OffsetQuery.ends(self._admin, places, stable) for stable in (True, False)]
            self._ends_asked_at, self._asked_wall_clock = now, wall_clock()
        if self._descriptions and all(future.done() for future in self._descriptions.values()):
            self._compare_topics()
        if not self._descriptions and now - self._checked_at >= _CHECK_EVERY_S:
            self._checked_at = now
            self._descriptions = request_descriptions(self._admin, self._topics.info)

    def _note_ends(self) -> None:
        for place, end in self._ends.items():
            self._histories.setdefault(place, EndHistory()).note(self._ends_known_at, end)

    def _compare_topics(self) -> None:
        descriptions, self._descriptions = self._descriptions, {}
        for topic, future in descriptions.items():
            try:
                now, before = topic_info(future.result()), self._topics.info[topic]
                if (now.id, now.partitions) != (before.id, before.partitions):
                    self.changed_topic = topic
                self._answered_at = self._checked_at
            except KafkaException as exception:
                if error_of(exception).code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                    self.changed_topic = topic
