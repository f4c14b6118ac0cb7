"""Reads the first and last records of topics, to learn how they are partitioned before any is processed."""

import contextlib
import time
from collections.abc import Iterator

from confluent_kafka import Consumer, KafkaException
from confluent_kafka import TopicPartition as KafkaPartition
from confluent_kafka.admin import AdminClient

from headrace._engine.commit import TopicPartition
from headrace._kafka.client.batches import Batches
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.offsets import OffsetQuery
from headrace._serdes.records import RawRecord

_RECORDS = 100
_POLL_S, _LONGEST_S = 0.01, 1.5


def sample(
    admin: AdminClient, settings: ClientSettings, topic: str, partitions: int
) -> Iterator[list[RawRecord]]:
    """Batches of one partition each. It gives up on slow brokers, since every record is checked again."""
    places = [(topic, number) for number in range(partitions)]
    with contextlib.suppress(KafkaException):
        queries = OffsetQuery.starts(admin, places), OffsetQuery.ends(admin, places, stable=True)
        starts, ends = (query.result() for query in queries)
        firsts = {at: starts[at] for at in places if starts[at] < ends[at]}
        lasts = {at: ends[at] - _RECORDS for at in firsts if ends[at] - _RECORDS > starts[at]}
        if firsts:
            with contextlib.closing(Consumer(settings.reader() | {"fetch.wait.max.ms": 10})) as consumer:
                yield from _read(consumer, firsts)
                yield from _read(consumer, lasts)


def _read(consumer: Consumer, offsets: dict[TopicPartition, int]) -> Iterator[list[RawRecord]]:
    consumer.incremental_assign([KafkaPartition(*place, offset) for place, offset in offsets.items()])
    unread, deadline = set(offsets), time.monotonic() + _LONGEST_S
    while unread and time.monotonic() < deadline:
        batches = Batches(consumer.consume(_RECORDS * 10, _POLL_S))
        yield from batches.records.values()
        read = {
            at
            for at in unread
            if batches.records[at] and batches.records[at][-1].offset() >= offsets[at] + _RECORDS
        }
        read |= unread & batches.ends.keys()
        consumer.incremental_unassign([KafkaPartition(*place) for place in read])
        unread -= read
    consumer.incremental_unassign([KafkaPartition(*place) for place in unread])
