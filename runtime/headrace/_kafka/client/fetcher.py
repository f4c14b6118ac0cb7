"""Gives a consumer partitions, so that it begins to fetch them at once."""

import contextlib
from collections.abc import Mapping

from confluent_kafka import OFFSET_END, Consumer, KafkaException
from confluent_kafka import TopicPartition as KafkaPartition

from headrace._engine.commit import TopicPartition

_LOOK_UP_S = 0.2


def wake_fetches(consumer: Consumer) -> None:
    """A rebalance pauses every partition, and librdkafka may notice its end only a second later.

    Any request to their leaders makes it look.
    """
    if places := [KafkaPartition(each.topic, each.partition, OFFSET_END) for each in consumer.assignment()]:
        with contextlib.suppress(KafkaException):
            consumer.offsets_for_times(places, timeout=_LOOK_UP_S)


class Fetcher:
    def __init__(self, consumer: Consumer) -> None:
        self._consumer = consumer
        self._looked_up: set[str] = set()

    def fetch_from(self, offsets: Mapping[TopicPartition, int]) -> None:
        for topic in {topic for topic, _ in offsets} - self._looked_up:
            self._looked_up.add(topic)
            # Left alone, a consumer that is already connected looks for a new topic only once a second.
            with contextlib.suppress(KafkaException):
                self._consumer.list_topics(topic, timeout=_LOOK_UP_S)
        self._consumer.incremental_assign([KafkaPartition(*place, at) for place, at in offsets.items()])
