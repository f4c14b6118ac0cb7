"""Requests to a group's coordinator, through the admin client.

If one times out before the coordinator is found, librdkafka aborts the process on finding it. So each gets
the longest timeout there is, and the caller stops waiting by itself.
"""

from concurrent.futures import Future, wait
from typing import TypeVar

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ConsumerGroupDescription  # type: ignore[attr-defined]

_LONGEST_TIMEOUT_S = 3600
T = TypeVar("T")


def describe_group(admin: AdminClient, group: str) -> Future[ConsumerGroupDescription]:
    return admin.describe_consumer_groups([group], request_timeout=_LONGEST_TIMEOUT_S)[group]


def offsets_of_group(admin: AdminClient, group: str) -> Future[ConsumerGroupTopicPartitions]:
    asked = [ConsumerGroupTopicPartitions(group)]
    return admin.list_consumer_group_offsets(asked, request_timeout=_LONGEST_TIMEOUT_S)[group]


def delete_group(admin: AdminClient, group: str) -> Future[None]:
    return admin.delete_consumer_groups([group], request_timeout=_LONGEST_TIMEOUT_S)[group]


def answer_within(timeout_s: float, request: Future[T]) -> T:
    """Raises KafkaException."""
    if not wait([request], timeout_s).done:
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "the group's coordinator did not answer"))
    return request.result()
