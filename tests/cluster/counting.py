"""An app that counts words under input that never pauses, with an independent count of that input."""

import contextlib
import itertools
import json
import threading
import time
from collections import Counter
from collections.abc import Iterator

from confluent_kafka import Producer

from tests.cluster.apps import App
from tests.harness.cluster import Cluster
from tests.harness.kafka import KafkaCluster
from tests.harness.waiting import GiveUp, wait_for

_WORDS = 240
_TICK_SECONDS = 0.05


def wait_for_counts(
    kafka: KafkaCluster, topic: str, expected: Counter[str], timeout: float, dead_letters: str | None = None
) -> Counter[str]:
    """Each word must have been counted, or be among the dead letters, exactly once."""

    def counts() -> Counter[str]:
        found = Counter({m.key().decode(): json.loads(m.value()) for m in kafka.read(topic)})
        if dead_letters:
            found.update(message.value().decode() for message in kafka.read(dead_letters))
        if excess := found - expected:
            raise GiveUp(f"these were counted too often: {excess.most_common(5)}")
        assert found == expected, f"{(expected - found).total()} words are not counted yet"
        return found

    return wait_for("the exact counts", counts, timeout)


class CountingApp(App):
    """Each record waits for `wait_ms`, so that more threads help however few cores there are."""

    def __init__(self, cluster: Cluster, namespace: str, name: str, kafka: KafkaCluster, partitions: int):
        super().__init__(cluster, namespace, name)
        self.kafka = kafka
        self.input, self.output = f"{name}-in", f"{name}-out"
        self.rate: float = 0
        """Records a second, within `fed`."""
        self.only_partition: int | None = None
        self.bad_every: int | None = None
        """One word in so many is `bad`."""
        self.expected: Counter[str] = Counter()
        self.dead_letters: str | None = None
        self._partitions = partitions
        kafka.create_topic(self.input, partitions)
        kafka.create_topic(self.output, 1)

    def topology(self, wait_ms: float = 0, *before_count: dict) -> list[dict]:
        return [
            {"stream": {"topic": self.input, "value": "string"}},
            {"peek": f"time.sleep({wait_ms / 1000})"},
            {"groupBy": "value"},
            *before_count,
            {"count": {"store": "counts"}},
            {"to": {"topic": self.output}},
        ]

    def start(self, wait_ms: float = 0, **spec: object) -> None:
        kafka = {"bootstrapServers": self.kafka.bootstrap_servers}
        self.apply(**{"kafka": kafka, "topology": self.topology(wait_ms), "code": "import time", **spec})

    def keep_dead_letters(self) -> dict:
        """Returns the value for `onError`."""
        self.dead_letters = f"{self.name}-dead"
        self.kafka.create_topic(self.dead_letters, 1)
        return {"deadLetterTopic": self.dead_letters}

    @contextlib.contextmanager
    def fed(self, rate: float) -> Iterator[None]:
        self.rate, stop = rate, threading.Event()
        with self.cluster.network():
            producer = Producer(
                {"bootstrap.servers": self.kafka.bootstrap_servers, "enable.idempotence": True}
            )
        feeder = threading.Thread(target=self._feed, args=(producer, stop))
        feeder.start()
        try:
            yield
        finally:
            stop.set()
            feeder.join()
            producer.flush(60)

    def _feed(self, producer: Producer, stop: threading.Event) -> None:
        numbers, due, then = itertools.count(), 0.0, time.monotonic()
        while not stop.wait(_TICK_SECONDS):
            now = time.monotonic()
            count, due = divmod(due + self.rate * (now - then), 1)
            for number in itertools.islice(numbers, int(count)):
                word = "bad" if self.bad_every and number % self.bad_every == 0 else f"word-{number % _WORDS}"
                partition = number % self._partitions if self.only_partition is None else self.only_partition
                producer.produce(self.input, word.encode(), partition=partition)
                self.expected[word] += 1
            producer.poll(0)
            then = now

    def wait_for_exact_counts(self, timeout: float = 90) -> Counter[str]:
        return wait_for_counts(self.kafka, self.output, self.expected, timeout, self.dead_letters)

    def wait_for_more_output(self) -> None:
        written = self.kafka.end_offsets(self.output)
        wait_for("more output", lambda: self.kafka.end_offsets(self.output) != written)

    def aborted_records(self) -> int:
        """In its output and its changelogs. No transaction may be open."""
        prefix = f"{self.namespace}.{self.name}-"
        topics = self.kafka.admin.list_topics(timeout=30).topics
        written = [self.output, *(t for t in topics if t.startswith(prefix) and t.endswith("-changelog"))]
        return sum(len(self.kafka.read(t, "read_uncommitted")) - len(self.kafka.read(t)) for t in written)

    def decision(self) -> dict:
        return self.status()["autoscale"]

    def wait_for_decision(self, reason: str, timeout: float = 90) -> dict:
        def decided() -> dict:
            decision = self.decision()
            assert decision["reason"] == reason, decision
            return decision

        return wait_for(f"the decision {reason}", decided, timeout)
