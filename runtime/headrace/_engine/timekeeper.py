"""Passes event time from a task's inputs to its processors, and on through repartition topics."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from operator import attrgetter, itemgetter

from headrace._compile.graph.nodes import Node, Repartition, Source
from headrace._compile.plan.analysis import carries_watermarks, time_ancestors
from headrace._compile.plan.plan import SubTopology
from headrace._engine.clocks import Reading, StreamTime, least_watermark
from headrace._engine.metadata import short_name
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME
from headrace._verbs.kit.base import TaskProcessor
from headrace._verbs.kit.context import Context
from headrace.model.inspection import Clock

_PIECES_AT_ONCE, _RECORDS_FOR_A_PIECE = 4, 32


@dataclass
class _TimeAt:
    """The time at one node: that of the inputs above it, held back by results that are still to come."""

    clocks: list[StreamTime]
    topics: list[str]
    """Those of the clocks."""
    holders: list[TaskProcessor]
    watermarked: bool

    def read(self) -> Reading:
        if len(self.clocks) == 1:
            time, idle = self.clocks[0].read()
        elif self.watermarked:
            time, idle = least_watermark(clock.read() for clock in self.clocks)
        else:
            time, idle = max((clock.latest for clock in self.clocks), default=NO_TIME), False
        for holder in self.holders:
            if (held := holder.output_time) < time:
                time = held
        return time if time > NO_TIME else NO_TIME, idle

    def explain(self, partition: int, wake_at: int = NO_TIME) -> Clock:
        time, idle = self.read()
        shown = Clock(partition, time if NO_TIME < time < END_OF_TIME else None, self.watermarked, idle)
        inputs = [
            (*clock.read(), topic, clock) for topic, clock in zip(self.topics, self.clocks, strict=True)
        ]
        if inputs:
            deciding = min if self.watermarked and not idle else max
            active = [each for each in inputs if idle or not each[1]]
            of_input, _, shown.topic, clock = deciding(active, key=itemgetter(0))
            shown.delay, shown.has_idle_after = clock.delay, clock.can_idle
            if time < of_input:
                shown.step = min(self.holders, key=attrgetter("output_time")).step
        shown.due = wake_at if NO_TIME < time < wake_at < END_OF_TIME else None
        return shown


class Timekeeper:
    def __init__(
        self,
        sub_topology: SubTopology,
        context: Context,
        processors: Mapping[int, TaskProcessor],
        clocks: Mapping[str, StreamTime],
        behind: Mapping[str, int],
    ) -> None:
        self._context = context
        plan = context.plan
        timed = {node.id: processors[node.id] for node in sub_topology.nodes if node.follows_time}

        def time_at(node: Node) -> _TimeAt:
            above = time_ancestors(plan, node)
            watermarked = node.delay is not None
            feeds = [feed for feed in above if isinstance(feed, Source | Repartition)]
            topics = [
                t for feed in feeds if (feed.delay is not None) == watermarked for t in plan.topics_of(feed)
            ]
            holders = [timed[other.id] for other in above if other.id in timed and not node.holds_updates]
            topics = [topic for topic in topics if topic in clocks]
            return _TimeAt([clocks[topic] for topic in topics], topics, holders, watermarked)

        self._timed = [(time_at(plan.graph[node_id]), processor) for node_id, processor in timed.items()]
        times = {processor: time for time, processor in self._timed}
        self._workers = [(times.get(processor), processor) for processor in processors.values()]
        self._outlets = {
            plan.repartition_topic(node): time_at(node)
            for node in sub_topology.nodes
            if isinstance(node, Repartition) and carries_watermarks(plan, node)
        }
        self._watermarks = dict.fromkeys(self._outlets, (NO_TIME, False))
        # While a step above emits what time has made due, its own time is already past those results.
        self._held_outlets = {topic: time for topic, time in self._outlets.items() if time.holders}
        for topic, time in self._outlets.items():
            # Each record that is sent asks, so the commonest case goes straight to its clock.
            read = time.clocks[0].read if len(time.clocks) == 1 else time.read
            context.watermarks[topic] = partial(self._watermarks.__getitem__, topic) if time.holders else read
        self._clocks = list({id(clock): clock for time, _ in self._timed for clock in time.clocks}.values())
        # The other processors keep their time in their stores.
        self._storeless = {
            short_name(node.step): processors[node.id] for node in sub_topology.nodes if node.runs_a_processor
        }
        for name, processor in self._storeless.items():
            processor.restore_time(behind.get(name, times[processor].read()[0]))
        self._is_watched = False
        match self._workers:
            case [(_TimeAt(clocks=[clock]), processor)] if not self._held_outlets:
                self._is_watched = processor.watches_clock(clock.read)
        self._set_alarms()

    def advance(self, more_pieces: int = 0) -> None:
        """Time has moved. Most moves leave little work, which is done at once."""
        self._context.unfinished = all(self.work() for _ in range(_PIECES_AT_ONCE + more_pieces))

    def end_batch(self, records: int) -> None:
        """Do the work that a processor which watches the clock has put off."""
        if self._is_watched and records:
            self.advance(records // _RECORDS_FOR_A_PIECE)

    def work(self) -> bool:
        """Do one piece of work, passing time on as far as is needed to find one. False if there is none."""
        # Parents first: a window's final results reach the next step before the time that closed it does.
        for time, processor in self._workers:
            if time is not None and (now := time.read()[0]) > processor.now:
                processor.advance(now)
            if processor.work():
                return True
        self._set_alarms()
        if self._held_outlets:
            self._read(self._held_outlets)
        return False

    def watermarks(self) -> dict[str, Reading]:
        """By repartition topic, for a commit. They stand still while results of earlier times are to come."""
        if not self._context.unfinished:
            self._read(self._outlets)
        return self._watermarks

    def behind(self) -> dict[str, int]:
        """For a commit within work, when time has not yet reached every processor."""
        return {name: each.now for name, each in self._storeless.items() if self._context.unfinished}

    def clocks(self) -> list[tuple[str, Clock]]:
        """Of each step that waits on time, with its label."""
        partition = self._context.partition
        return [(each.step, time.explain(partition, each.wake_at)) for time, each in self._timed]

    def senders(self) -> list[tuple[str, Clock]]:
        """Of each repartition topic to which it passes time on."""
        return [(topic, time.explain(self._context.partition)) for topic, time in self._outlets.items()]

    def _read(self, outlets: dict[str, _TimeAt]) -> None:
        for topic, time in outlets.items():
            self._watermarks[topic] = time.read()

    def _set_alarms(self) -> None:
        wake_at = END_OF_TIME
        for _, processor in self._timed:
            wake_at = min(wake_at, processor.wake_at)
        for clock in self._clocks:
            clock.wake_at = wake_at + clock.delay
