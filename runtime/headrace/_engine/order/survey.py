"""How far the tasks above each repartition topic have got, worked out from what they have committed.

Tasks send each other nothing but records. A thread surveys the log instead: first the committed offsets
of the tasks above, and then the ends of the partitions. Whatever those tasks had sent by their commits
lies below those ends, so what the commits say holds for a reader that has got there.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from headrace._compile.graph.nodes import Repartition
from headrace._compile.plan.analysis import carries_watermarks
from headrace._compile.plan.layout import Layout, task_part
from headrace._compile.plan.ordering import ordering_of
from headrace._compile.plan.plan import Plan
from headrace._engine.clocks import Reading, least_watermark
from headrace._engine.metadata import SETTLED, STAMP, WATERMARKS, WRITTEN_AT, read_metadata, short_name
from headrace._engine.order.marks import Marks
from headrace._serdes.records import Position
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME

Place = tuple[str, int]
NO_SURVEY = 0
"""Surveys are numbered from 1."""


class Sender(NamedTuple):
    """One task above a repartition topic."""

    done: int
    """It has sent all that follows from the input that was written before this survey began."""
    stamp: int
    """It sends nothing that is stamped earlier."""
    watermark: int
    """END_OF_TIME while it is idle, and so holds nothing back."""


class Upstream(NamedTuple):
    watermark: Reading
    senders: list[Sender]


@dataclass(frozen=True)
class Survey:
    number: int
    began_at: int
    """The wall clock."""
    ends: Mapping[Place, int]
    """Past open transactions too."""
    upstreams: Mapping[str, Upstream]
    """By repartition topic."""


@dataclass(frozen=True)
class _Outlet:
    topic: str
    partitions: int
    senders: list[tuple[Place, list[Place]]]
    """For each task, the input whose metadata speaks for it, and those whose records reach the topic."""
    stamp: str | None
    """The field of that metadata which bounds the stamps still to come, if any does."""


class Surveyor:
    def __init__(self, plan: Plan, layout: Layout) -> None:
        self._outlets = [_outlet(plan, layout, node) for node in _watched(plan)]
        self.senders = {place for each in self._outlets for at, fed in each.senders for place in (at, *fed)}
        """The partitions whose committed offsets a survey needs."""
        self.places = self.senders | {
            (each.topic, n) for each in self._outlets for n in range(each.partitions)
        }
        """The partitions whose ends it needs, beside the inputs of the tasks that hear it."""
        self._sources = [place for place in self.senders if place[0] in plan.sources]
        self._to_reach: dict[Place, Marks[int]] = defaultdict(Marks)
        self._done: dict[Place, int] = defaultdict(int)

    def conclude(
        self, number: int, began_at: int, committed: Mapping[Place, Position], ends: Mapping[Place, int]
    ) -> Survey:
        for place in self._sources:
            self._to_reach[place].add(ends[place], number)
        upstreams = {}
        for outlet in self._outlets:
            upstream = upstreams[outlet.topic] = self._upstream(outlet, number, committed)
            done = min(sender.done for sender in upstream.senders)
            for place in self.senders.intersection((outlet.topic, n) for n in range(outlet.partitions)):
                self._to_reach[place].add(ends[place], done)
        return Survey(number, began_at, ends, upstreams)

    def _upstream(self, outlet: _Outlet, number: int, committed: Mapping[Place, Position]) -> Upstream:
        senders, readings, name = [], [], short_name(outlet.topic)
        for speaker, feeds in outlet.senders:
            said = read_metadata(committed[speaker]) if speaker in committed else {}
            for place in filter(committed.__contains__, feeds):
                metadata = said if place == speaker else read_metadata(committed[place])
                settled = metadata.get(SETTLED, committed[place].offset)
                self._done[place] = self._to_reach[place].reach(settled) or self._done[place]
            done = min(self._done[place] for place in feeds)
            time, was_idle = said.get(WATERMARKS, {}).get(name, (None, False))
            # A task that was idle at its last commit may have been given records since.
            time, idle = NO_TIME if time is None else time, bool(was_idle) and done == number
            readings.append((time, idle))
            stamp = said.get(outlet.stamp, NO_TIME) if outlet.stamp else NO_TIME
            senders.append(Sender(done, stamp, END_OF_TIME if idle else time))
        return Upstream(least_watermark(readings), senders)


def _watched(plan: Plan) -> list[Repartition]:
    """Those whose readers need to know of their senders, and all above those. Parents come first."""
    ordered, repartitions = ordering_of(plan).ordered, plan.graph.of_type(Repartition)
    needed: set[int] = set()
    for node in reversed(repartitions):
        if node.id in needed or node.id in ordered or carries_watermarks(plan, node):
            needed |= {node.id, *(feed.id for feed in plan.feeds(node))}
    return [node for node in repartitions if node.id in needed]


def _outlet(plan: Plan, layout: Layout, node: Repartition) -> _Outlet:
    ordering, topic = ordering_of(plan), plan.repartition_topic(node)
    writer = ordering.writers[node.id]
    feeds = [name for feed in plan.feeds(node) for name in plan.topics_of(feed)]
    senders = []
    for partition in range(max(layout.partitions[name] for name in feeds)):
        inputs = [(name, partition) for name in task_part(plan, layout, writer, partition).inputs]
        senders.append((inputs[0], [place for place in inputs if place[0] in feeds]))
    stamp = WRITTEN_AT if node.by_write_time else STAMP
    return _Outlet(
        topic, layout.partitions[topic], senders, stamp if ordering.runs_in_order(writer) else None
    )
