"""Times one app on preloaded input."""

import json
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.throughput.measurements import Figures
from benchmarks.throughput.topics import Job, load
from benchmarks.throughput.usage import cpu_seconds
from benchmarks.throughput.workloads import Workload
from tests.harness.kafka import KafkaCluster
from tests.harness.processes import Server, tail
from tests.harness.waiting import wait_for
from tests.samples import HEADRACE, manifest

APPS = Path(__file__).with_name("apps")
Trials = dict[str, Callable[[], Figures]]
"""By system, one run. The first is the one that is compared with the others."""
_COMMIT_MS, _PARTITIONS = 1000, 4
_LOOK_EVERY_S, _LONGEST_RUN_S = 0.05, 300


def figures(records: int, seconds: float, cpu_seconds: float, verified: bool) -> Figures:
    return {
        "records_per_s": round(records / seconds),
        "records_per_cpu_s": round(records / cpu_seconds),
        "verified": verified,
    }


class Input:
    """A preloaded topic, and the runs of apps on it."""

    def __init__(self, kafka: KafkaCluster, name: str, records: Iterable[tuple[bytes, bytes]]) -> None:
        self._kafka, self._topic = kafka, f"{name}-input"
        kafka.create_topic(self._topic, _PARTITIONS)
        load(kafka, self._topic, ((key, value, 0) for key, value in records))
        self._workload = Workload(name, sum(kafka.end_offsets(self._topic).values()), partitions=_PARTITIONS)

    def headrace(self, is_right: Callable[[Job], bool], env: Mapping[str, str], **spec: Any) -> Figures:
        """In its topology, `$input` is the topic."""

        def command(job: Job, directory: Path) -> Sequence[str | Path]:
            app = manifest(
                kafka={"bootstrapServers": self._kafka.bootstrap_servers},
                applicationId=job.id,
                resources={"limits": {"memory": "1Gi"}},
                commitInterval=f"{_COMMIT_MS}ms",
                parallelism={"threads": 1},
                **spec,
            )
            (path := directory / "app.json").write_text(json.dumps(app).replace("$input", self._topic))
            return [HEADRACE, "run", path, "--state-dir", directory / "state", "--instance-name", "bench"]

        return self.measure(command, is_right, env)

    def measure(
        self,
        command: Callable[[Job, Path], Sequence[str | Path]],
        is_right: Callable[[Job], bool],
        env: Mapping[str, str],
    ) -> Figures:
        """From the group's assignment until all the input, and a sink's own topic, is committed."""
        job = Job(self._kafka, self._workload, {"input": self._topic})
        with tempfile.TemporaryDirectory(prefix="headrace-bench-") as directory:
            names = {
                "APP": job.id,
                "INPUT": self._topic,
                "OUTPUT": job.output,
                "BROKERS": self._kafka.bootstrap_servers,
                "COMMIT_MS": str(_COMMIT_MS),
                "STATE": f"{directory}/state",
            }
            log = Path(directory, "log")
            server = Server(command(job, Path(directory)), log, {**names, **env}, cwd=APPS)
            try:
                _await(server, job.is_assigned)
                started, cpu = time.monotonic(), cpu_seconds(server)
                _await(server, job.is_done)
                seconds, cpu = time.monotonic() - started, cpu_seconds(server) - cpu
            except AssertionError as error:
                error.add_note(tail(log))
                raise
            finally:
                server.kill()
        verified = is_right(job)
        job.delete()
        return figures(self._workload.records, seconds, cpu, verified)


def _await(server: Server, condition: Callable[[], bool]) -> None:
    wait_for(
        condition.__name__, lambda: server.ensure_running() or condition(), _LONGEST_RUN_S, _LOOK_EVERY_S
    )
