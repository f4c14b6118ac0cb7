"""A thread's place in the consumer group, which says who is alive and who plans.

Threads subscribe to the control topic, and the holder of its one partition is the planner. The sticky
assignor never takes that from a live member, so a rebalance has one round and revokes nothing.
"""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

from confluent_kafka import Consumer, ConsumerGroupState
from confluent_kafka import TopicPartition as KafkaPartition
from confluent_kafka.admin import AdminClient

from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.fetcher import wake_fetches
from headrace._kafka.client.groups import GroupDescriber
from headrace._kafka.ownership.events import Described, Event, Rebalanced, Roster

_LEAVE_TIMEOUT_S, _CLOSE_TIMEOUT_S = 5, 2


class Group:
    def __init__(self, settings: ClientSettings, admin: AdminClient, topic: str, tasks: int) -> None:
        self.consumer = Consumer(settings.group_member(tasks))
        """It also fetches the tasks' input. Its callbacks run inside `consume`, and only take notes."""
        self.rebalances = 0
        self.needs_rebalance = False
        """A static member that restarts gets its predecessor's partitions, even if that was of version 1
        and subscribed to another topic. Only leaving and joining again mends that."""
        self._describer = GroupDescriber(settings.app.application_id, admin, settings.open_quiet_admin)
        self._topic = topic
        self._is_planner = False
        self._is_assigned = False
        self._established_as: str | None = None
        self._has_rebalanced = False
        self._asked: tuple[int, bytes, Future[Any]] | None = None
        self.consumer.subscribe([topic], on_assign=self._gained, on_revoke=self._lost, on_lost=self._lost)

    @property
    def is_established(self) -> bool:
        """Whether only another process could fence it.

        A coordinator stores a member's id as it gives it an assignment. Until then, the next coordinator
        knows only the id before it. And after a rejoin, a late request may still carry that earlier id.
        """
        return self._established_as is not None and self._established_as == self.consumer.memberid()

    def describe(self, question: int) -> None:
        self._asked = (question, self.consumer.consumer_group_metadata(), self._describer.ask())

    def events(self) -> Iterator[Event]:
        if self._has_rebalanced:
            self._has_rebalanced = False
            wake_fetches(self.consumer)
            # Not in a callback: one that runs as the consumer closes would wait for this for ever.
            yield Rebalanced(self.consumer.consumer_group_metadata(), self._is_planner)
        if self._asked is not None and self._asked[2].done():
            (question, generation, answer), self._asked = self._asked, None
            yield Described(
                question, None if answer.exception() else self._roster(answer.result(), generation)
            )

    def leave(self) -> None:
        """Closing alone would keep a static member's place until its session times out."""
        self.consumer.unsubscribe()
        deadline = time.monotonic() + _LEAVE_TIMEOUT_S
        while self.consumer.memberid() and time.monotonic() < deadline:
            self.consumer.consume(1000, 0.02)

    def close(self) -> None:
        self._describer.close()
        # During a rebalance, close() waits for every other member, the dead ones too.
        closing = threading.Thread(target=self.consumer.close, daemon=True)
        closing.start()
        closing.join(_CLOSE_TIMEOUT_S)

    def _roster(self, group: Any, generation: bytes) -> Roster | None:
        me = next((each for each in group.members if each.member_id == self.consumer.memberid()), None)
        if me is None:
            return None
        if self._is_assigned:
            self._established_as = me.member_id
        names = frozenset(each.group_instance_id or each.member_id for each in group.members)
        if group.state != ConsumerGroupState.STABLE:
            return Roster(names, generation, has_older_threads=None)
        held = {at.topic for each in group.members for at in each.assignment.topic_partitions}
        mine = {at.topic for at in me.assignment.topic_partitions}
        self.needs_rebalance = self._topic not in held or bool(mine - {self._topic})
        return Roster(names, generation, has_older_threads=bool(held - {self._topic}))

    def _has_first(self, partitions: list[KafkaPartition]) -> bool:
        return any((each.topic, each.partition) == (self._topic, 0) for each in partitions)

    def _gained(self, consumer: Consumer, partitions: list[KafkaPartition]) -> None:
        # Every thread reads the control topic with another client, so this one is never assigned it.
        consumer.incremental_assign([])
        self.rebalances += 1
        self._is_planner |= self._has_first(partitions)
        self._is_assigned = self._has_rebalanced = True

    def _lost(self, consumer: Consumer, partitions: list[KafkaPartition]) -> None:
        consumer.incremental_unassign([])
        self._is_planner &= not self._has_first(partitions)
        self._is_assigned, self._has_rebalanced = False, True
