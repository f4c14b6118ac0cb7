"""Starts a transactional producer, which fences every earlier one with its id."""

import time
from collections.abc import Callable
from functools import partial

from confluent_kafka import KafkaException, Producer

from headrace._kafka.client.errors import failure_of

_TIMEOUT_S = 5
_HASTY_TRIES, _HASTY_S, _HASTY_CONNECTS = 2, 0.05, 3


def connected(producer: Producer, topic: str) -> Producer:
    """Asking for metadata connects at once. Left alone, a producer waits half a second."""
    # The first answer may come over the bootstrap connection, which is then closed.
    for _ in range(2):
        producer.list_topics(topic, timeout=_TIMEOUT_S)
    return producer


def initialised(make: Callable[[], Producer], topic: str) -> Producer:
    """Raises KafkaException.

    If an earlier producer left a transaction open, brokers abort it and tell the caller to ask again.
    librdkafka does that half a second later, and a new producer does it at once.
    """
    for _ in range(_HASTY_TRIES):
        began = time.monotonic()
        producer = connected(make(), topic)
        patience_s = min(_TIMEOUT_S, _HASTY_S + _HASTY_CONNECTS * (time.monotonic() - began))
        if (failure := failure_of(partial(producer.init_transactions, patience_s))) is None:
            return producer
        if not failure.retriable():
            raise KafkaException(failure)
        del producer
    producer = connected(make(), topic)
    producer.init_transactions(_TIMEOUT_S)
    return producer
