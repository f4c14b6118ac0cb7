"""Which thread holds each slot, and where its instance listens.

A thread writes that as the metadata of its slots' offsets, in a group that has no members. So it never
touches the app's own group, and cannot disturb a rebalance. An entry is only a hint: the thread that it
names checks for itself that it has the task. A background thread with a consumer of its own does the work.
"""

import logging
import threading

import msgspec
from confluent_kafka import Consumer, KafkaException
from confluent_kafka import TopicPartition as KafkaPartition

from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.errors import error_of
from headrace._kafka.client.offsets import commit_offsets
from headrace._kafka.ownership.owner import Owner

_TIMEOUT_S, _CLOSE_TIMEOUT_S = 5, 1
_EVERY_S, _AT_MOST_EVERY_S = 5, 0.1

log = logging.getLogger(__name__)


class SlotOwners:
    def __init__(self, settings: ClientSettings, topic: str, slots: int, me: Owner) -> None:
        self.trouble: str | None = None
        """Why the last attempt to read or write failed."""
        self._topic = topic
        self._slots = slots
        self._me = me
        self._held: frozenset[int] = frozenset()
        self._others: dict[int, Owner] = {}
        self._due, self._closed = threading.Event(), threading.Event()
        consumer = Consumer(settings.reader() | {"group.id": topic, "log_level": 0})
        self._background = threading.Thread(target=self._run, args=(consumer,), daemon=True)
        self._background.start()

    def of(self, slot: int) -> Owner | None:
        return self._me if slot in self._held else self._others.get(slot)

    def hold(self, slots: set[int]) -> None:
        if slots != self._held:
            self._held = frozenset(slots)
            self.refresh()

    def refresh(self) -> None:
        self._due.set()

    def close(self) -> None:
        self._closed.set()
        self._due.set()
        self._background.join(_CLOSE_TIMEOUT_S)

    def _run(self, consumer: Consumer) -> None:
        while not self._closed.wait(_AT_MOST_EVERY_S):
            self._due.clear()
            try:
                # Errors would pile up in its queue.
                consumer.consume(100, 0)
                self._exchange(consumer)
                self.trouble = None
            except KafkaException as exception:
                group = f"the group {self._topic}, which needs the ACL Read,"
                trouble = f"{group} does not give the other instances: {error_of(exception).str()}"
                if trouble != self.trouble:
                    log.warning("Queries may fail, because %s", trouble)
                self.trouble = trouble
            self._due.wait(_EVERY_S)
        consumer.close()

    def _exchange(self, consumer: Consumer) -> None:
        places = [KafkaPartition(self._topic, slot) for slot in range(self._slots)]
        stored = {each.partition: _decode(each.metadata) for each in consumer.committed(places, _TIMEOUT_S)}
        self._others = {slot: owner for slot, owner in stored.items() if owner and owner != self._me}
        mine = msgspec.json.encode(self._me).decode()
        if wrong := [slot for slot in self._held if stored.get(slot) != self._me]:
            commit_offsets(consumer, [KafkaPartition(self._topic, slot, 0, mine) for slot in wrong])


def _decode(metadata: str | None) -> Owner | None:
    try:
        return msgspec.json.decode(metadata or "", type=Owner)
    except msgspec.DecodeError:
        return None
