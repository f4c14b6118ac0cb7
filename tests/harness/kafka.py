"""Apache Kafka in KRaft mode, run from its Maven artifacts."""

import base64
import contextlib
import os
import random
import socket
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, Self

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConsumerGroupDescription,
    NewTopic,
    OffsetSpec,
)

from tests.harness.addresses import with_port
from tests.harness.jvm import QUICK_START_FLAGS, java, maven_classpath
from tests.harness.processes import Server, run, tail
from tests.harness.waiting import wait_for

KAFKA_VERSION = "4.4.0"
BROKER_VERSION = os.environ.get("HEADRACE_BROKER_VERSION") or KAFKA_VERSION
_ARTIFACTS = (f"org.apache.kafka:kafka_2.13:{BROKER_VERSION}", "org.slf4j:slf4j-simple:1.7.36")
_LOG_FLAGS = (
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
)
_CLIENT_TIMEOUT = 60

# Below the ephemeral range, so no outgoing connection takes the port of a server that is down.
# Each of pytest's workers has its own.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_PORTS = range(20000 + _WORKER, 32000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)))
# A port looks free until its server has started, so none is given out twice.
_ports_given: set[int] = set()

Record = tuple[bytes | None, bytes | None] | tuple[bytes | None, bytes | None, int]
Isolation = Literal["read_committed", "read_uncommitted"]


class KafkaCluster:
    """Brokers numbered from 0, each also a controller: three survive the loss of any one.

    Whatever affects data is at Kafka's default. `overrides` are further broker settings. `network` is
    entered to start a broker or a client, for a cluster whose `host` address is in another network namespace.
    """

    heap = "512m"

    def __init__(
        self,
        brokers: int = 1,
        overrides: Mapping[str, object] | None = None,
        *,
        host: str = "127.0.0.1",
        network: Callable[[], contextlib.AbstractContextManager] = contextlib.nullcontext,
    ) -> None:
        self.brokers = brokers
        self.replication = min(brokers, 3)
        self._overrides = overrides or {}
        self._host = host
        self._network = network
        self._servers: dict[int, Server] = {}
        self._group_admin: AdminClient | None = None

    def __enter__(self) -> Self:
        classpath = maven_classpath("kafka", _ARTIFACTS)
        self._java = [java(), *QUICK_START_FLAGS, f"-Xmx{self.heap}", "-cp", classpath]
        with contextlib.ExitStack() as cleanup:
            self.directory = Path(
                cleanup.enter_context(tempfile.TemporaryDirectory(prefix="headrace-kafka-"))
            )
            cleanup.callback(self._stop)
            with self._network():
                addresses = free_addresses(self._host, 2 * self.brokers)
            self._broker_addresses = addresses[: self.brokers]
            self._controller_addresses = addresses[self.brokers :]
            self.bootstrap_servers = ",".join(self._broker_addresses)
            self._format_storage()
            for broker in range(self.brokers):
                self._launch(broker)
            for broker in range(self.brokers):
                self._wait_until_started(broker)
            with self._network():
                self.admin = AdminClient(self._client_settings())
            for broker in range(self.brokers):
                self._wait_until_listed(broker)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def create_topic(self, name: str, partitions: int, **config: object) -> None:
        """Create a topic and wait for its leaders. `cleanup_policy="compact"` sets `cleanup.policy`.

        Tests write old event times, so it never expires. `retention_ms=None` leaves that to the broker.
        """
        settings = _topic_settings({"retention_ms": -1} | config)
        self.admin.create_topics([NewTopic(name, partitions, self.replication, config=settings)])[
            name
        ].result()
        wait_for(f"the leaders of {name}", lambda: len(self.end_offsets(name)) == partitions)

    def delete_topic(self, name: str) -> None:
        self.admin.delete_topics([name])[name].result()
        wait_for(f"{name} to go", lambda: name not in self.admin.list_topics(timeout=_CLIENT_TIMEOUT).topics)

    def topic_config(self, name: str) -> dict[str, str]:
        (answer,) = self.admin.describe_configs([ConfigResource("topic", name)]).values()
        return {key: entry.value for key, entry in answer.result().items()}

    def configure_topic(self, name: str, **config: object) -> None:
        settings = _topic_settings(config)
        entries = [
            ConfigEntry(*each, incremental_operation=AlterConfigOpType.SET) for each in settings.items()
        ]
        resource = ConfigResource("topic", name, incremental_configs=entries)
        self.admin.incremental_alter_configs([resource])[resource].result()
        wait_for(f"the settings of {name}", lambda: settings.items() <= self.topic_config(name).items())

    def end_offsets(self, topic: str, isolation: Isolation = "read_committed") -> dict[int, int]:
        """Return, by partition, the offset at which a reader with this isolation level now stops."""
        metadata = self.admin.list_topics(topic, timeout=_CLIENT_TIMEOUT).topics[topic]
        if metadata.error:
            raise KafkaException(metadata.error)
        ends = self.admin.list_offsets(
            {TopicPartition(topic, partition): OffsetSpec.latest() for partition in metadata.partitions},
            isolation_level=IsolationLevel[isolation.upper()],
            request_timeout=_CLIENT_TIMEOUT,
        )
        offsets = {where.partition: end.result().offset for where, end in ends.items()}
        if min(offsets.values()) < 0:
            raise KafkaException(KafkaError(KafkaError._TRANSPORT, f"a leader of {topic} did not answer"))
        return offsets

    def produce(self, topic: str, records: Iterable[Record]) -> None:
        """Write `(key, value)` or `(key, value, timestamp)` records, partitioned as Java clients do."""
        failures: list[KafkaError] = []
        with self._network():
            producer = Producer(
                {
                    **self._client_settings(),
                    "partitioner": "murmur2_random",
                    "enable.idempotence": True,
                    "queue.buffering.max.messages": 0,
                    "message.timeout.ms": _CLIENT_TIMEOUT * 1000,
                    "topic.metadata.propagation.max.ms": 3000,
                    "delivery.report.only.error": True,
                    "on_delivery": lambda error, _: failures.append(error),
                }
            )
            # Fetching metadata connects at once; left alone, an idempotent producer waits 500 ms.
            producer.list_topics(topic, timeout=_CLIENT_TIMEOUT)
            for key, value, *timestamp in records:
                if timestamp == [0]:
                    raise ValueError("librdkafka would replace the timestamp 0 with the current time")
                producer.produce(topic, value, key, timestamp=timestamp[0] if timestamp else 0)
            producer.flush()
        if failures:
            raise KafkaException(failures[0])

    def read(self, topic: str, isolation: Isolation = "read_committed") -> list[Message]:
        """Return what the topic holds now, ordered by partition and offset."""
        ends = self.end_offsets(topic, isolation)
        unfinished = {partition for partition, end in ends.items() if end > 0}
        settings = {
            **self._client_settings(),
            "group.id": "harness-reader",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "isolation.level": isolation,
            "fetch.wait.max.ms": 10,
            "fetch.queue.backoff.ms": 10,
        }
        messages = []
        deadline = time.monotonic() + _CLIENT_TIMEOUT
        with self._network(), contextlib.closing(Consumer(settings)) as consumer:
            consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unfinished])
            while unfinished:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"Partitions {sorted(unfinished)} of {topic} were not read to the end")
                for message in consumer.consume(10_000, timeout=0.02):
                    error = message.error()
                    if error and error.code() != KafkaError._PARTITION_EOF:
                        raise KafkaException(error)
                    if message.offset() >= ends[message.partition()]:
                        unfinished.discard(message.partition())
                    elif not error:
                        messages.append(message)
        return sorted(messages, key=lambda message: (message.partition(), message.offset()))

    def describe_group(self, group: str) -> ConsumerGroupDescription:
        def ask() -> ConsumerGroupDescription:
            # A client that has seen its coordinator leave the cluster never looks for the next one.
            admin, self._group_admin = self._group_admin, None
            if admin is None:
                with self._network():
                    admin = AdminClient(self._client_settings())
            # librdkafka aborts the process if its own timeout passes before it finds the coordinator.
            description = admin.describe_consumer_groups([group], request_timeout=3600)[group].result(5)
            self._group_admin = admin
            return description

        return wait_for(f"a description of the group {group}", ask, _CLIENT_TIMEOUT)

    def kill_broker(self, broker: int) -> None:
        """SIGKILL a broker. Its data stays for `start_broker`."""
        self._servers.pop(broker).kill()

    def limit_writes(self, client_id: str, bytes_per_second: int) -> None:
        """Set a quota, as an operator of a shared cluster would."""
        program = Path(__file__).with_name("Quota.java")
        run(*self._java, program, self.bootstrap_servers, client_id, str(bytes_per_second))

    def broker_pid(self, broker: int) -> int:
        return self._servers[broker].pid

    def start_broker(self, *brokers: int) -> None:
        """Start one, or several side by side."""
        for broker in brokers:
            if broker in self._servers:
                raise ValueError(f"Broker {broker} is already running")
            self._launch(broker)
        for broker in brokers:
            self._wait_until_started(broker)
            self._wait_until_listed(broker)

    def diagnostics(self) -> str:
        return "\n".join(f"--- {log.name}\n{tail(log)}" for log in sorted(self.directory.glob("*.log")))

    def _stop(self) -> None:
        # Dropped first, or its threads keep trying to reconnect.
        self.admin = self._group_admin = None
        for broker in list(self._servers):
            self.kill_broker(broker)

    def _client_settings(self) -> dict[str, object]:
        # Level 2 hides the connection errors that a killed broker causes.
        return {
            "bootstrap.servers": self.bootstrap_servers,
            "reconnect.backoff.max.ms": 500,
            "log_level": 2,
            # The broker would make a topic that a test only asks about.
            "allow.auto.create.topics": False,
        }

    def _broker_settings(self, broker: int) -> dict[str, object]:
        voters = (f"{node}@{address}" for node, address in enumerate(self._controller_addresses))
        in_sync = max(1, self.replication - 1)
        return {
            "node.id": broker,
            "process.roles": "broker,controller",
            "listeners": (
                f"PLAINTEXT://{self._broker_addresses[broker]},"
                f"CONTROLLER://{self._controller_addresses[broker]}"
            ),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(voters),
            "log.dirs": self.directory / f"broker-{broker}",
            # What the number of nodes allows.
            "default.replication.factor": self.replication,
            "min.insync.replicas": in_sync,
            "offsets.topic.replication.factor": self.replication,
            "transaction.state.log.replication.factor": self.replication,
            "transaction.state.log.min.isr": in_sync,
            # The rest only shorten a wait, or fit the small heap.
            "offsets.topic.num.partitions": 3,
            "transaction.state.log.num.partitions": 3,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            # Leaders move off a killed broker, and it may register again, only after this timeout.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
            "log.initial.task.delay.ms": 1000,
            "log.retention.check.interval.ms": 1000,
            "log.cleaner.backoff.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            **self._overrides,
        }

    def _properties(self, broker: int) -> Path:
        return self.directory / f"broker-{broker}.properties"

    def _format_storage(self) -> None:
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")

        def format_broker(broker: int) -> None:
            properties = self._properties(broker)
            settings = self._broker_settings(broker)
            properties.write_text("".join(f"{key}={_setting(value)}\n" for key, value in settings.items()))
            run(
                *self._java,
                "kafka.tools.StorageTool",
                "format",
                f"--cluster-id={cluster_id}",
                "-c",
                properties,
            )

        with ThreadPoolExecutor() as pool:
            list(pool.map(format_broker, range(self.brokers)))

    def _launch(self, broker: int) -> None:
        log = self.directory / f"broker-{broker}.log"
        if log.exists():
            earlier = len(list(self.directory.glob(f"{log.name}.*")))
            log.rename(f"{log}.{earlier + 1}")
        with self._network():
            self._servers[broker] = Server(
                [*self._java, *_LOG_FLAGS, "kafka.Kafka", self._properties(broker)], log
            )

    def _wait_until_started(self, broker: int) -> None:
        def started() -> bool:
            for server in self._servers.values():
                server.ensure_running()
            return b"Kafka Server started" in self._servers[broker].log.read_bytes()

        wait_for(f"broker {broker} to start", started, timeout=120)

    def _wait_until_listed(self, broker: int) -> None:
        wait_for(f"broker {broker} to be listed", lambda: broker in self.admin.list_topics(timeout=5).brokers)


def _topic_settings(config: Mapping[str, object]) -> dict[str, str]:
    return {key.replace("_", "."): _setting(value) for key, value in config.items() if value is not None}


def _setting(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def free_port() -> int:
    return int(free_addresses("127.0.0.1", 1)[0].rpartition(":")[2])


def free_addresses(host: str, count: int) -> list[str]:
    addresses, family = [], socket.AF_INET6 if ":" in host else socket.AF_INET
    # Not the shared generator: two test runs may have seeded it alike.
    for port in random.SystemRandom().sample(_PORTS, min(len(_PORTS), 100 * count)):
        if port in _ports_given:
            continue
        with contextlib.suppress(OSError), socket.socket(family) as probe:
            probe.bind((host, port))
            _ports_given.add(port)
            addresses.append(with_port(host, port))
        if len(addresses) == count:
            return addresses
    raise OSError(f"No free port on {host}")
