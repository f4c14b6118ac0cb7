"""Runs every task of a plan on the embedded log, in the order in which records were written."""

from collections import deque
from collections.abc import Callable, Iterable

from headrace._data.records import Outgoing
from headrace._engine.commit import TopicPartition, cache_is_full, commit, trim_caches
from headrace._engine.task import Task
from headrace._log.embedded.topics import EmbeddedLog, LogRecord
from headrace._state.directory import StateDirectory
from headrace._topology.layout import lay_out
from headrace._topology.plan import Plan

# Counted in records, not seconds, so that a run's output is the same every time.
_BATCH = 500
_RECORDS_PER_COMMIT = 50_000


class EmbeddedRunner:
    """Calls `output` with each record that a sink writes, once it is committed."""

    def __init__(
        self,
        plan: Plan,
        state: StateDirectory,
        output: Callable[[LogRecord], None],
        clock: Callable[[], int],
        partitions: int = 1,
        cached: bool = True,
    ) -> None:
        self._state = state
        self._output = output
        self._clock = clock
        self._cached = cached
        self._output_topics = set(plan.output_topics)
        user_topics = dict.fromkeys([*plan.sources, *plan.output_topics], partitions)
        layout = lay_out(plan, user_topics)
        self._log = EmbeddedLog(user_topics | layout.partitions, clock, self._deliver)
        self._waiting: deque[LogRecord] = deque()
        self._uncommitted_output: list[LogRecord] = []
        self._since_commit = 0
        self.tasks: list[Task] = []
        self._readers: dict[TopicPartition, Task] = {}
        for sub_topology, width in zip(plan.sub_topologies, layout.widths, strict=True):
            for partition in range(width):
                stores = state.open(sub_topology.stores, partition)
                task = Task(plan, layout, sub_topology, partition, stores, {}, cached)
                self.tasks.append(task)
                for topic, source in task.inputs.items():
                    source.reach_end(0)
                    self._readers[topic, partition] = task
        self._stores = [store for task in self.tasks for store in task.stores.values()]
        self._feeding = False

    def feed(self, records: Iterable[Outgoing]) -> None:
        """Take each record through the whole topology before the next."""
        for record in records:
            self._feeding = True
            self._log.send([record])
            self._feeding = False
            self._drain()
            self._since_commit += 1
            if self._commit_is_due():
                self.commit()

    def commit(self) -> None:
        """Commit until what the commits themselves wrote has been processed too."""
        while True:
            commit(self.tasks, self._log)
            trim_caches(self._stores, self._state.cache_limit)
            for record in self._uncommitted_output:
                self._output(record)
            self._uncommitted_output.clear()
            self._since_commit = 0
            if not self._waiting:
                return
            self._drain()

    def close(self) -> None:
        for task in self.tasks:
            task.close()

    def _commit_is_due(self) -> bool:
        if not self._cached or self._since_commit + len(self._uncommitted_output) >= _RECORDS_PER_COMMIT:
            return True
        return self._since_commit % _BATCH == 0 and cache_is_full(self._stores, self._state.cache_limit)

    def _deliver(self, record: LogRecord) -> None:
        if record.place in self._readers:
            self._waiting.append(record)
        if not self._feeding and record.place[0] in self._output_topics:
            self._uncommitted_output.append(record)

    def _drain(self) -> None:
        waiting = self._waiting
        while waiting:
            run = [waiting.popleft()]
            place = run[0].place
            while waiting and waiting[0].place == place:
                run.append(waiting.popleft())
            task = self._readers[place]
            task.inputs[place[0]].add(run)
            task.inputs[place[0]].reach_end(0)
            task.process(self._clock(), len(run))
            self._log.send(task.take_output())
