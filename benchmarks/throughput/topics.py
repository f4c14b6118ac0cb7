"""Preloaded input, and what the broker knows of an app's progress."""

import contextlib
import functools
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    Message,
    Producer,
    TopicPartition,
)

from benchmarks.throughput.workloads import Record, Workload
from tests.harness.kafka import KafkaCluster

_ONLY_ERRORS = {"delivery.report.only.error": True}


def producer_for(kafka: KafkaCluster, more: Mapping[str, object] | None = None) -> Producer:
    settings = {"partitioner": "murmur2_random", "compression.type": "lz4", "queue.buffering.max.messages": 0}
    return Producer(
        {"bootstrap.servers": kafka.bootstrap_servers, "enable.idempotence": True, **settings, **(more or {})}
    )


def load(kafka: KafkaCluster, topic: str, records: Iterable[Record]) -> None:
    _produce(producer_for(kafka, _ONLY_ERRORS), topic, records)


def stage(kafka: KafkaCluster, topic: str, records: Iterable[Record]) -> Callable[[], None]:
    """Load records in an open transaction. The function that is returned shows them all at once."""
    producer = producer_for(
        kafka, {"transactional.id": topic, "transaction.timeout.ms": 900_000, **_ONLY_ERRORS}
    )
    producer.init_transactions()
    producer.begin_transaction()
    _produce(producer, topic, records)
    return producer.commit_transaction


def _produce(producer: Producer, topic: str, records: Iterable[Record]) -> None:
    for number, (key, value, timestamp) in enumerate(records):
        producer.produce(topic, value, key, -1, None, None, timestamp)
        if number % 10_000 == 0:
            producer.poll(0)
    producer.flush()


@functools.cache
def preloaded(kafka: KafkaCluster, workload: Workload) -> dict[str, str]:
    topics = {}
    for role, records in workload.inputs().items():
        topics[role] = f"{workload.label}-{role}"
        policy = "compact" if role == "table" else "delete"
        kafka.create_topic(topics[role], workload.partitions, cleanup_policy=policy)
        load(kafka, topics[role], records)
    return topics


@dataclass
class Job:
    """One app's group and topics."""

    kafka: KafkaCluster
    workload: Workload
    inputs: dict[str, str]
    input_markers: int = 0
    """How many transaction markers end each partition of the input."""

    def __post_init__(self) -> None:
        self.id = f"job{uuid.uuid4().hex[:8]}"
        self.output = f"{self.id}-output"
        self.kafka.create_topic(self.output, self.workload.partitions)
        self._unfinished_at: dict[tuple[str, int], int] | None = None

    def topics(self) -> dict[str, str]:
        return {**self.inputs, "output": self.output}

    def environment(self, directory: Path, commit_ms: int) -> dict[str, str]:
        """What an app needs to know to run this job."""
        return {
            "APP": self.id,
            "WORKLOAD": self.workload.name,
            "BROKERS": self.kafka.bootstrap_servers,
            "COMMIT_MS": str(commit_ms),
            "STATE": str(directory / "state"),
            **{role.upper(): topic for role, topic in self.topics().items()},
        }

    def own_topics(self, kind: str = "") -> list[str]:
        return [name for name in self.kafka.admin.list_topics().topics if self.id in name and kind in name]

    def size(self, topics: Iterable[str]) -> int:
        return sum(sum(self.kafka.end_offsets(topic).values()) for topic in topics)

    def is_assigned(self, members: int = 1) -> bool:
        group = self.kafka.describe_group(self.id)
        working = [member for member in group.members if member.assignment.topic_partitions]
        return group.state == ConsumerGroupState.STABLE and len(working) >= members

    def is_done(self) -> bool:
        answer = self.kafka.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(self.id)])
        offsets = {(at.topic, at.partition): at.offset for at in answer[self.id].result().topic_partitions}
        # Topics only grow, so between commits one request is enough. More would take cores from the app.
        if offsets == self._unfinished_at:
            return False
        # The inputs first: only once they are done do the repartition topics stop growing.
        is_done = self._has_consumed(
            offsets, self.inputs.values(), self.input_markers
        ) and self._has_consumed(
            offsets, {*self.own_topics("repartition")} - {*self.own_topics("changelog")}, 1
        )
        self._unfinished_at = None if is_done else offsets
        return is_done

    def rewind_one_record(self) -> bool:
        """Raises KafkaException while the group has members."""
        ends = self.kafka.end_offsets(self.inputs["input"])
        back = 1 + self.input_markers
        offsets = [TopicPartition(self.inputs["input"], number, end - back) for number, end in ends.items()]
        request = ConsumerGroupTopicPartitions(self.id, offsets)
        answer = self.kafka.admin.alter_consumer_group_offsets([request])[self.id].result()
        return not any(at.error for at in answer.topic_partitions)

    def read_output(self) -> Iterator[tuple[bytes, bytes | None]]:
        unfinished = set(range(self.workload.partitions))
        with contextlib.closing(self.reader()) as consumer:
            while unfinished:
                messages = consumer.consume(10_000, 0.05)
                if ends := [*filter(Message.error, messages)]:
                    unfinished -= {end.partition() for end in ends}
                    messages = [message for message in messages if not message.error()]
                yield from zip(map(Message.key, messages), map(Message.value, messages), strict=True)

    def reader(self) -> Consumer:
        settings = {"enable.partition.eof": True, "enable.auto.commit": False, "fetch.queue.backoff.ms": 10}
        consumer = Consumer(
            {"bootstrap.servers": self.kafka.bootstrap_servers, "group.id": "reader", **settings}
        )
        consumer.assign(
            [TopicPartition(self.output, n, OFFSET_BEGINNING) for n in range(self.workload.partitions)]
        )
        return consumer

    def delete(self) -> None:
        for deletion in self.kafka.admin.delete_topics(self.own_topics()).values():
            deletion.result()

    def _has_consumed(self, offsets: dict[tuple[str, int], int], topics: Iterable[str], markers: int) -> bool:
        return all(
            offsets.get((topic, partition), 0) >= end - markers
            for topic in topics
            for partition, end in self.kafka.end_offsets(topic, "read_uncommitted").items()
        )
