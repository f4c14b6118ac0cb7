"""Reads the group's committed offsets.

With a consumer of its own, since librdkafka's admin client crashes the process when the coordinator has
moved. That call blocks, so it runs on another thread.
"""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from confluent_kafka import Consumer, KafkaException
from confluent_kafka import TopicPartition as KafkaPartition

from headrace._engine.commit import TopicPartition
from headrace._kafka.client.clients import ClientSettings
from headrace._serdes.records import Position

_TIMEOUT_S = 2


class CommittedOffsets:
    def __init__(self, settings: ClientSettings, stable: bool = True) -> None:
        isolation = "read_committed" if stable else "read_uncommitted"
        self._consumer = Consumer(settings.reader() | {"log_level": 0, "isolation.level": isolation})
        self._background = ThreadPoolExecutor(1)

    def ask(self, places: Iterable[TopicPartition]) -> Future[dict[TopicPartition, Position]]:
        """Those that have an offset. If it is `stable`, only once no open transaction can still change it."""
        return self._background.submit(self._read, [KafkaPartition(*place) for place in places])

    def group_metadata(self) -> bytes:
        """It names the group, and no member or generation."""
        metadata: bytes = self._consumer.consumer_group_metadata()
        return metadata

    def close(self) -> None:
        self._background.shutdown(cancel_futures=True)
        self._consumer.close()

    def _read(self, places: list[KafkaPartition]) -> dict[TopicPartition, Position]:
        positions = {}
        try:
            answers = self._consumer.committed(places, _TIMEOUT_S)
        except KafkaException:
            # With no ACL on the group, the call only times out, and the cause waits in the queue.
            if (event := self._consumer.poll(0)) is not None and (cause := event.error()) is not None:
                raise KafkaException(cause) from None
            raise
        for answer in answers:
            if answer.error is not None:
                raise KafkaException(answer.error)
            if answer.offset >= 0:
                positions[answer.topic, answer.partition] = Position(answer.offset, answer.metadata or "")
        return positions
