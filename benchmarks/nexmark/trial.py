"""One run of one query on either system: where it writes, what it cost, and whether it was right."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.nexmark.answers import Answer
from benchmarks.nexmark.outputs import file_rows, finished_files, topic_rows
from benchmarks.nexmark.queries import BY_WALL_CLOCK, TO_FILES, Query
from benchmarks.throughput.topics import Job
from tests.harness.kafka import KafkaCluster

_LAST_WINDOW_CLOSES_WITHIN_S = 20


class Reading(NamedTuple):
    seconds: float
    cpu_seconds: float


@dataclass(frozen=True)
class Outcome:
    start: Reading
    end: Reading
    peak_mb: float
    commits: int
    verified: bool
    uncounted_jit_cpu_seconds: float = 0


@dataclass(frozen=True)
class Trial:
    query: Query
    job: Job
    directory: Path

    @property
    def files(self) -> Path:
        return self.directory / "files"

    def output_size(self) -> int:
        """It grows with every commit that adds to the output."""
        if self.query.name == TO_FILES:
            return len(finished_files(self.files))
        return self.job.size([self.job.output])

    def gives(self, answer: Answer, is_updating: bool) -> bool:
        if self.query.name == TO_FILES:
            return answer.matches(file_rows(self.files))
        patience = _LAST_WINDOW_CLOSES_WITHIN_S if self.query.name == BY_WALL_CLOCK else 0
        deadline = time.monotonic() + patience
        while not answer.matches(topic_rows(self.job.read_output(), is_updating)):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.5)
        return True


@contextlib.contextmanager
def new_trial(kafka: KafkaCluster, query: Query) -> Iterator[Trial]:
    job = Job(kafka, query, query.streams)
    with tempfile.TemporaryDirectory(prefix="headrace-bench-") as directory:
        try:
            yield Trial(query, job, Path(directory))
        finally:
            job.delete()
