"""The generator's events, kept in files between runs, and loaded into topics."""

import functools
import itertools
import sys
from pathlib import Path

import msgspec

from benchmarks.nexmark.queries import PARTITIONS
from benchmarks.throughput.topics import producer_for
from examples.nexmark import generate
from tests.harness.cache import cached
from tests.harness.kafka import KafkaCluster


def generated(count: int) -> Path:
    """A directory with a file of JSON lines for each topic. Each ends with the events that close windows."""

    def write(directory: Path) -> None:
        closing = generate.closing_events(count, PARTITIONS)
        generate.write_files(directory, itertools.chain(generate.events(count), closing))

    recipe = [Path(generate.__file__).read_text(), str(PARTITIONS), sys.version]
    return cached(f"nexmark-{count}", recipe, write)


@functools.cache
def preload(kafka: KafkaCluster, events: Path, topic: str) -> int:
    """Fill the topic as the generator does, but with lz4. Return its number of records."""
    name = generate.PREFIX + topic
    kafka.create_topic(name, PARTITIONS)
    producer = producer_for(kafka)
    # Until it knows the partitions, the producer would gather every record in one queue.
    producer.list_topics(name)
    with (events / f"{topic}.jsonl").open("rb") as lines:
        for number, line in enumerate(lines):
            if topic == generate.SIDE_INPUT:
                producer.produce(name, line.rstrip(), str(msgspec.json.decode(line)["key"]))
            else:
                producer.produce(name, line.rstrip(), partition=number % PARTITIONS)
            if number % 10_000 == 0:
                producer.poll(0)
    producer.flush()
    if (stored := sum(kafka.end_offsets(name).values())) != number + 1:
        raise RuntimeError(f"{name} took {stored} of {number + 1} records")
    return stored
