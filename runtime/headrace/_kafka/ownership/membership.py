"""A thread's place in the consumer group, and the slots that it holds.

The group shares out the partitions of the slots topic. Whoever holds its partition N runs partition N
of every sub-topology, which keeps joined partitions together where librdkafka's assignor would not.
The callbacks run inside `consume`.
"""

import time
from collections.abc import Callable
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException
from confluent_kafka import TopicPartition as KafkaPartition

from headrace._kafka.client.errors import error_of, raise_if_lasting
from headrace._kafka.client.offsets import commit_offsets

_LEAVE_TIMEOUT_S = 5


class Membership:
    """`release(slots, still_owner)` must close the slots' tasks, and must not raise."""

    def __init__(self, consumer: Consumer, topic: str, release: Callable[[set[int], bool], None]) -> None:
        self.slots: set[int] = set()
        self.joined = False
        self.rebalances = 0
        self._confirmed_as: str | None = None
        self._consumer = consumer
        self._topic = topic
        self._release = release
        consumer.subscribe([topic], on_assign=self._assigned, on_revoke=self._revoked, on_lost=self._lost)

    def confirmed(self) -> bool:
        """Whether the coordinator counts us as the member just now. Raises FencedError if another is."""
        self._confirmed_as = self._consumer.memberid()
        # With no id we are joining anew, and the coordinator would take us for our own predecessor.
        if not self._confirmed_as:
            return False
        try:
            commit_offsets(self._consumer, [KafkaPartition(self._topic, 0, 0)])
        except KafkaException as exception:
            raise_if_lasting(error_of(exception), "commit offsets")
            return False
        return True

    @property
    def was_evicted(self) -> bool:
        """Since it was confirmed. Evicted during a rebalance, librdkafka rejoins and reports no loss."""
        return bool(self._confirmed_as) and self._consumer.memberid() != self._confirmed_as

    def proof(self) -> Any:
        """For a commit. A new member's would pass, though others may have run our tasks meanwhile."""
        metadata = self._consumer.consumer_group_metadata()
        if self.was_evicted:
            raise KafkaException(KafkaError(KafkaError._ASSIGNMENT_LOST, "the group evicted this thread"))
        return metadata

    def leave(self) -> None:
        """Closing alone would keep a static member's place until its session times out."""
        self._consumer.unsubscribe()
        deadline = time.monotonic() + _LEAVE_TIMEOUT_S
        while self._consumer.memberid() and time.monotonic() < deadline:
            self._consumer.consume(1000, 0.02)

    def _assigned(self, consumer: Consumer, partitions: list[KafkaPartition]) -> None:
        # The slots topic has no input, so it is never assigned.
        consumer.incremental_assign([])
        self.slots |= {each.partition for each in partitions}
        self.joined = True
        self.rebalances += 1

    def _revoked(
        self, consumer: Consumer, partitions: list[KafkaPartition], still_owner: bool = True
    ) -> None:
        slots = {each.partition for each in partitions}
        self.slots -= slots
        self._release(slots, still_owner)
        consumer.incremental_unassign([])

    def _lost(self, consumer: Consumer, partitions: list[KafkaPartition]) -> None:
        self.joined = False
        self._revoked(consumer, partitions, still_owner=False)
