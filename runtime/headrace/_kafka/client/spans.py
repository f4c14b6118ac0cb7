"""Reads a stretch of some partitions, for a caller that can wait."""

import contextlib
import time
from collections.abc import Generator, Iterable, Mapping
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException
from confluent_kafka import TopicPartition as KafkaPartition
from confluent_kafka.admin import AdminClient

from headrace._engine.commit import TopicPartition
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.offsets import OffsetQuery

_PATIENCE_S = 10
_POLL_S = 0.01
_RECORDS_AT_ONCE = 1000

Spans = Mapping[TopicPartition, tuple[int, int]]
"""By partition, a first offset and an end."""


def whole_spans(admin: AdminClient, places: Iterable[TopicPartition]) -> Spans:
    """All that is committed now. Raises KafkaException."""
    places = [*places]
    queries = OffsetQuery.starts(admin, places), OffsetQuery.ends(admin, places, stable=True)
    starts, ends = (query.result() for query in queries)
    return {place: (starts[place], ends[place]) for place in places}


def read_spans(settings: ClientSettings, spans: Spans) -> Generator[Any]:
    """Gives messages, each partition's in order. Raises KafkaException."""
    if not (ends := {place: end for place, (start, end) in spans.items() if start < end}):
        return
    # Retention may take the first records meanwhile.
    config = settings.reader() | {"fetch.wait.max.ms": 10, "auto.offset.reset": "earliest"}
    with contextlib.closing(Consumer(config)) as consumer:
        consumer.assign([KafkaPartition(*place, spans[place][0]) for place in ends])
        heard_at = time.monotonic()
        while ends:
            messages: list[Any] = consumer.consume(_RECORDS_AT_ONCE, _POLL_S)
            if not messages and time.monotonic() - heard_at > _PATIENCE_S:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            for message in messages:
                if (error := message.error()) is not None and error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                if (end := ends.get(place := (message.topic(), message.partition()))) is None:
                    continue
                if error is None and message.offset() < end:
                    yield message
                if message.offset() + (error is None) >= end:
                    del ends[place]
            heard_at = time.monotonic() if messages else heard_at
