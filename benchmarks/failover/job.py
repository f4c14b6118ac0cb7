"""What both systems are given: the topics, the rows of state, and the timeouts."""

import itertools
import random
import uuid
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from confluent_kafka import murmur2

from benchmarks.throughput.topics import producer_for
from tests.harness.kafka import KafkaCluster

PARTITIONS = 4
COMMIT_MS = 200
FAILOVER_TIMEOUT_S = 6


@dataclass(frozen=True)
class Row:
    key: bytes
    checksum: int


class Question(NamedTuple):
    key: bytes
    value: bytes
    checksum: int
    """What the answer must hold, beside a running count of its key."""


class Job:
    output_partitions = PARTITIONS

    def __init__(self, kafka: KafkaCluster) -> None:
        self.kafka = kafka
        self.id = f"job{uuid.uuid4().hex[:8]}"
        self.input, self.output = f"{self.id}-input", f"{self.id}-output"
        self.rows: list[list[Row]] = [[] for _ in range(self.output_partitions)]
        kafka.create_topic(self.input, PARTITIONS)
        kafka.create_topic(self.output, self.output_partitions)

    def load(self, rows: int, row_bytes: int) -> None:
        """Random bytes, which no compression shrinks."""
        producer, chance = producer_for(self.kafka), random.Random(1)
        for number in range(rows):
            key, value = b"row-%d" % number, chance.randbytes(row_bytes)
            self.rows[murmur2(key, self.output_partitions)].append(Row(key, zlib.crc32(value)))
            producer.produce(self.input, value, key)
            if number * row_bytes % (32 << 20) < row_bytes:
                producer.flush()
        producer.flush()

    def questions(self, partition: int, chance: random.Random) -> Iterator[Question]:
        """Without end. Their answers go to this partition of the output."""
        keys = (b"counter-%d" % number for number in range(25 * PARTITIONS))
        for key in itertools.cycle(key for key in keys if murmur2(key, PARTITIONS) == partition):
            row = chance.choice(self.rows[partition])
            yield Question(key, row.key, row.checksum)

    def close(self) -> None:
        """The next job needs the disk."""
        topics = [name for name in self.kafka.admin.list_topics().topics if name.startswith(self.id)]
        for deletion in self.kafka.admin.delete_topics(topics).values():
            deletion.result()
