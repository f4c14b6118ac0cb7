"""Runs every task of a plan on the embedded log, in the order in which records were written.

All tasks share one transaction, as those of one thread do on Kafka.
"""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import Any

from headrace._data.event_time import END_OF_TIME
from headrace._data.records import Outgoing, Position
from headrace._engine.commit import TopicPartition, cache_is_full, commit, trim_caches
from headrace._engine.source_rows import row_decoder
from headrace._engine.task import Task, task_topics
from headrace._log.embedded.topics import EmbeddedLog, LogRecord
from headrace._log.registry.choose import use_no_registry
from headrace._processors.base import table_contents
from headrace._processors.combiner import Combiner
from headrace._processors.context import NO_NODES, Context
from headrace._state.directory import StateDirectory, close_stores
from headrace._topology.analysis import follows_time
from headrace._topology.layout import lay_out
from headrace._topology.plan import Plan, SubTopology

# Counted in records, not seconds, so that a run's output is the same every time.
_RECORDS_PER_COMMIT = 50_000
_RECORDS_PER_CACHE_CHECK = 100


class EmbeddedRunner:
    """Calls `output` with each record that a sink writes, once it is committed."""

    def __init__(
        self,
        plan: Plan,
        state: StateDirectory,
        output: Callable[[LogRecord], None],
        now: int,
        partitions: int = 1,
        cached: bool = True,
        compacted: Collection[str] = (),
        can_crash: bool = False,
    ) -> None:
        use_no_registry(plan)
        self._plan = plan
        self._state = state
        self._output = output
        self._cached = cached
        self._output_topics = set(plan.output_topics)
        user_topics = dict.fromkeys([*plan.readers, *plan.output_topics], partitions)
        self._layout = lay_out(plan, user_topics, compacted)
        self.log = EmbeddedLog(user_topics | self._layout.partitions, now, keeps_changelogs=can_crash)
        self.counts: Counter[tuple[str, str]] = Counter()
        self._global_stores = state.open([source.store for source in plan.global_sources], "global")
        decoding = Context(plan, NO_NODES, 0, {}, {}, now)
        self._global_feeds = [(source, row_decoder(source, decoding)) for source in plan.global_sources]
        self._waiting: deque[LogRecord] = deque()
        self._uncommitted_input: list[LogRecord] = []
        self._uncommitted_output: list[LogRecord] = []
        self._tasks: list[Task] = []
        self._readers: dict[TopicPartition, Task] = {}
        self._open_tasks(wiped=())

    def feed(self, records: Iterable[Outgoing]) -> None:
        """Take each record through the whole topology before the next."""
        for outgoing in records:
            record = self.log.append(outgoing)
            self._uncommitted_input.append(record)
            self._load_global_tables(record)
            self._process(record)
            if self._commit_is_due():
                self.commit()

    def commit(self) -> None:
        """Commit until what the commits themselves wrote has been processed too."""
        self._commit_once()
        while self._waiting or any(task.context.unfinished for task in self._tasks):
            for task in self._tasks:
                self._run(task)
            self._drain()
            self._commit_once()

    def advance_wall_clock(self, milliseconds: int) -> None:
        self.log.now += milliseconds
        self._on_each_task(lambda task: task.tick(self.log.now))

    def advance_event_time(self, timestamp: int) -> None:
        self._on_each_task(lambda task: task.pass_time(timestamp))

    def close_windows(self) -> None:
        """End event time one node at a time, so that each has seen the last results of those above it."""
        self.commit()
        for node in filter(follows_time, self._plan.graph):
            self._on_each_task(partial(_end_time, node.id))

    def crash(self, wiped: Collection[int]) -> None:
        """Lose all that is not committed, and the files of some partitions. Then recover."""
        replay, self._uncommitted_input = self._uncommitted_input, []
        self._waiting.clear()
        self._uncommitted_output.clear()
        self._close_tasks()
        self.log.abort()
        self._open_tasks(wiped)
        for record in replay:
            self._uncommitted_input.append(record)
            self._process(record)

    def contents(self, store: str) -> Iterator[tuple[Any, Any]]:
        self._deliver_combined()
        if store in self._global_stores:
            yield from table_contents(self._global_stores[store])
        for task in self._tasks:
            if store in task.stores:
                yield from task.processors[self._plan.stores[store].id].contents(store)

    def close(self) -> None:
        self._close_tasks()
        close_stores(self._global_stores)

    def _open_tasks(self, wiped: Collection[int]) -> None:
        for sub_topology, width in zip(self._plan.sub_topologies, self._layout.widths, strict=True):
            self._tasks += [self._open_task(sub_topology, number, number in wiped) for number in range(width)]
        self._readers = {(topic, task.partition): task for task in self._tasks for topic in task.inputs}
        self._stores = [store for task in self._tasks for store in task.stores.values()]
        self._stores += self._global_stores.values()

    def _open_task(self, sub_topology: SubTopology, partition: int, wiped: bool) -> Task:
        stores = self._state.open(sub_topology.stores, partition)
        for name, store in stores.items() if wiped else ():
            store.disk.reset()
            store.load(self.log.changelog((self._plan.changelog_topic(name), partition)), {})
        places = [(topic, partition) for topic in task_topics(sub_topology, self._layout, partition)]
        committed = {place[0]: self.log.committed.get(place, Position(0)) for place in places}
        context = Context(
            self._plan, sub_topology, partition, stores, self._global_stores, self.log.now, self._cached
        )
        task = Task(sub_topology, self._layout, context, committed)
        for source in task.inputs.values():
            source.caught_up, source.empty_at = True, END_OF_TIME
        task.process(self.log.now, _RECORDS_PER_COMMIT)
        task.tick(self.log.now)
        return task

    def _close_tasks(self) -> None:
        for task in self._tasks:
            task.close()
            close_stores(task.stores)
        self._tasks = []

    def _on_each_task(self, action: Callable[[Task], object]) -> None:
        for task in self._tasks:
            action(task)
            self._pass_on(task)
        self.commit()

    def _deliver_combined(self) -> None:
        for task in self._tasks:
            for processor in task.processors.values():
                if isinstance(processor, Combiner):
                    processor.flush()
            self._pass_on(task)

    def _pass_on(self, task: Task) -> None:
        self.log.send(task.take_output())
        self._collect_sent()
        self._drain()

    def _commit_once(self) -> None:
        commit(self._tasks, self.log)
        self._collect_sent()
        trim_caches(self._stores, self._state.cache_limit)
        for record in self._uncommitted_output:
            self._output(record)
        self._uncommitted_input.clear()
        self._uncommitted_output.clear()
        for task in self._tasks:
            self.counts.update(task.context.counts)
            task.context.counts.clear()

    def _commit_is_due(self) -> bool:
        fed = len(self._uncommitted_input)
        if not self._cached or fed + len(self._uncommitted_output) >= _RECORDS_PER_COMMIT:
            return True
        return fed % _RECORDS_PER_CACHE_CHECK == 0 and cache_is_full(
            self._tasks, self._stores, self._state.cache_limit
        )

    def _load_global_tables(self, record: LogRecord) -> None:
        for source, to_rows in self._global_feeds:
            if record.topic() in source.topics:
                self._global_stores[source.store].load(to_rows([record]), {})

    def _process(self, record: LogRecord) -> None:
        if record.place in self._readers:
            self._waiting.append(record)
            self._drain()

    def _collect_sent(self) -> None:
        for record in self.log.take_sent():
            if record.place in self._readers:
                self._waiting.append(record)
            if record.topic() in self._output_topics:
                self._uncommitted_output.append(record)
                self._load_global_tables(record)

    def _drain(self) -> None:
        waiting = self._waiting
        while waiting:
            run = [waiting.popleft()]
            place = run[0].place
            while waiting and waiting[0].place == place:
                run.append(waiting.popleft())
            task = self._readers[place]
            task.add(place[0], run, self.log.now)
            task.inputs[place[0]].caught_up = True
            self._run(task)

    def _run(self, task: Task) -> None:
        while task.process(self.log.now, _RECORDS_PER_COMMIT):
            pass
        self.log.send(task.take_output())
        self._collect_sent()


def _end_time(node_id: int, task: Task) -> None:
    if node_id in task.processors:
        task.processors[node_id].advance(END_OF_TIME)
        task.context.unfinished = True
