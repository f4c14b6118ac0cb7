"""One partition of one sub-topology. A task shares nothing with other tasks but global tables."""

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from headrace._compile.graph.nodes import Repartition, Source
from headrace._compile.plan.analysis import carries_watermarks, feeds_only_tables
from headrace._compile.plan.layout import Layout
from headrace._compile.plan.ordering import ordering_of
from headrace._compile.plan.plan import SubTopology
from headrace._engine.bequest import Bequest
from headrace._engine.clocks import SourceWatermark, StreamTime, UpstreamWatermark
from headrace._engine.decoding import SourceDecoder
from headrace._engine.inputs import Input, SourceInput
from headrace._engine.insight.listener import Listener
from headrace._engine.insight.tap import Tap
from headrace._engine.loops import Loops
from headrace._engine.metadata import (
    BEHIND,
    REUSED_BY,
    SETTLED,
    STAMP,
    VERSIONS,
    WATERMARKS,
    WRITTEN_AT,
    read_metadata,
    short_name,
    write_metadata,
)
from headrace._engine.order.lanes import OrderedInput, PresortedInput, RepartitionInput
from headrace._engine.order.merging import Arrivals, InputMerger, Run
from headrace._engine.order.spill import Room
from headrace._engine.order.survey import Survey
from headrace._engine.order.write_order import WriteOrderedInput
from headrace._engine.outward.outlet import Outlet
from headrace._engine.replays import Replays
from headrace._engine.timekeeper import Timekeeper
from headrace._engine.wiring import Wiring
from headrace._engine.witness import Witness
from headrace._errors import StateUnreadableError
from headrace._serdes.records import Outgoing, Position, RawRecord
from headrace._serdes.values.event_time import NO_TIME
from headrace._verbs.kit.base import TaskProcessor
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.failures import StepError


class Task:
    """`in_order` says that the log hands it every record in the right order, so that it need not wait."""

    def __init__(
        self,
        sub_topology: SubTopology,
        layout: Layout,
        context: Context,
        committed: Mapping[str, Position],
        witness: Witness | None = None,
        in_order: bool = False,
    ) -> None:
        self.has_processed = self.has_committed_work = False
        self.bequest: Bequest | None = None
        """Set while some of its stores are on their way to other partitions."""
        self.is_frozen = False
        """While it is, only a record makes it do anything: time does not pass by itself."""
        self.notes: dict[str, Any] = {}
        """What else is committed with each of its offsets."""
        self._witness = witness
        self.context = context
        self.partition = context.partition
        self.stores = context.stores
        self.reused = {store: topic for store, topic in layout.reused.items() if store in self.stores}
        context.partition_counts, context.in_order = layout.partitions, in_order
        self._loops: dict[Input, Loops] = {}
        self._listeners: Sequence[Listener] = ()
        self._wiring = wiring = Wiring(sub_topology, context)
        self.processors = wiring.processors
        self.lookahead = wiring.lookahead
        self.outlet: Outlet | None = None
        self.inputs: dict[str, Input] = {}
        for topic, node in sub_topology.inputs.items():
            if export := sub_topology.export:
                self.outlet = Outlet(topic, export, context)
            source = self.outlet or self._input(topic, node, in_order)
            if reused_by := [store for store, reused in self.reused.items() if reused == topic]:
                source.notes[REUSED_BY] = reused_by
            if topic in committed:
                source.start_at(committed[topic])
            self.inputs[topic], source.node = source, node
        self.replays = Replays(self.inputs, context)
        for topic, position in committed.items():
            self.replays.start_at(topic, position)
        # At equal timestamps a table's row comes before the record that looks it up.
        ranked = sorted(
            self.inputs, key=lambda t: not feeds_only_tables(context.plan, sub_topology.inputs[t])
        )
        self._speaker = next(iter(self.inputs.values()))
        self._is_waited_for = ordering_of(context.plan).is_waited_for(sub_topology)
        # Another input may have been the first at the last commit.
        said = {name: note for at in [*committed.values()][::-1] for name, note in read_metadata(at).items()}
        for name, store in self.stores.items():
            store.upgrader.refuse_newer(said.get(VERSIONS, {}).get(short_name(name), 1))
        upgraders = [store.upgrader for store in self.stores.values() if store.upgrader.places]
        self._versions = {short_name(each.store): each.version for each in upgraders}
        context.stamp, context.written_at = said.get(STAMP, NO_TIME), said.get(WRITTEN_AT, NO_TIME)
        self._settled = {topic: read_metadata(at).get(SETTLED, at.offset) for topic, at in committed.items()}
        self._is_held_up = False
        merges = len(ranked) > 1 or self._is_waited_for or isinstance(self._speaker, OrderedInput)
        self.needs_surveys = merges or any(source.clock.needs_surveys for source in self.inputs.values())
        merger = InputMerger if merges and not in_order else Arrivals
        self._merger = merger([self.inputs[topic] for topic in ranked])
        clocks = {topic: source.clock for topic, source in self.inputs.items()}
        self.time = Timekeeper(sub_topology, context, self.processors, clocks, said.get(BEHIND, {}))
        self._tickers = [
            each for each in self.processors.values() if type(each).tick is not TaskProcessor.tick
        ]
        for processor in self.processors.values():
            processor.start()

    def add(self, topic: str, records: Sequence[RawRecord], now: int, room: Room) -> None:
        self.context.wall_clock = now
        source = self.inputs[topic]
        before, _ = source.clock.read()
        source.add(records, room)
        if source.clock.read()[0] > before and not self.is_frozen:
            # The steps must hear of this time before these records come, or a late one would count.
            self.context.unfinished = True
        source.clock.tick(now, empty_at=None)

    def watch(self, listeners: Sequence[Listener]) -> None:
        """From now on, show its records to these, and to no others."""
        if listeners == self._listeners:
            return
        self._listeners, taps = listeners, [Tap(listener, self.context) for listener in listeners]
        self.context.watchers = [tap.hear_of for tap in taps]
        self._wiring.connect(taps)
        self._loops.clear()
        for topic, source in self.inputs.items():
            if source.node is not None and self.outlet is None:
                source.forward = self.replays.inputs[topic].forward = self._wiring.entrance(
                    topic, source.node
                )

    def begin_survey(self, number: int) -> None:
        for source in self.inputs.values():
            source.begin_survey(number)

    def hear(self, survey: Survey) -> None:
        """`process` and `tick` then act on it."""
        for source in self.inputs.values():
            source.hear(survey)

    def process(self, now: int, limit: int) -> int:
        """Take up to `limit` records, the earliest first, or pieces of the work that they left.

        Returns how many. It may stop short while `context.unfinished`, so that its output can be sent.
        """
        context, lookahead = self.context, self.lookahead
        context.wall_clock = now
        if self.outlet is not None:
            done = self.outlet.advance()
            self.has_processed |= done > 0
            context.unfinished = False
            return done
        if lookahead is not None:
            lookahead.advance((self.replays.inputs if self.replays else self.inputs).values())
        done = 0
        while done < limit:
            if context.unfinished:
                done += self._work()
                if context.unfinished and context.outbox_is_full():
                    break
            elif run := (self.replays or self._merger).next_run(limit - done):
                done += (count := self._process_run(run, limit - done))
                if not count and self.is_blocked:
                    break
                self.has_processed = True
                if context.unfinished:
                    break
            else:
                break
        if not context.unfinished:
            self.time.end_batch(done)
        if context.unfinished:
            return done
        if not self.is_frozen and any([source.catch_up() for source in self.inputs.values()]):  # noqa: C419
            self.time.advance()
        if self._is_waited_for and all(each.caught_up and not each.waiting for each in self.inputs.values()):
            # Stamps start again at the end of a backlog, or one wrong timestamp would hold them up for ever.
            context.stamp = context.written_at = NO_TIME
        return done

    def tick(self, now: int) -> None:
        """Let the wall clock act: on idle inputs, timeouts and punctuation."""
        self.context.wall_clock = now
        if self.context.unfinished or self.is_frozen:
            return
        if any([source.clock.tick(now, source.empty_at) for source in self.inputs.values()]):  # noqa: C419
            self.time.advance()
        for processor in self._tickers:
            if not self.context.unfinished:
                processor.tick(now)

    @property
    def has_timers(self) -> bool:
        """Whether it must be ticked though nothing has been fetched or surveyed."""
        return bool(self._tickers)

    @property
    def is_blocked(self) -> bool:
        """Whether it can go on only when a call or a write has ended."""
        if self.outlet is not None:
            return self.outlet.is_writing
        return self.lookahead is not None and self.lookahead.is_blocked

    @property
    def reaches_outside(self) -> bool:
        """Whether it has records that wait for a call or a sink, and so needs turns without new input."""
        return bool(self.outlet.waiting if self.outlet else self.lookahead and self.lookahead.is_busy)

    @property
    def awaited(self) -> Input | None:
        """The input for whose sake records are waiting."""
        return self._merger.awaited

    @property
    def is_waiting(self) -> bool:
        """Whether it may emit with no further input."""
        drifts = any(
            source.watermark and source.watermark.idle_after for source in self.context.plan.sources.values()
        )
        return (
            self.context.unfinished
            or self.reaches_outside
            or bool(self.replays)
            or any(
                each.waits_for_wall_clock or (drifts and each.waits_for_event_time)
                for each in self.processors.values()
            )
        )

    @property
    def held_bytes(self) -> int:
        """What waits for the commit outside its stores."""
        return sum(processor.held_bytes for processor in self.processors.values())

    def surplus(self, topic: str) -> int:
        """How many of an input's records wait for other inputs or for work. 0 if more are needed."""
        if self.outlet is not None:
            return sys.maxsize if self.outlet.is_full else 0
        source = self.inputs[topic]
        is_held_up = self.context.unfinished or self.lookahead is not None or bool(self.replays)
        self._is_held_up = is_held_up or (self._is_held_up and source.waiting > 0)
        may_pile_up = self._is_held_up or len(self.inputs) > 1
        return source.waiting if may_pile_up and source is not self.awaited else 0

    def pass_time(self, timestamp: int) -> None:
        """Move event time as a record with this timestamp on every input would."""
        for source in self.inputs.values():
            source.clock.latest = max(source.clock.latest, timestamp)
        self.time.advance()

    def flush(self) -> None:
        """Send the updates that were held back for the commit."""
        for processor in self.processors.values():
            processor.flush()
        if self.context.journal:
            self.context.journal.clear()

    def take_output(self) -> list[Outgoing]:
        output = self.context.outbox.copy()
        self.context.outbox.clear()
        return output

    def positions(self) -> dict[str, Position]:
        positions = {}
        for topic, source in self.inputs.items():
            saved = source.saved() | (self._progress() if source is self._speaker else {})
            saved |= self.replays.saved(topic) | self.notes
            if self.context.unfinished:
                saved[SETTLED] = self._settled.get(topic, 0)
            positions[topic] = Position(source.offset, write_metadata(saved))
        return positions

    def note_commit(self) -> None:
        self.has_committed_work = self.has_processed
        if self.outlet is not None:
            self.outlet.note_commit()

    def close(self) -> None:
        """Its stores are for whoever opened them to close."""
        for part in (*self.processors.values(), self.lookahead, self.outlet):
            if part is not None:
                part.close()

    def _progress(self) -> dict[str, Any]:
        """What the tasks below need to know."""
        said: dict[str, Any] = {BEHIND: behind} if (behind := self.time.behind()) else {}
        if self._versions:
            said[VERSIONS] = self._versions
        if self._is_waited_for and self.context.stamp > NO_TIME:
            said[STAMP] = self.context.stamp
        if self.context.written_at > NO_TIME:
            said[WRITTEN_AT] = self.context.written_at
        if watermarks := self.time.watermarks():
            said[WATERMARKS] = {
                short_name(topic): [None if time == NO_TIME else time, int(idle)]
                for topic, (time, idle) in watermarks.items()
            }
        return said

    def _work(self) -> bool:
        context = self.context
        context.record = None
        if context.journal:
            context.journal.clear()
        context.unfinished = self.time.work()
        if not context.unfinished:
            # The next commit may fall within more work, and then gives these.
            self.time.watermarks()
            self._settled = {topic: source.offset for topic, source in self.inputs.items()}
        return context.unfinished

    def _process_run(self, run: Run, limit: int) -> int:
        (source, records, until, below), context, witness = run, self.context, self._witness
        if (loops := self._loops.get(source)) is None:
            loops = self._loops[source] = Loops(
                source,
                context,
                self.time.advance,
                partial(self._take_other, source.clock),
                witness.offset if witness else [0],
                isinstance(self._merger, InputMerger),
            )
        if self.lookahead is not None:
            records = self.lookahead.when_ready(source, records)
        if witness is not None:
            witness.begin(source.topic, self.partition)
        count = loops.decoded(records) if source.queue or not source.undecoded else 0
        if source.undecoded and not (source.queue or context.unfinished):
            count += loops.undecoded(limit - count, until, below)
        if witness is not None:
            witness.forget()
        return count

    def _take_other(self, clock: StreamTime, content: Any, record: RawRecord) -> None:
        if isinstance(content, StepError):
            raise content
        if content is not None:
            if (merge := self._wiring.merges.get(content.store)) is None:
                raise StateUnreadableError(
                    f"a repartition topic holds partial results for the store {content.store}, "
                    "which it no longer feeds"
                )
            merge(content.key, content.acc, content.timestamp, record.headers())
            clock.latest = max(clock.latest, content.timestamp)

    def _input(self, topic: str, node: Source | Repartition, in_order: bool) -> Input:
        context, forward = self.context, self._wiring.entrance(topic, node)
        if isinstance(node, Source):
            clock = SourceWatermark(node.watermark) if node.watermark else StreamTime()
            decoder = SourceDecoder(node, context)
            if self.lookahead is None:
                return SourceInput(topic, context, decoder, forward, clock)
            # Calls begin long before their records' turn.
            return Input(topic, context, decoder.decode, forward, clock)
        clock = UpstreamWatermark() if carries_watermarks(context.plan, node) else StreamTime()
        if node.id not in ordering_of(context.plan).ordered or (in_order and not clock.is_watermark):
            return RepartitionInput(topic, context, forward, clock)
        merged = WriteOrderedInput if node.by_write_time else OrderedInput
        return (PresortedInput if in_order else merged)(topic, context, forward, clock)
