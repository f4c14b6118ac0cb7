"""One partition of one sub-topology. A task shares nothing with other tasks but global tables."""

from collections.abc import Iterator, Mapping, Sequence

from headrace._data.envelope import NOT_A_RECORD, Combined
from headrace._data.records import Outgoing, Position, RawRecord
from headrace._engine.clocks import SourceWatermark, StreamTime, UpstreamWatermarks
from headrace._engine.decoding import Decoded, decoder_for
from headrace._engine.inputs import REUSED_BY, Input
from headrace._engine.merging import InputMerger
from headrace._engine.timekeeper import Timekeeper
from headrace._engine.wiring import Wiring
from headrace._engine.witness import Witness
from headrace._errors import StateUnreadableError
from headrace._processors.aggregation import StreamAggregator
from headrace._processors.context import Context
from headrace._processors.failures import StepError, too_deep
from headrace._topology.analysis import carries_watermarks, feeds_only_tables
from headrace._topology.layout import Layout
from headrace._topology.nodes import Repartition, Source
from headrace._topology.plan import Plan, SubTopology


def task_topics(sub_topology: SubTopology, layout: Layout, partition: int) -> list[str]:
    return [topic for topic in sub_topology.inputs if partition < layout.partitions[topic]]


class Task:
    def __init__(
        self,
        sub_topology: SubTopology,
        layout: Layout,
        context: Context,
        committed: Mapping[str, Position],
        witness: Witness | None = None,
    ) -> None:
        self.has_processed = self.has_committed_work = False
        self._witness = witness
        self.context = context
        self.partition = context.partition
        self.stores = context.stores
        self.reused = {store: topic for store, topic in layout.reused.items() if store in self.stores}
        wiring = Wiring(sub_topology, context)
        self.processors = wiring.processors
        self.inputs: dict[str, Input] = {}
        for topic in task_topics(sub_topology, layout, self.partition):
            node = sub_topology.inputs[topic]
            source = Input(
                topic, decoder_for(node, context), wiring.below(node), _clock(node, context.plan, layout)
            )
            if reused_by := [store for store, reused in self.reused.items() if reused == topic]:
                source.notes[REUSED_BY] = reused_by
            if topic in committed:
                source.start_at(committed[topic])
            self.inputs[topic] = source
        # At equal timestamps a table's row comes before the record that looks it up.
        ranked = sorted(
            self.inputs, key=lambda t: not feeds_only_tables(context.plan, sub_topology.inputs[t])
        )
        self._merger = InputMerger([self.inputs[topic] for topic in ranked])
        clocks = {topic: source.clock for topic, source in self.inputs.items()}
        self._time = Timekeeper(sub_topology, layout, context, self.processors, clocks)
        for processor in self.processors.values():
            processor.start()

    def add(self, topic: str, records: Sequence[RawRecord], now: int) -> None:
        self.context.wall_clock = now
        source = self.inputs[topic]
        source.add(records)
        if source.clock.tick(now, empty_at=None):
            # Tasks below must hear that this input is no longer idle before they get its records.
            self.flush()

    def process(self, now: int, limit: int, log_is_busy: bool = False) -> int:
        """Process up to `limit` waiting records, the smallest timestamp first. Returns how many."""
        self.context.wall_clock = now
        if log_is_busy:
            self._merger.wait_anew(now)
        done = 0
        while done < limit:
            if self.context.unfinished:
                self.context.unfinished = self._work()
                done += self.context.unfinished
            elif run := self._merger.next_run(now, limit - done):
                source, records = run
                watched = self._witness and self._witness.watching(source.topic, self.partition, records)
                done += self._process_run(source, watched or records)
                self.has_processed = True
            else:
                break
        return done

    def tick(self, now: int) -> None:
        """Let the wall clock act: on idle inputs, timeouts and punctuation."""
        self.context.wall_clock = now
        moved = [each.clock.tick(now, None if each.queue else each.empty_at) for each in self.inputs.values()]
        if any(moved):
            self._time.advance()
        for processor in self.processors.values():
            if not self.context.unfinished:
                processor.tick(now)

    @property
    def is_waiting(self) -> bool:
        """Whether it may emit with no further input."""
        drifts = any(
            source.watermark and source.watermark.idle_after for source in self.context.plan.sources.values()
        )
        return any(
            each.waits_for_wall_clock or (drifts and each.waits_for_event_time)
            for each in self.processors.values()
        )

    @property
    def held_bytes(self) -> int:
        """What waits for the commit outside its stores."""
        return sum(processor.held_bytes for processor in self.processors.values())

    def surplus(self, topic: str) -> int:
        """How many of an input's records wait for the task's other inputs."""
        return len(self.inputs[topic].queue) if len(self.inputs) > 1 else 0

    def pass_time(self, timestamp: int) -> None:
        """Move event time as a record with this timestamp on every input would."""
        for source in self.inputs.values():
            source.clock.latest = max(source.clock.latest, timestamp)
        self._time.advance()

    def flush(self) -> None:
        """Send the updates that were held back for the commit, and then the watermarks."""
        for processor in self.processors.values():
            processor.flush()
        self._time.send_watermarks()
        if self.context.journal:
            self.context.journal.clear()

    def take_output(self) -> list[Outgoing]:
        output = self.context.outbox.copy()
        self.context.outbox.clear()
        return output

    def positions(self) -> dict[str, Position]:
        started = (source for source in self.inputs.values() if source.offset is not None)
        return {source.topic: Position(source.offset or 0, source.metadata()) for source in started}

    def close(self) -> None:
        """Its stores are for whoever opened them to close."""
        for processor in self.processors.values():
            processor.close()

    def _work(self) -> bool:
        self.context.record = None
        if self.context.journal:
            self.context.journal.clear()
        return self._time.work()

    def _process_run(self, source: Input, records: Iterator[Decoded]) -> int:
        context, forward, clock = self.context, source.forward, source.clock
        journal, outbox = context.journal, context.outbox
        count = outputs = 0
        for key, value, timestamp, record in records:
            count += 1
            context.record = record
            if journal is not None:
                journal.clear()
                outputs = len(outbox)
            try:
                if timestamp == NOT_A_RECORD:
                    self._hear(clock, value, record)
                else:
                    forward(key, value, timestamp, record.headers())
            except StepError as error:
                context.recover(error, 0, outputs)
                continue
            except RecursionError:
                context.recover(too_deep(), 0, outputs)
                continue
            if (
                timestamp > clock.latest
                and timestamp >= 0
                and (clock.is_watermark or context.timeless is not record)
            ):
                clock.latest = timestamp
                if timestamp >= clock.wake_at:
                    self._time.advance()
            if context.unfinished:
                break
        return count

    def _hear(
        self, clock: StreamTime, news: StepError | Combined | tuple[int, int, bool], record: RawRecord
    ) -> None:
        if isinstance(news, StepError):
            raise news
        if isinstance(news, Combined):
            self._aggregator_of(news.store).merge(news.key, news.acc, news.timestamp, record.headers())
            clock.latest = max(clock.latest, news.timestamp)
        # An earlier revision of the topology may have written watermarks that this one does not use.
        elif isinstance(clock, UpstreamWatermarks):
            clock.hear(*news)
            self._time.advance()

    def _aggregator_of(self, store: str) -> StreamAggregator:
        node = self.context.plan.stores.get(store)
        if isinstance(aggregator := node and self.processors.get(node.id), StreamAggregator):
            return aggregator
        raise StateUnreadableError(
            f"a repartition topic holds partial results for the store {store}, which it no longer feeds"
        )


def _clock(node: Source | Repartition, plan: Plan, layout: Layout) -> StreamTime:
    if isinstance(node, Source):
        return SourceWatermark(node.watermark) if node.watermark else StreamTime()
    if not carries_watermarks(plan, node):
        return StreamTime()
    (writer,) = (part for part in plan.sub_topologies if any(other.id == node.id for other in part.nodes))
    return UpstreamWatermarks(layout.widths[writer.index])
