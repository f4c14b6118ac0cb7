"""The settings of a thread's Kafka clients, and why each differs from librdkafka's default."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from confluent_kafka import Consumer, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from headrace._kafka.client.connection import Connection
from headrace._kafka.client.errors import InvalidKafkaSettingsError, error_of
from headrace._kafka.topics.topic_settings import message_bytes
from headrace.model.app import StreamApp
from headrace.model.durations import parse_duration
from headrace.model.timeouts import transaction_timeout_ms

# Topics may hold rows and records of this size from before maxRecordSize. Brokers never see this limit.
_LEAST_MESSAGE_BYTES = 16 << 20
BATCH_BYTES = 512 << 10
# librdkafka's own structures for one record, which its limits in bytes leave out.
_RECORD_OVERHEAD = 400
_REPEAT_LOG_S = 10
_JOIN_MARGIN_S = 15
# An admin client asks the broker that it last heard named, dead or not, until it looks at the cluster again.
_ADMIN = {"topic.metadata.refresh.interval.ms": 2000}


class _WithoutRepeats(logging.Filter):
    """While a broker is away, librdkafka reports each of many attempts a second."""

    def __init__(self) -> None:
        self._logged_at: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        kind = record.getMessage().partition(" ")[0]
        if record.created - self._logged_at.get(kind, 0) < _REPEAT_LOG_S:
            return False
        self._logged_at[kind] = record.created
        return True


_LIBRDKAFKA_LOG = logging.getLogger("librdkafka")
_LIBRDKAFKA_LOG.addFilter(_WithoutRepeats())


@dataclass(frozen=True)
class ClientSettings:
    app: StreamApp
    instance: str
    thread: int
    queue_bytes: int
    """For all its clients: half for the producer, and the rest for the input and for restoring."""

    @property
    def member(self) -> str:
        """The same after a restart, so that a replacement takes its predecessor's place."""
        return f"{self.instance}-{self.thread}"

    def transactional_id(self, member: str) -> str:
        return f"{self.app.application_id}-{member}"

    @property
    def exactly_once(self) -> bool:
        return self.app.spec.processing_guarantee == "exactly_once_v2"

    @property
    def commit_interval_ms(self) -> int:
        return parse_duration(self.app.spec.commit_interval)

    @property
    def session_timeout_ms(self) -> int:
        return parse_duration(self.app.spec.failover_timeout)

    @property
    def transaction_timeout_ms(self) -> int:
        return transaction_timeout_ms(self.app.spec)

    @property
    def stranded_after_s(self) -> float:
        """Longer out of touch than a rebalance explains, so that new clients are worth a try.

        librdkafka forgets the brokers that a reply leaves out, and does not always find them again.
        """
        return self.session_timeout_ms / 1000 + _JOIN_MARGIN_S

    @cached_property
    def connection(self) -> Connection:
        return Connection(self.app.spec.cluster)

    def open_admin(self) -> AdminClient:
        """The first client. It tells `connection` of faults whenever it is polled.

        Use it in a `with`. Its replies take the GIL on a thread of librdkafka's, and on Python 3.13 one that
        comes while the interpreter shuts down hangs the process. Once it is closed, no future is answered.
        """
        kafka = self.app.spec.cluster
        try:
            if kafka.config or kafka.consumer_config or kafka.producer_config:
                # Only making a client checks its settings. These have nowhere to connect to.
                idle = {"bootstrap.servers": "", "log_level": 0}
                Consumer(self.group_member() | idle).close()
                Producer(self.producer(transactional=True) | idle)
            return AdminClient(self._with_users(self._common() | _ADMIN, {"error_cb": self.connection.note}))
        except KafkaException as exception:
            raise InvalidKafkaSettingsError(f"spec.kafka: {error_of(exception).str()}") from None

    def open_quiet_admin(self) -> AdminClient:
        """One that need not be polled. Use it in a `with` too."""
        return AdminClient(self._with_users(self._common() | _ADMIN, {"log_level": 0}))

    def _common(self) -> dict[str, Any]:
        return self.connection.settings | {
            "client.id": f"{self.app.application_id}-{self.member}",
            "logger": _LIBRDKAFKA_LOG,
            "log_level": 4,
            "reconnect.backoff.max.ms": 1000,
            "socket.nagle.disable": True,
            "allow.auto.create.topics": False,
        }

    def reader(self) -> dict[str, Any]:
        """For a consumer that is given its partitions, and never joins the group."""
        return self._with_users(self._reader(), self.app.spec.cluster.consumer_config)

    def _reader(self) -> dict[str, Any]:
        return self._common() | {
            "group.id": self.app.application_id,
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "isolation.level": "read_committed",
            # A gap in the input is reported, never skipped.
            "auto.offset.reset": "error",
            # The end of a partition tells a task that it need not wait for that input.
            "enable.partition.eof": True,
            # The default second stalls a consumer that empties its queue faster than that.
            "fetch.queue.backoff.ms": 10,
            "fetch.wait.max.ms": 100,
            "fetch.error.backoff.ms": 100,
            "queued.max.messages.kbytes": self.queue_bytes // 8 >> 10,
            "queued.min.messages": self.queue_bytes // 8 // _RECORD_OVERHEAD,
            # A fetch may overshoot those limits, by many times its size if it is compressed.
            "fetch.max.bytes": self.queue_bytes // 128,
            # librdkafka wants this no larger. It limits only what a client writes.
            "message.max.bytes": self.queue_bytes // 128,
        }

    def group_member(self, tasks: int = 1) -> dict[str, Any]:
        settings = self._reader() | {
            # Each fetch names every partition, which takes CPU even when they are all empty.
            "fetch.wait.max.ms": min(500, max(100, 2 * tasks)),
            # Under the newer protocol a static member cannot leave for good.
            "group.protocol": "classic",
            "group.instance.id": self.member,
            "partition.assignment.strategy": "cooperative-sticky",
            "session.timeout.ms": self.session_timeout_ms,
            # Members hear of a rebalance through heartbeats, so this adds to every failover.
            "heartbeat.interval.ms": min(500, self.session_timeout_ms // 4),
            "max.poll.interval.ms": max(300_000, self.session_timeout_ms),
        }
        return self._with_users(settings, self.app.spec.cluster.consumer_config)

    @property
    def producer_queue_bytes(self) -> int:
        return max(self.queue_bytes // 4, message_bytes(self.app.spec))

    def producer(self, transactional: bool, most_batch_bytes: int = BATCH_BYTES) -> dict[str, Any]:
        settings = self._common() | {
            "enable.idempotence": True,
            # Java's partitioner; librdkafka's own disagrees with it.
            "partitioner": "murmur2_random",
            "compression.type": "lz4",
            "linger.ms": 10,
            "message.max.bytes": max(_LEAST_MESSAGE_BYTES, message_bytes(self.app.spec)),
            # A topic's limit is on a whole batch, and librdkafka does not split one that is refused.
            "batch.size": most_batch_bytes,
            "queue.buffering.max.kbytes": self.producer_queue_bytes >> 10,
            "queue.buffering.max.messages": self.queue_bytes // 4 // _RECORD_OVERHEAD,
            "message.timeout.ms": self.transaction_timeout_ms,
        }
        if transactional:
            settings["transactional.id"] = self.transactional_id(self.member)
            settings["transaction.timeout.ms"] = self.transaction_timeout_ms
        return self._with_users(settings, self.app.spec.cluster.producer_config)

    def appender(self) -> dict[str, Any]:
        """For single records that do no harm if they repeat. Idempotence costs half a second to set up."""
        quick = {"linger.ms": 0, "enable.idempotence": False, "acks": "all"}
        return self.producer(transactional=False) | quick

    def _with_users(self, ours: dict[str, Any], for_role: dict[str, Any] | None) -> dict[str, Any]:
        return ours | (self.app.spec.cluster.config or {}) | (for_role or {})
