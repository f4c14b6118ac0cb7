"""Where owners publish their slots' loads: the metadata of the group's offsets in the slots topic.

A load thus outlives its slot's owner and the planner, and takes no room in the control topic.
"""

from collections.abc import Iterator, Mapping
from concurrent.futures import Future

import msgspec
from confluent_kafka import TopicPartition as KafkaPartition

from headrace._engine.commit import TopicPartition
from headrace._kafka.client.committed import CommittedOffsets
from headrace._kafka.ownership.events import Measured
from headrace._serdes.records import Position


class _Note(msgspec.Struct):
    load: float


def as_offsets(topic: str, loads: Mapping[int, float]) -> list[KafkaPartition]:
    """For an owner to add to its next commit."""
    notes = {slot: msgspec.json.encode(_Note(round(load, 3))).decode() for slot, load in loads.items()}
    return [KafkaPartition(topic, slot, 0, note) for slot, note in notes.items()]


class LoadBoard:
    def __init__(self, committed: CommittedOffsets, topic: str) -> None:
        self._committed = committed
        self._topic = topic
        self._asked: Future[dict[TopicPartition, Position]] | None = None

    def ask(self, slots: int) -> None:
        self._asked = self._asked or self._committed.ask((self._topic, slot) for slot in range(slots))

    def events(self) -> Iterator[Measured]:
        if self._asked is not None and self._asked.done():
            answer, self._asked = self._asked, None
            if not answer.exception():
                yield Measured({slot: _load(at.metadata) for (_, slot), at in answer.result().items()})


def _load(metadata: str) -> float:
    try:
        return msgspec.json.decode(metadata, type=_Note).load
    except msgspec.DecodeError:
        return 0
