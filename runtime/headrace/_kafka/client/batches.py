"""Sorts what a consumer returns by partition."""

import logging
from bisect import bisect_left
from collections import defaultdict
from itertools import groupby
from typing import Any

from confluent_kafka import KafkaError, Message

from headrace._engine.commit import TopicPartition

log = logging.getLogger(__name__)


class Batches:
    def __init__(self, messages: list[Any]) -> None:
        self.records: dict[TopicPartition, list[Any]] = defaultdict(list)
        self.ends: dict[TopicPartition, int] = {}
        """Where a partition had nothing more, if that is past its records."""
        self.errors: list[tuple[KafkaError, TopicPartition]] = []
        # Records come in long runs of one partition, and groupby finds those with no Python code for each.
        for topic, of_topic in groupby(messages, Message.topic):
            for partition, run in groupby(of_topic, Message.partition):
                place: Any = (topic, partition)
                self._add(place, [*run])

    def drop_repeats(self, place: TopicPartition, fetched_to: int) -> None:
        """A rebalance pauses and rewinds partitions from another thread, and may miss the batch in hand."""
        records = self.records[place]
        if records and records[0].offset() < fetched_to:
            log.info("Skipping records of %s[%d] that came again, below offset %d", *place, fetched_to)
            del records[: bisect_left(records, fetched_to, key=lambda record: record.offset())]

    def _add(self, place: TopicPartition, run: list[Any]) -> None:
        if not any(map(Message.error, run)):
            self.records[place] += run
            self.ends.pop(place, None)
            return
        for message in run:
            if (error := message.error()) is None:
                self.records[place].append(message)
                self.ends.pop(place, None)
            elif error.code() == KafkaError._PARTITION_EOF:
                self.ends[place] = message.offset()
            else:
                self.errors.append((error, place))
