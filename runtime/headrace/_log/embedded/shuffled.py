"""Runs the embedded log in a seeded random order, out of all the orders that Kafka allows.

Each partition keeps its own order and has its own speed. Tasks take batches, commits fall anywhere, and
what a task writes can be read only once it is committed.
"""

import random
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from typing import Any

from headrace._engine.commit import TopicPartition
from headrace._engine.task import Task
from headrace._log.embedded.runner import EmbeddedRunner
from headrace._log.embedded.topics import LogRecord

_BATCH_SIZES = (1, 2, 5, 20, 2000)
_SPEEDS = (1, 5, 50)
_CHANCES_OF_A_STEP = (0, 0.2, 0.5, 0.8)
_CHANCES_OF_A_COMMIT = (0.05, 0.3, 0.7)


class ShuffledRunner(EmbeddedRunner):
    def __init__(self, seed: int, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._random = random.Random(seed)
        self._step_chance = self._random.choice(_CHANCES_OF_A_STEP)
        self._commit_chance = self._random.choice(_CHANCES_OF_A_COMMIT)
        self._speeds = {place: self._random.choice(_SPEEDS) for place in self._readers}
        self._past_commit: dict[TopicPartition, deque[LogRecord]] = defaultdict(deque)
        self._unfetched: dict[TopicPartition, deque[LogRecord]] = defaultdict(deque)
        # The partitions whose task may have work. A dict, since a set's order differs between runs.
        self._busy: dict[TopicPartition, None] = {}

    def commit(self) -> None:
        while True:
            while self._busy:
                self._step()
            for task in self._tasks:
                if task.context.unfinished:
                    self._run(task)
            self._commit_once()
            if not self._busy and not any(task.context.unfinished for task in self._tasks):
                return

    def crash(self, wiped: Collection[int]) -> None:
        self._uncommitted_input.clear()
        super().crash(wiped)
        unprocessed = [record for records in self._past_commit.values() for record in records]
        self._past_commit.clear()
        self._unfetched.clear()
        for record in unprocessed:
            self._publish(record)

    def _on_each_task(self, action: Callable[[Task], object]) -> None:
        # Time must not overtake the records that were piped before it moved.
        self.commit()
        super()._on_each_task(action)

    def _process(self, record: LogRecord) -> None:
        if record.place in self._readers:
            self._publish(record)
        while self._busy and self._random.random() < self._step_chance:
            self._step()

    def _drain(self) -> None:
        """What tasks write waits for the commit."""

    def _commit_once(self) -> None:
        super()._commit_once()
        for place, records in self._past_commit.items():
            while records and records[0].offset() < self.log.committed[place].offset:
                records.popleft()
        while self._waiting:
            self._publish(self._waiting.popleft())

    def _publish(self, record: LogRecord) -> None:
        place = record.place
        self._past_commit[place].append(record)
        self._unfetched[place].append(record)
        self._readers[place].inputs[place[0]].caught_up = False
        self._busy[place] = None

    def _step(self) -> None:
        (place,) = self._random.choices(list(self._busy), [self._speeds[each] for each in self._busy])
        task, unfetched = self._readers[place], self._unfetched[place]
        if size := min(len(unfetched), self._random.choice(_BATCH_SIZES)):
            task.add(place[0], [unfetched.popleft() for _ in range(size)], self.log.now)
        task.inputs[place[0]].caught_up = not unfetched
        limit = self._random.choice(_BATCH_SIZES)
        # A task that stops short has nothing left, or waits for another input, which is still busy.
        if task.process(self.log.now, limit) < limit and not unfetched:
            del self._busy[place]
        self.log.send(task.take_output())
        self._collect_sent()
        if self._random.random() < self._commit_chance:
            self._commit_once()
