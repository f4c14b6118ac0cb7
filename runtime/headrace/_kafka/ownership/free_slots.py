"""Notices slots that the group has left with no owner, since only another rebalance shares them out.

A static member that restarts gets its old assignment back, with no rebalance. So nobody is given slots
that were added meanwhile, nor one that its predecessor was giving up. Either way the thread is new, so
each one looks until it has once seen every slot held.
"""

import time
from concurrent.futures import Future
from typing import Any

from confluent_kafka import ConsumerGroupState
from confluent_kafka.admin import AdminClient

from headrace._kafka.client.groups import describe_group

_CHECK_EVERY_S, _GIVE_UP_AFTER_S = 3, 60
# One check may fall between the two rounds of a rebalance. The holder of slot 0 acts before the others,
# so that a whole app that has restarted does not leave the group at once.
_CHECKS_WITH_SLOT_0, _CHECKS_WITHOUT = 2, 4


class FreeSlots:
    def __init__(self, admin: AdminClient, group: str, slots: int) -> None:
        self.need_a_rebalance = False
        self._admin = admin
        self._group = group
        self._slots = set(range(slots))
        self._description: Future[Any] | None = None
        self._asked_at = time.monotonic()
        self._checks_in_a_row = 0
        self._all_held = False

    def poll(self, own: set[int]) -> None:
        """For a thread that has joined. An earlier answer could be from before its own assignment."""
        if self._description is not None and self._description.done():
            self._checks_in_a_row = self._checks_in_a_row + 1 if self._shows_any(self._description) else 0
            enough = _CHECKS_WITH_SLOT_0 if 0 in own else _CHECKS_WITHOUT
            self.need_a_rebalance = self._checks_in_a_row >= enough
            self._description = None
        wait_s = _CHECK_EVERY_S if self._description is None else _GIVE_UP_AFTER_S
        if not self._all_held and time.monotonic() - self._asked_at >= wait_s:
            self._asked_at = time.monotonic()
            self._description = describe_group(self._admin, self._group)

    def _shows_any(self, answer: Future[Any]) -> bool:
        if answer.exception() or (group := answer.result()).state != ConsumerGroupState.STABLE:
            return False
        held = {at.partition for member in group.members for at in member.assignment.topic_partitions}
        self._all_held = held >= self._slots
        return not self._all_held
