"""One JVM that runs job after job of Kafka Streams, so that it is warmed up only once."""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.throughput.topics import Job
from benchmarks.throughput.usage import forget_peak_rss
from tests.harness.processes import Server
from tests.harness.waiting import wait_for


class WarmJvm:
    """Between jobs it has no client and no store, and only looks for the next request."""

    def __init__(self, command: Sequence[str | Path]) -> None:
        self._directory = Path(tempfile.mkdtemp(prefix="headrace-bench-"))
        self._request, self._busy = self._directory / "job.json", self._directory / "busy"
        files = {"JOB": str(self._request), "BUSY": str(self._busy)}
        self._server = Server(command, self._directory / "log", files)

    def warm_up(self, job: Job) -> None:
        with self.running(job.environment(self._directory, commit_ms=1000)) as server:
            # librdkafka can crash if it is asked for offsets before a new broker has a group coordinator.
            wait_for("the assignment", lambda: server.ensure_running() or job.is_assigned(), 600)
            wait_for("the warm-up", lambda: server.ensure_running() or job.is_done(), 600, 0.2)
        job.delete()

    @contextlib.contextmanager
    def running(self, environment: dict[str, str]) -> Iterator[Server]:
        forget_peak_rss(self._server)
        # It is renamed into place, so that the JVM never reads half of it.
        draft = self._request.with_suffix(".draft")
        draft.write_text(json.dumps(environment))
        draft.rename(self._request)
        try:
            yield self._server
        finally:
            self._request.unlink()
        wait_for(
            "the job to close", lambda: self._server.ensure_running() or not self._busy.exists(), 300, 0.05
        )

    def close(self) -> None:
        self._server.kill()
        shutil.rmtree(self._directory)
