"""Kafka Streams, always with a standby, and with every setting that shortens a gap."""

import json
import time
from pathlib import Path
from typing import Any, ClassVar

from benchmarks.failover.fleet import Fleet, Pod, get
from benchmarks.failover.job import COMMIT_MS, FAILOVER_TIMEOUT_S, PARTITIONS, Job
from benchmarks.throughput.systems import kafka_streams_classpath
from tests.harness.jvm import QUICK_START_FLAGS, java
from tests.harness.kafka import free_port
from tests.harness.processes import Server

# The default of 10,000 records would call an empty store warm at the smaller sizes.
_ACCEPTABLE_LAG = 500
_BETWEEN_PROBES_S = 3
SETTINGS = {
    "processing.guarantee": "exactly_once_v2",
    "enable.transactional.statestores": "true",
    "commit.interval.ms": COMMIT_MS,
    "num.standby.replicas": 1,
    "acceptable.recovery.lag": _ACCEPTABLE_LAG,
    "max.warmup.replicas": PARTITIONS,
    # The least that it accepts.
    "probing.rebalance.interval.ms": 60_000,
    # Under the streams protocol, brokers allow no session under 45 s by default.
    "group.protocol": "classic",
    "session.timeout.ms": FAILOVER_TIMEOUT_S * 1000,
    "heartbeat.interval.ms": 100,
    "poll.ms": 20,
    "restore.consumer.fetch.max.wait.ms": 100,
    # Nothing fences a lost instance, whose open transaction would hold readers up for 10 s by default.
    "producer.transaction.timeout.ms": (FAILOVER_TIMEOUT_S - 1) * 1000,
    "producer.compression.type": "lz4",
    "producer.linger.ms": 10,
    "producer.batch.size": 512 << 10,
}
_JVM_FLAGS = (
    *QUICK_START_FLAGS,
    "-Xmx1g",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
)


class KafkaStreams(Fleet):
    notes: ClassVar[dict[str, str]] = {
        "scale-out": "A warm-up waits for a probe, once a minute at best. Unless --wait-for-probes is given, "
        "the probe is brought forward, here and after an eviction. That shortens only the move.",
        "scale-in": "It cannot drain: the instance closes and leaves the group, and standbys take over.",
        "roll": "It cannot drain, so a roll is an eviction.",
        "kill-thread": "Its threads are not processes: the JVM is killed, and started at once on its files.",
    }
    lacks = frozenset({"roll"})

    def __init__(self, job: Job, directory: Path, probes_early: bool = True) -> None:
        super().__init__(job, directory)
        self._classpath = kafka_streams_classpath(Path(__file__).with_name("apps"))
        self._probes_early = probes_early
        self._probed_at = 0.0

    def launch(self, name: str) -> Pod:
        port, state = free_port(), self.directory / f"state-{name}"
        settings = SETTINGS | {
            "application.id": self.job.id,
            "bootstrap.servers": self.job.kafka.bootstrap_servers,
            "group.instance.id": name,
            "state.dir": state,
        }
        arguments = [str(port), self.job.input, self.job.output, *(f"{k}={v}" for k, v in settings.items())]
        command = [java(), *_JVM_FLAGS, "-cp", self._classpath, "LookupApp", *arguments]
        return Pod(name, Server(command, self.directory / f"{name}.log"), port, state)

    def is_settled(self) -> bool:
        statuses = [json.loads(get(pod, "/status")) for pod in self.pods]
        active = sorted(partition for status in statuses for partition in status["active"])
        if active != list(range(PARTITIONS)) or not all(map(_holds_everything_warm, statuses)):
            return False
        if all(len(status["active"]) == PARTITIONS // len(statuses) for status in statuses):
            return True
        # The gap is the same as if it had waited for its next probe.
        if self._probes_early and time.monotonic() > self._probed_at + _BETWEEN_PROBES_S:
            self._probed_at = time.monotonic()
            get(self.pods[0], "/probe")
        return False

    def drain(self) -> None:
        pass

    def kill_thread(self) -> None:
        self.kill()
        self.add(empty=False)


def _holds_everything_warm(status: dict[str, Any]) -> bool:
    """With at most two instances and one standby, each has every task in one role or the other."""
    held = len({*status["active"], *status["standby"]})
    return status["state"] == "RUNNING" and held == PARTITIONS and max(status["lags"]) <= _ACCEPTABLE_LAG // 2
