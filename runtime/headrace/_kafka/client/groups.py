"""Requests to a group's coordinator, for which the caller must keep its own deadline.

If an admin request times out before the coordinator is found, librdkafka aborts the process on finding it.
So each gets the longest timeout there is. A client also remembers the first coordinator that it finds, and
waits for ever if that broker has left the cluster.
"""

import contextlib
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ConsumerGroupDescription  # type: ignore[attr-defined]

from headrace._kafka.client.errors import error_of

_LONGEST_TIMEOUT_S = 3600
_FROM_THE_COORDINATOR = {KafkaError.COORDINATOR_LOAD_IN_PROGRESS, KafkaError.GROUP_AUTHORIZATION_FAILED}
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


class GroupDescriber:
    """Describes a group wherever its coordinator moves, which takes a new admin client each time."""

    def __init__(self, group: str, admin: AdminClient, new_admin: Callable[[], AdminClient]) -> None:
        self._group = group
        self._admin = admin
        self._new_admin = new_admin
        self._own_admin = contextlib.ExitStack()
        self._last: Future[ConsumerGroupDescription] | None = None

    def ask(self) -> Future[ConsumerGroupDescription]:
        """Gives up on the last request, if that is still unanswered."""
        if self._last is not None and not _reached_coordinator(self._last):
            self._own_admin.close()
            self._admin = self._own_admin.enter_context(self._new_admin())
        self._last = describe_group(self._admin, self._group)
        return self._last

    def close(self) -> None:
        self._own_admin.close()


def _reached_coordinator(request: Future[T]) -> bool:
    if not request.done():
        return False
    failure = request.exception()
    return not isinstance(failure, KafkaException) or error_of(failure).code() in _FROM_THE_COORDINATOR
