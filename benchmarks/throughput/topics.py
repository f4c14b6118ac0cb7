"""Preloaded input, and what the broker knows of an app's progress."""

import contextlib
import functools
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    Producer,
    TopicPartition,
)

from benchmarks.throughput.workloads import Record, Workload
from tests.harness.kafka import KafkaCluster


def producer_for(kafka: KafkaCluster) -> Producer:
    settings = {"partitioner": "murmur2_random", "compression.type": "lz4", "queue.buffering.max.messages": 0}
    return Producer({"bootstrap.servers": kafka.bootstrap_servers, "enable.idempotence": True, **settings})


def load(kafka: KafkaCluster, topic: str, records: Iterable[Record]) -> None:
    producer = producer_for(kafka)
    for number, (key, value, timestamp) in enumerate(records):
        producer.produce(topic, value, key, timestamp=timestamp)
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

    def __post_init__(self) -> None:
        self.id = f"job{uuid.uuid4().hex[:8]}"
        self.output = f"{self.id}-output"
        self.kafka.create_topic(self.output, self.workload.partitions)

    def topics(self) -> dict[str, str]:
        return {**self.inputs, "output": self.output}

    def own_topics(self, kind: str = "") -> list[str]:
        return [name for name in self.kafka.admin.list_topics().topics if self.id in name and kind in name]

    def size(self, topics: Iterable[str]) -> int:
        return sum(sum(self.kafka.end_offsets(topic).values()) for topic in topics)

    def is_assigned(self, members: int = 1) -> bool:
        group = self.kafka.describe_group(self.id)
        working = [member for member in group.members if member.assignment.topic_partitions]
        return group.state == ConsumerGroupState.STABLE and len(working) >= members

    def is_done(self) -> bool:
        # The inputs first: only once they are done do the repartition topics stop growing.
        if not self._has_consumed(self.inputs.values(), 0):
            return False
        return self._has_consumed({*self.own_topics("repartition")} - {*self.own_topics("changelog")}, 1)

    def rewind_one_record(self) -> bool:
        """Raises KafkaException while the group has members."""
        ends = self.kafka.end_offsets(self.inputs["input"])
        offsets = [TopicPartition(self.inputs["input"], number, end - 1) for number, end in ends.items()]
        request = ConsumerGroupTopicPartitions(self.id, offsets)
        answer = self.kafka.admin.alter_consumer_group_offsets([request])[self.id].result()
        return not any(at.error for at in answer.topic_partitions)

    def read_output(self) -> Iterator[tuple[bytes, bytes | None]]:
        unfinished = set(range(self.workload.partitions))
        with contextlib.closing(self.reader()) as consumer:
            while unfinished:
                for message in consumer.consume(10_000, 0.05):
                    if message.error():
                        unfinished.discard(message.partition())
                    else:
                        yield message.key(), message.value()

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

    def _has_consumed(self, topics: Iterable[str], markers: int) -> bool:
        answer = self.kafka.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(self.id)])
        offsets = {(at.topic, at.partition): at.offset for at in answer[self.id].result().topic_partitions}
        return all(
            offsets.get((topic, partition), 0) >= end - markers
            for topic in topics
            for partition, end in self.kafka.end_offsets(topic, "read_uncommitted").items()
        )
