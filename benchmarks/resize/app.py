"""An app whose stores lie behind a repartition, and its two instances."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.failover.headrace import Headrace, status_of
from benchmarks.failover.job import PARTITIONS, Job, Question, Row
from tests.harness.kafka import KafkaCluster

_CODE = Path(__file__).with_name("apps") / "rows.py"


class RowJob(Job):
    """The output is as wide as the stores ever get, so that each of their partitions has a gap of its own."""

    def __init__(self, kafka: KafkaCluster, output_partitions: int) -> None:
        self.output_partitions = output_partitions
        super().__init__(kafka)

    def questions(self, partition: int, chance: random.Random) -> Iterator[Question]:
        while True:
            yield _question(chance.choice(self.rows[partition]))

    def every_row(self) -> Iterator[Question]:
        return (_question(row) for rows in self.rows for row in rows)


def _question(row: Row) -> Question:
    return Question(row.key, b"?", row.checksum)


class Resized(Headrace):
    def __init__(self, job: Job, directory: Path, partitions: int) -> None:
        super().__init__(job, directory)
        self.ask_for(partitions)

    def ask_for(self, partitions: int) -> None:
        """Edits the spec. It reaches the instances that are started from now on."""
        self._partitions, self.tasks = partitions, PARTITIONS + partitions

    def roll(self) -> None:
        """As the operator does it, with volumes. The move can begin once the last old instance has left."""
        for _ in list(self.pods):
            self.wait("every instance to run tasks", self._all_work)
            self.drain()
            self.terminate()
            self.add(empty=False)

    def resizes(self) -> list[dict[str, Any]]:
        """What the threads say of the move. An instance that is starting or has stopped says nothing."""
        found = []
        for pod in list(self.pods):
            try:
                found += [thread["resize"] for thread in status_of(pod)["threads"] if thread["resize"]]
            except OSError:
                continue
        return found

    def is_settled(self) -> bool:
        return super().is_settled() and not self.resizes()

    def manifest(self) -> dict[str, Any]:
        app = super().manifest()
        source, process, sink = app["spec"]["topology"]
        process["process"]["processor"] = "Rows"
        spread = {"name": "spread", "repartition": {"partitions": self._partitions}}
        app["spec"] |= {"topology": [source, spread, process, sink], "code": _CODE.read_text()}
        app["spec"]["stateCleanupDelay"] = "10m"
        return app

    def _all_work(self) -> bool:
        threads = [thread for pod in self.pods for thread in status_of(pod)["threads"]]
        return len(threads) == len(self.pods) and all(t["tasks"] and not t["movingSlots"] for t in threads)
