"""One partition of one sub-topology. A task shares nothing with other tasks."""

from collections.abc import Iterator, Mapping
from itertools import islice

from headrace._data.records import Outgoing, Position
from headrace._engine.decoding import Decoded, decoder_for
from headrace._engine.inputs import Input
from headrace._engine.wiring import Wiring
from headrace._processors.context import Context
from headrace._processors.failures import StepError
from headrace._state.directory import close_stores
from headrace._state.store import Store
from headrace._topology.layout import Layout
from headrace._topology.plan import Plan, SubTopology

MAX_INPUT_WAIT_MS = 5000
"""How long a task holds back its other inputs for one that has lag but delivers nothing."""


def task_topics(sub_topology: SubTopology, layout: Layout, partition: int) -> list[str]:
    return [topic for topic in sub_topology.inputs if partition < layout.partitions[topic]]


class Task:
    def __init__(
        self,
        plan: Plan,
        layout: Layout,
        sub_topology: SubTopology,
        partition: int,
        stores: dict[str, Store],
        committed: Mapping[str, Position],
        cached: bool = True,
    ) -> None:
        self.partition = partition
        self.stores = stores
        self.context = Context(plan, sub_topology, partition, stores, cached)
        self._wiring = Wiring(sub_topology, self.context)
        self.inputs: dict[str, Input] = {}
        for topic in task_topics(sub_topology, layout, partition):
            node = sub_topology.inputs[topic]
            self.inputs[topic] = Input(topic, decoder_for(node), self._wiring.below(node))
            if topic in committed:
                self.inputs[topic].start_at(committed[topic].offset)
        self._waiting_since: dict[str, int] = {}

    def process(self, now: int, limit: int) -> int:
        """Process up to `limit` waiting records, the smallest timestamp first. Returns how many."""
        done = 0
        while done < limit and (turn := self._next_turn(now)):
            source, until = turn
            done += self._process_run(source, islice(_take(source, until), limit - done))
        return done

    def flush(self) -> None:
        """Send the updates that were held back for the commit."""
        for processor in self._wiring.processors.values():
            processor.flush()
        if self.context.journal:
            self.context.journal.clear()

    def take_output(self) -> list[Outgoing]:
        output = self.context.outbox.copy()
        self.context.outbox.clear()
        return output

    def positions(self) -> dict[str, Position]:
        offsets = {topic: source.position for topic, source in self.inputs.items()}
        return {topic: Position(offset) for topic, offset in offsets.items() if offset is not None}

    def close(self) -> None:
        """Forget all that is not committed."""
        close_stores(self.stores)

    def _next_turn(self, now: int) -> tuple[Input, float] | None:
        """The input to read, and the timestamp at which another's turn comes."""
        heads = []
        blocked = False
        for rank, source in enumerate(self.inputs.values()):
            if source.queue:
                heads.append((source.queue[0][2], rank, source))
            if source.queue or source.caught_up:
                self._waiting_since.pop(source.topic, None)
            elif any(other.queue for other in self.inputs.values()):
                blocked |= now - self._waiting_since.setdefault(source.topic, now) < MAX_INPUT_WAIT_MS
        if blocked or not heads:
            return None
        (_, rank, first), *others = sorted(heads)
        if not others:
            return first, float("inf")
        return first, others[0][0] + (rank < others[0][1])

    def _process_run(self, source: Input, records: Iterator[Decoded]) -> int:
        context, forward = self.context, source.forward
        journal, outbox = context.journal, context.outbox
        count = outputs = 0
        for key, value, timestamp, record in records:
            count += 1
            context.record = record
            if journal is not None:
                journal.clear()
                outputs = len(outbox)
            try:
                if timestamp < 0:
                    raise value
                forward(key, value, timestamp, record.headers())
            except StepError as error:
                context.recover(error, 0, outputs)
        return count


def _take(source: Input, until: float) -> Iterator[Decoded]:
    queue = source.queue
    while queue and queue[0][2] < until:
        yield queue.popleft()
