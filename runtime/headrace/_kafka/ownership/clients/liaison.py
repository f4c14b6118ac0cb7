"""Runs the state machine on the real clock, and does its errands."""

import logging
import time
import uuid
from collections import deque
from itertools import chain

from confluent_kafka.admin import AdminClient

from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.committed import CommittedOffsets
from headrace._kafka.ownership import events
from headrace._kafka.ownership.clients.control_log import ControlLog
from headrace._kafka.ownership.clients.fencer import Fencer
from headrace._kafka.ownership.clients.group import Group
from headrace._kafka.ownership.clients.load_board import LoadBoard
from headrace._kafka.ownership.events import Duty, Event
from headrace._kafka.ownership.machine import Ownership
from headrace._kafka.ownership.records import Drop, Profile
from headrace._kafka.topics.topics import Topics

_TICK_S = 0.1

log = logging.getLogger(__name__)


class Liaison:
    def __init__(
        self,
        profile: Profile,
        topics: Topics,
        settings: ClientSettings,
        admin: AdminClient,
        committed: CommittedOffsets,
    ) -> None:
        control, failover_s = topics.plan.control_topic, settings.session_timeout_ms / 1000
        self.machine = Ownership(profile, uuid.uuid4().hex[:12], failover_s, time.monotonic())
        self.duties: deque[Duty] = deque()
        """For the main loop, in order."""
        self.group = Group(settings, admin, control, sum(topics.layout.widths))
        self._loads = LoadBoard(committed, topics.plan.slots_topic)
        self._log = ControlLog(settings, admin, control)
        self._fencer = Fencer(settings, control)
        self._tick_at = 0.0

    def poll(self) -> None:
        if read := self._log.read():
            self.tell(read)
        for event in chain(self.group.events(), self._fencer.events(), self._loads.events()):
            self.tell(event)
        if time.monotonic() >= self._tick_at:
            self.tell(events.Tick())

    def tell(self, event: Event) -> None:
        now = time.monotonic()
        self._tick_at = now + _TICK_S
        for action in self.machine.handle(event, now):
            match action:
                case events.Append(record):
                    if isinstance(record, Drop) and record.sessions[0][0] != self.machine.name:
                        log.info("The group has dropped %s", ", ".join(name for name, _ in record.sessions))
                    self._log.append(record)
                case events.Trim(offset):
                    self._log.trim(offset)
                case events.Describe(question):
                    self.group.describe(question)
                case events.Fence(session):
                    log.info("Fencing %s, to take over its tasks", session[0])
                    self._fencer.fence(session)
                case events.Measure(slots):
                    self._loads.ask(slots)
                case _:
                    self.duties.append(action)

    def close(self) -> None:
        self._fencer.close()
        self._log.close()
        self.group.close()
