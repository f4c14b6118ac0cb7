"""Runs every task of a plan on the embedded log, in the order in which records were written.

All tasks share one transaction, as those of one thread do on Kafka.
"""

import contextlib
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import groupby
from typing import Any

from headrace._api.sinks import Sink
from headrace._compile.graph import nodes
from headrace._compile.graph.key_groups import KeyGroup
from headrace._compile.plan.analysis import feeds_only_tables
from headrace._compile.plan.layout import fitted, lay_out, task_part
from headrace._compile.plan.plan import Plan, SubTopology
from headrace._embedded.exports import Exports
from headrace._embedded.stages import Stages
from headrace._embedded.topics import EmbeddedLog, LogRecord
from headrace._engine.clocks import Reading, least_watermark
from headrace._engine.commit import TopicPartition, cache_is_full, commit, trim_caches
from headrace._engine.homes import HomeCheck, StrayKey
from headrace._engine.order.spill import Room
from headrace._engine.order.survey import Surveyor
from headrace._engine.source_rows import row_decoder
from headrace._engine.task import Task
from headrace._outside.outside import Outside
from headrace._registry.choose import use_no_registry
from headrace._serdes.records import Outgoing, Position
from headrace._serdes.values.event_time import END_OF_TIME
from headrace._state.directory import StateDirectory, close_stores
from headrace._verbs.aggregation.combiner import Combiner
from headrace._verbs.kit.base import table_contents
from headrace._verbs.kit.context import NO_NODES, Context

# Counted in records, not seconds, so that a run's output is the same every time.
_RECORDS_PER_COMMIT = 50_000
_RECORDS_PER_CACHE_CHECK = 100
_PIECES_PER_TURN = 1000
_OUTPUT_BYTES_PER_COMMIT = 64 << 20
_LOOK_AT_CALLS_S = 0.002


class EmbeddedRunner:
    """Calls `output` with each record that is written to a topic, once it is committed.

    It raises a ServiceUnavailable that has lasted for `patience_s`.
    """

    in_order = True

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
        stand_ins: Mapping[str, Callable[[], Sink]] | None = None,
        patience_s: float = 60,
    ) -> None:
        use_no_registry(plan)
        self._outside = Outside(stand_ins)
        self._patience_s = patience_s
        self._exports = Exports()
        self.plan = plan
        self._state = state
        self._output = output
        self._cached = cached
        self._room = Room(0, state.root)
        self._surveys = self._output_bytes = 0
        self._output_topics = set(plan.output_topics)
        self._compacted = compacted
        self._width = partitions
        self._partitions = dict.fromkeys([*plan.readers, *plan.output_topics], partitions)
        # What the app writes to its own input is not fed, and so is not checked.
        loops = [topic for topic in plan.sources if topic in self._output_topics and partitions > 1]
        self._take(fitted(plan.placed(plan.placement.moving(loops)), self._partitions))
        self.log = EmbeddedLog(self._partitions, now, keeps_changelogs=can_crash)
        self.counts: Counter[tuple[str, str]] = Counter()
        self.global_stores = state.open([source.store for source in plan.global_sources], "global")
        decoding = Context(plan, NO_NODES, 0, {}, {}, now)
        self._global_feeds = [
            (source, row_decoder(source, decoding, self.global_stores[source.store]))
            for source in plan.global_sources
        ]
        self._waiting: deque[LogRecord] = deque()
        self._uncommitted_input: list[LogRecord] = []
        self._uncommitted_output: list[LogRecord] = []
        self.tasks: list[Task] = []
        self.on_open: Callable[[], None] = lambda: None
        """Called when the tasks have been replaced."""
        self._readers: dict[TopicPartition, Task] = {}
        self._open_tasks(wiped=())

    def feed(self, records: Iterable[Outgoing]) -> None:
        """Take each record through the whole topology before the next."""
        for outgoing in records:
            if outgoing[0] not in self._inputs:
                self._replan(self.plan.matching([*self._inputs, outgoing[0]]))
            self._stages.cause += 1
            if self._stages and any(outgoing[0] in source.topics for source, _ in self._global_feeds):
                # Earlier records must not meet this row.
                self._release()
            record = self.log.append(outgoing)
            try:
                self._homes.check(record.topic(), [record])
            except StrayKey as stray:
                # The move waits for all that the log holds, and no task may be given this record yet.
                self.log.take_back(record)
                self._replan(self.plan.placed(self.plan.placement.moving([stray.topic])))
                record = self.log.append(outgoing)
            self._uncommitted_input.append(record)
            self._load_global_tables(record)
            self._process(record)
            if self._commit_is_due():
                self._settle()
            elif self._stages.is_full:
                self._release()

    def commit(self) -> None:
        """Commit until all has been processed, and every sink has written what it was gathering."""
        self._settle()
        while any([task.outlet.roll() for task in self.tasks if task.outlet]):  # noqa: C419
            self._settle()

    def _settle(self) -> None:
        """Commit until what the commits themselves wrote has been processed too."""
        self._release()
        self._commit_once()
        self._survey()
        while self._has_news():
            self._commit_once()
            self._survey()

    def advance_wall_clock(self, milliseconds: int) -> None:
        self.commit()
        self.log.now += milliseconds
        self._on_each_task(self._tick)

    def advance_event_time(self, timestamp: int) -> None:
        self._on_each_task(lambda task: task.pass_time(timestamp))

    def close_windows(self) -> None:
        """End event time one node at a time, so that each has seen the last results of those above it."""
        self.commit()
        for node in (each for each in self.plan.graph if each.follows_time):
            self._on_each_task(partial(_end_time, node.id))

    def crash(self, wiped: Collection[int]) -> None:
        """Lose all that is not committed, and the files of some partitions. Then recover."""
        if self._stages:
            self._release()
        self._exports.uncommitted.clear()
        replay, self._uncommitted_input = self._uncommitted_input, []
        for waiting in (self._waiting, *self._lookups.values()):
            waiting.clear()
        self._uncommitted_output.clear()
        self._close_tasks()
        self.log.abort()
        self._open_tasks(wiped)
        for record in replay:
            self._stages.cause += 1
            self._uncommitted_input.append(record)
            self._process(record)

    def edit(self, plan: Plan) -> None:
        """Go on with another topology, which has the same inputs."""
        use_no_registry(plan)
        self._output_topics.update(plan.output_topics)
        self._partitions.update(dict.fromkeys(plan.output_topics, self._width))
        self._replan(fitted(plan.matching(self._inputs).placed(self.plan.placement), self._partitions))

    def contents(self, store: str) -> Iterator[tuple[Any, Any]]:
        self._deliver_combined()
        if store in self.global_stores:
            yield from table_contents(self.global_stores[store])
        for task in self.tasks:
            if store in task.stores:
                yield from task.processors[self.plan.stores[store].id].contents(store)

    def close(self) -> None:
        self._close_tasks()
        self._outside.close()
        close_stores(self.global_stores)

    def _take(self, plan: Plan) -> None:
        self.plan = plan
        self._inputs = {topic for topic, reader in plan.readers.items() if not reader.is_unmatched}
        self._partitions.update(dict.fromkeys(plan.readers, self._width))
        self.layout = lay_out(plan, self._partitions, self._compacted)
        self._partitions.update(self.layout.partitions)
        self._stages = Stages(plan)
        self._homes = HomeCheck(plan, self._partitions, self._follow)
        # Of equal times a table's comes first, so a lookup waits for all else that its input record causes.
        self._lookups: dict[str, deque[LogRecord]] = {
            plan.repartition_topic(node): deque()
            for node in plan.graph.of_type(nodes.Repartition)
            if self.in_order and not feeds_only_tables(plan, node)
        }

    def _follow(self, group: KeyGroup, partitioner: str) -> str:
        self.plan = self.plan.following(partitioner, group)
        return partitioner

    def _replan(self, plan: Plan) -> None:
        """For a source that is repartitioned from here on, or that has a new topic; or for an edit."""
        self.commit()
        self._close_tasks()
        self._take(plan)
        self._open_tasks(wiped=())

    def _open_output(self, sink: nodes.Sink, most: int) -> bool:
        if len({topic for topic, _ in self.plan.chosen}) >= most:
            return False
        self._output_topics.add(sink.topic)
        self._partitions[sink.topic] = self._width
        return True

    def _open_tasks(self, wiped: Collection[int]) -> None:
        for sub_topology, width in zip(self.plan.sub_topologies, self.layout.widths, strict=True):
            self.tasks += [self._open_task(sub_topology, number, number in wiped) for number in range(width)]
        self._readers = {(topic, task.partition): task for task in self.tasks for topic in task.inputs}
        self._export(self._exports.unwritten())
        if self.in_order:
            _share_watermarks(self.tasks)
        self._surveyor = Surveyor(self.plan, self.layout)
        self._listeners = [task for task in self.tasks if task.needs_surveys]
        self._stores = [store for task in self.tasks for store in task.stores.values()]
        self._stores += self.global_stores.values()
        self.on_open()

    def _open_task(self, whole: SubTopology, partition: int, wiped: bool) -> Task:
        sub_topology = task_part(self.plan, self.layout, whole, partition)
        stores = self._state.open(sub_topology.stores, partition)
        for name, store in stores.items() if wiped else ():
            store.disk.reset()
            store.load(self.log.changelog((self.plan.changelog_topic(name), partition)), {})
        places = [(topic, partition) for topic in sub_topology.inputs]
        committed = {place[0]: self.log.committed.get(place, Position(0)) for place in places}
        context = Context(
            self.plan, sub_topology, partition, stores, self.global_stores, self.log.now, self._cached
        )
        context.outside, context.topic_ids = self._outside, self._exports.topic_ids
        context.open_output = self._open_output
        task = Task(sub_topology, self.layout, context, committed, in_order=self.in_order)
        # Mostly it only finds that it has no work left. Any output waits for the next turn.
        task.process(self.log.now, 1)
        task.tick(self.log.now)
        return task

    def _tick(self, task: Task) -> None:
        task.tick(self.log.now)
        # A tick that leaves work has not reached the later processors.
        while task.context.unfinished:
            self._run(task)
            task.tick(self.log.now)

    def _begin_survey(self) -> int:
        self._surveys += 1
        for task in self._listeners:
            task.begin_survey(self._surveys)
        return self._surveys

    def _survey(self) -> None:
        """Process what the last commit wrote, and then tell the tasks what it says of their senders."""
        self._release()
        if self._listeners:
            ends = self.log.ends(self._readers)
            survey = self._surveyor.conclude(self._begin_survey(), self.log.now, self.log.committed, ends)
            for task in self._listeners:
                for topic in task.inputs.keys() - self._inputs if task.outlet is None else ():
                    # It has had every record, but an end may lie past some that were aborted.
                    task.inputs[topic].reach_end(ends[topic, task.partition])
                task.hear(survey)
        for task in self.tasks:
            if task.needs_surveys or task.context.unfinished or task.reaches_outside:
                self._run(task)
        self._release()

    def _has_news(self) -> bool:
        """Whether a commit would now say anything that the last one did not."""
        return bool(self._waiting or self._uncommitted_output or self._exports.uncommitted) or any(
            self.log.committed.get((topic, task.partition)) != position
            for task in self.tasks
            for topic, position in task.positions().items()
        )

    def _close_tasks(self) -> None:
        for task in self.tasks:
            task.close()
            close_stores(task.stores)
        self.tasks = []

    def _on_each_task(self, action: Callable[[Task], object]) -> None:
        self._survey()
        for task in self.tasks:
            action(task)
            self._pass_on(task)
        self.commit()

    def _deliver_combined(self) -> None:
        self._release()
        for task in self.tasks:
            for processor in task.processors.values():
                if isinstance(processor, Combiner):
                    processor.flush()
            self._pass_on(task)

    def _pass_on(self, task: Task) -> None:
        self._run(task)
        self._release()

    def _commit_once(self) -> None:
        commit(self.tasks, self.log)
        self._collect_sent()
        trim_caches(self._stores, self._state.cache_limit)
        for record in self._uncommitted_output:
            self._output(record)
        self._export(self._exports.commit(self.log.committed))
        self._uncommitted_input.clear()
        self._uncommitted_output.clear()
        self._output_bytes = 0
        for task in self.tasks:
            self.counts.update(task.context.counts)
            task.context.counts.clear()

    def _commit_is_due(self) -> bool:
        fed = len(self._uncommitted_input)
        if not self._cached or self._holds_much():
            return True
        return fed % _RECORDS_PER_CACHE_CHECK == 0 and cache_is_full(
            self.tasks, self._stores, self._state.cache_limit
        )

    def _load_global_tables(self, record: LogRecord) -> None:
        for source, to_rows in self._global_feeds:
            if record.topic() in source.topics:
                self.global_stores[source.store].load(to_rows([record]), {})

    def _process(self, record: LogRecord) -> None:
        if record.place in self._readers:
            self._route(record)
            self._drain()

    def _route(self, record: LogRecord) -> None:
        if self._readers[record.place].outlet is not None:
            self._exports.uncommitted[record.place].append(record)
            self._output_bytes += len(record.value() or b"")
        elif not self._stages.holds(record):
            self._lookups.get(record.topic(), self._waiting).append(record)

    def _export(self, runs: Iterable[list[LogRecord]]) -> None:
        for records in runs:
            self._readers[records[0].place].add(records[0].topic(), records, self.log.now, self._room)

    def _release(self) -> None:
        """Process all that waits, with the records that were gathered for calls."""
        self._drain()
        with contextlib.closing(self._stages.release(self._foresee)) as causes:
            for records in causes:
                for record in records:
                    self._lookups.get(record.topic(), self._waiting).append(record)
                self._drain()

    def _foresee(self, records: list[LogRecord]) -> None:
        for place, run in groupby(records, lambda record: record.place):
            if (lookahead := (task := self._readers[place]).lookahead) is not None:
                source = task.inputs[place[0]]
                lookahead.begin(source, source.decode([*run]))
        self._outside.send_calls()

    def _collect_sent(self) -> None:
        for record in self.log.take_sent():
            if record.place in self._readers:
                self._route(record)
            if record.topic() in self._output_topics:
                self._uncommitted_output.append(record)
                self._output_bytes += len(record.value() or b"")
                self._load_global_tables(record)

    def _drain(self) -> None:
        while waiting := next(filter(None, (self._waiting, *self._lookups.values())), None):
            run = [waiting.popleft()]
            place = run[0].place
            while waiting and waiting[0].place == place:
                run.append(waiting.popleft())
            task = self._readers[place]
            task.add(place[0], run, self.log.now, self._room)
            self._run(task)

    def _run(self, task: Task) -> None:
        while True:
            done = self._take_turn(task, _PIECES_PER_TURN)
            self.log.send(task.take_output())
            self._collect_sent()
            if done < _PIECES_PER_TURN and not task.context.unfinished:
                return
            # Long work is passed on and committed as it goes, so that it does not fill the memory.
            if done > 1:
                (self._release if self._stages.is_full else self._drain)()
                if self._holds_much() or cache_is_full(self.tasks, self._stores, self._state.cache_limit):
                    self._commit_once()

    def _take_turn(self, task: Task, limit: int) -> int:
        """It waits for calls and writes, so that a run does not depend on how long they take."""
        done = task.process(self.log.now, limit)
        while task.is_blocked and (done < limit or task.outlet is not None):
            if outage := self._outside.outage(self._patience_s):
                raise outage
            self._outside.wait(_LOOK_AT_CALLS_S)
            done += task.process(self.log.now, limit - done)
        return done

    def _holds_much(self) -> bool:
        records = len(self._uncommitted_input) + len(self._uncommitted_output)
        return records >= _RECORDS_PER_COMMIT or self._output_bytes >= _OUTPUT_BYTES_PER_COMMIT


def _share_watermarks(tasks: list[Task]) -> None:
    """Here every sender's watermark is at hand, so a record can carry the least of them."""
    for topic in {topic for task in tasks for topic in task.context.watermarks}:
        senders = [task.context.watermarks for task in tasks if topic in task.context.watermarks]
        least = partial(_least, [each[topic] for each in senders])
        for each in senders if len(senders) > 1 else ():
            each[topic] = least


def _least(readers: list[Callable[[], Reading]]) -> Reading:
    return least_watermark([read() for read in readers])


def _end_time(node_id: int, task: Task) -> None:
    if node_id in task.processors:
        task.processors[node_id].advance(END_OF_TIME)
        task.context.unfinished = True
