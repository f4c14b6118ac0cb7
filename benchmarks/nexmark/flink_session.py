"""A JVM with a Flink cluster of one slot, which runs one job after another."""

import contextlib
import functools
import json
import os
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from benchmarks.nexmark.flink_jobs import SOURCES
from benchmarks.nexmark.queries import LONGEST_RUN_S
from benchmarks.throughput.usage import cpu_seconds, peak_rss_mb
from tests.harness.cache import cached
from tests.harness.jvm import compile_java, java, maven_classpath
from tests.harness.processes import Server, tail
from tests.harness.waiting import wait_for

FLINK_VERSION = "2.2.1"
_MODULES = ("clients", "table-api-java", "table-runtime", "table-planner-loader", "statebackend-rocksdb")
_MODULES += ("json", "connector-base", "connector-files")
_ARTIFACTS = (
    *(f"org.apache.flink:flink-{module}:{FLINK_VERSION}" for module in _MODULES),
    "org.apache.flink:flink-sql-connector-kafka:5.0.0-2.2",
    "org.slf4j:slf4j-simple:1.7.36",
)
_JVM_FLAGS = (
    # Flink gives a task manager of 4 GiB this heap, and its scripts set both bounds.
    "-Xms1664m",
    "-Xmx1664m",
    "-XX:+UseParallelGC",
    # A compiler thread that ended would take its CPU time out of our sight.
    "-XX:-UseDynamicNumberOfCompilerThreads",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    *(f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in ("lang", "util", "time", "nio")),
)


class FlinkFailed(Exception):
    pass


class Session:
    def __init__(self, server: Server, connection: TextIO) -> None:
        self.server = server
        self._connection = connection

    def start(self, job: dict[str, Any]) -> None:
        """Plan the job, and return when all its tasks are running."""
        self._ask(command="start", **job)

    def finishes_within(self, seconds: float) -> bool:
        return self._ask(command="await", milliseconds=int(seconds * 1000))

    def checkpoint_after(self, records: int) -> None:
        """For a job that never ends: wait until it has read so many records, and then for a checkpoint."""
        self._ask(command="checkpoint", records=records)

    def checkpoints(self) -> int:
        """How many the job has completed."""
        return self._ask(command="checkpoints")

    def stop(self) -> None:
        self._ask(command="stop")

    def forget_peak(self) -> None:
        self._ask(command="release")
        Path(f"/proc/{self.server.pid}/clear_refs").write_text("5")

    def peak_mb(self) -> float:
        return sum(peak_rss_mb(self.server))

    def cpu_seconds(self) -> float:
        """Without the JIT compiler's, which a job that runs for days no longer pays."""
        return cpu_seconds(self.server) - self.jit_cpu_seconds()

    def jit_cpu_seconds(self) -> float:
        ticks = 0
        for thread in Path(f"/proc/{self.server.pid}/task").iterdir():
            with contextlib.suppress(OSError):
                name, _, rest = (thread / "stat").read_text().rpartition(")")
                if "CompilerThre" in name:
                    ticks += sum(map(int, rest.split()[11:13]))
        return ticks / os.sysconf("SC_CLK_TCK")

    def _ask(self, **request: Any) -> Any:
        print(json.dumps(request), file=self._connection, flush=True)
        if not (line := self._connection.readline()):
            raise FlinkFailed(f"The JVM has ended:\n{tail(self.server.log)}")
        reply = json.loads(line)
        if "error" in reply:
            raise FlinkFailed(reply["error"])
        return reply["result"]


@contextlib.contextmanager
def flink_session() -> Iterator[Session]:
    jars = maven_classpath("flink", _ARTIFACTS)
    sources = [path.read_text() for path in sorted(SOURCES.glob("*.java"))]
    classes = cached("nexmark-classes", [*sources, jars], functools.partial(compile_java, SOURCES, jars))
    with tempfile.TemporaryDirectory(prefix="headrace-flink-") as name, socket.socket(socket.AF_UNIX) as link:
        directory = Path(name)
        flags = [*_JVM_FLAGS, f"-Djava.io.tmpdir={directory}", "-cp", f"{classes}:{SOURCES}:{jars}"]
        server = Server([java(), *flags, "Session", SOURCES / "settings.properties", name], directory / "log")
        try:
            address = str(directory / "socket")
            wait_for("Flink", lambda: server.ensure_running() or link.connect_ex(address) == 0, timeout=120)
            link.settimeout(2 * LONGEST_RUN_S)
            with link.makefile("rw") as connection:
                yield Session(server, connection)
        finally:
            server.kill()
