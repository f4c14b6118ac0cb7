"""Runs the embedded log in a seeded random order, out of all the orders that Kafka allows.

Each partition keeps its own order and has its own speed. Tasks take batches, commits and restarts fall
anywhere, and what a task writes can be read only once it is committed. As on Kafka, nothing tells a task
that a partition has been written to: it has only its last fetch, and surveys that are stale on arrival.
"""

import random
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Generator
from typing import Any

from headrace._embedded.runner import EmbeddedRunner
from headrace._embedded.topics import LogRecord
from headrace._engine.commit import TopicPartition
from headrace._engine.order.spill import Room
from headrace._engine.task import Task

_BATCH_SIZES = (1, 2, 5, 20, 2000)
_SPEEDS = (1, 5, 50)
_CHANCES_OF_A_STEP = (0, 0.2, 0.5, 0.8)
_CHANCES_OF_A_COMMIT = (0.05, 0.3, 0.7)
_CHANCES_OF_A_SURVEY = (0.05, 0.3, 1)
_CHANCES_OF_A_RESTART = (0, 0, 0.02)
_MOST_RESTARTS = 5
_ROOMS = (0, 2000, 1 << 20)


class ShuffledRunner(EmbeddedRunner):
    in_order = False

    def __init__(self, seed: int, *arguments: Any, **options: Any) -> None:
        self._random = choose = random.Random(seed)
        self._step_chance = choose.choice(_CHANCES_OF_A_STEP)
        self._commit_chance = choose.choice(_CHANCES_OF_A_COMMIT)
        self._survey_chance = choose.choice(_CHANCES_OF_A_SURVEY)
        self._restart_chance = choose.choice(_CHANCES_OF_A_RESTART)
        self._restarts = 0
        self._speeds: dict[TopicPartition, int] = defaultdict(lambda: choose.choice(_SPEEDS))
        self._past_commit: dict[TopicPartition, deque[LogRecord]] = defaultdict(deque)
        self._unfetched: dict[TopicPartition, deque[LogRecord]] = defaultdict(deque)
        # The partitions whose task may have work. A dict, since a set's order differs between runs.
        self._busy: dict[TopicPartition, None] = {}
        self._surveying: Generator[None] | None = None
        super().__init__(*arguments, **options)
        self._room = Room(choose.choice(_ROOMS), self._room.directory)

    def _settle(self) -> None:
        while True:
            while self._busy:
                self._step()
            self._commit_once()
            self._survey()
            if not (self._busy or self._has_news() or any(task.awaited for task in self.tasks)):
                return

    def crash(self, wiped: Collection[int]) -> None:
        self._uncommitted_input.clear()
        super().crash(wiped)

    def _open_tasks(self, wiped: Collection[int]) -> None:
        self._surveying = None
        super()._open_tasks(wiped)
        self._unfetched = defaultdict(
            deque, {at: records.copy() for at, records in self._past_commit.items()}
        )
        self._busy = dict.fromkeys(self._readers)

    def _on_each_task(self, action: Callable[[Task], object]) -> None:
        # Time must not overtake the records that were piped before it moved.
        self.commit()
        super()._on_each_task(action)

    def _process(self, record: LogRecord) -> None:
        if record.place in self._readers:
            self._publish(record)
        while self._busy and self._random.random() < self._step_chance:
            self._step()
            if self._restarts < _MOST_RESTARTS and self._random.random() < self._restart_chance:
                self._restarts += 1
                self.crash(wiped=())

    def _route(self, record: LogRecord) -> None:
        self._waiting.append(record)

    def _drain(self) -> None:
        """What tasks write waits for the commit."""

    def _commit_once(self) -> None:
        super()._commit_once()
        for place, records in self._past_commit.items():
            while records and records[0].offset() < self.log.committed[place].offset:
                records.popleft()
        while self._waiting:
            self._publish(self._waiting.popleft())

    def _survey(self) -> None:
        self._surveying = None
        for _ in self._survey_in_steps():
            pass
        for task in self.tasks:
            self._run(task)

    def _survey_in_steps(self) -> Generator[None]:
        number, began_at = self._begin_survey(), self.log.now
        yield
        committed = dict(self.log.committed)
        yield
        survey = self._surveyor.conclude(number, began_at, committed, self.log.ends(self._readers))
        yield
        for task in self.tasks:
            task.hear(survey)
        if self._surveying is not None:
            self._busy |= dict.fromkeys(place for place, task in self._readers.items() if task.awaited)
            self._surveying = None

    def _publish(self, record: LogRecord) -> None:
        self._past_commit[record.place].append(record)
        self._unfetched[record.place].append(record)
        self._busy[record.place] = None

    def _step(self) -> None:
        (place,) = self._random.choices(list(self._busy), [self._speeds[each] for each in self._busy])
        task, unfetched = self._readers[place], self._unfetched[place]
        if size := min(len(unfetched), self._random.choice(_BATCH_SIZES)):
            task.add(place[0], [unfetched.popleft() for _ in range(size)], self.log.now, self._room)
        if not unfetched:
            uncommitted = (record.offset() for record in self._waiting if record.place == place)
            task.inputs[place[0]].reach_end(next(uncommitted, self.log.ends([place])[place]))
        limit = self._random.choice(_BATCH_SIZES)
        # A task that stops short has nothing left, or waits for another input or a survey.
        if self._take_turn(task, limit) < limit and not (unfetched or task.context.unfinished):
            del self._busy[place]
        self.log.send(task.take_output())
        self._collect_sent()
        if self._random.random() < self._commit_chance:
            self._commit_once()
        if self._random.random() < self._survey_chance:
            self._surveying = self._surveying or self._survey_in_steps()
            next(self._surveying, None)
