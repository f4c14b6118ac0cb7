"""Dead letters that have been sent back to a task. They take no offset in its inputs, and wait for none."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from headrace._engine.clocks import StreamTime
from headrace._engine.decoding import Decoded
from headrace._engine.homes import PARTITIONERS
from headrace._engine.inputs import Input
from headrace._engine.metadata import REPLAYED, read_metadata, short_name
from headrace._engine.order.merging import Run
from headrace._serdes.identity.partitioners import OURS
from headrace._serdes.records import Headers, Position, RawRecord
from headrace._serdes.stored.codec import unpack
from headrace._serdes.values.event_time import UNTIMED
from headrace._serdes.values.windowed import Windowed
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.routing import home_of_keys


class Replay(NamedTuple):
    number: int
    """Its offset among the app's requests."""
    record: RawRecord
    store: str | None = None
    """If given, the record's value is a result that this store's step could not send."""


class Replays:
    def __init__(self, inputs: Mapping[str, Input], context: Context) -> None:
        self._context = context
        self._log = short_name(context.topic_ids[context.plan.requests_topic])
        self._taken = dict.fromkeys(inputs, 0)
        """By input, the number of the first request that it had not dealt with when the task began."""
        self._numbers: deque[tuple[int, Input]] = deque()
        self._results = Input("", context, _decode_results, self._send_result, StreamTime())
        self.inputs = {t: Input(t, context, it.decode, it.forward, it.clock) for t, it in inputs.items()}
        for topic, source in self.inputs.items():
            source.node = inputs[topic].node
        self.read_to = 0

    def __bool__(self) -> bool:
        return bool(self._numbers)

    def start_at(self, topic: str, position: Position) -> None:
        self._taken[topic] = max(
            self._taken[topic], read_metadata(position).get(REPLAYED, {}).get(self._log, 0)
        )
        self.read_to = min(self._taken.values())

    def saved(self, topic: str) -> dict[str, Any]:
        """For the metadata of an input's offset."""
        taken = max(self._taken[topic], self._numbers[0][0] if self._numbers else self.read_to)
        return {REPLAYED: {self._log: taken}} if taken else {}

    def add(self, replays: Sequence[Replay], read_to: int) -> None:
        """Takes the requests of all tasks, up to that number."""
        for number, record, store in replays:
            if store is not None:
                source = self._results if store in self._context.results else None
                taken = max(self._taken.values())
            else:
                source, taken = self.inputs.get(record.topic()), self._taken.get(record.topic(), 0)
            if source is None or number < max(taken, self.read_to):
                continue
            is_own = self._partition_of(record, store) == self._context.partition
            if is_own and self._context.plan.skips.without([record]):
                source.queue += source.decode([record])
                self._numbers.append((number, source))
        self.read_to = max(self.read_to, read_to)

    def next_run(self, limit: int) -> Run:
        source = self._numbers[0][1]
        return source, islice(self._take(source), limit), 0, 0

    def _partition_of(self, record: RawRecord, store: str | None) -> int:
        """A result goes to the task that has its key now, which after a resize may be another."""
        plan = self._context.plan
        if store is None or ("store", store) not in plan.placement.generations:
            return record.partition()
        key, count = (
            unpack(record.value() or b"")[0],
            self._context.partition_counts[plan.changelog_topic(store)],
        )
        while isinstance(key, Windowed):
            key = key.key
        if key is None:
            return record.partition() % count
        group = plan.key_group(plan.feeds(plan.stores[store])[0])
        return PARTITIONERS[plan.partitioner(group) or OURS](home_of_keys(plan, group)(key), count)

    def _take(self, source: Input) -> Iterator[Decoded]:
        while self._numbers and self._numbers[0][1] is source:
            self._numbers.popleft()
            self._context.counts["replayed", ""] += 1
            yield source.queue.popleft()

    def _send_result(self, store: str, arguments: list[Any], _timestamp: int, _headers: Headers) -> None:
        self._context.send_result(store, *arguments)


def _decode_results(records: Sequence[RawRecord]) -> list[Decoded]:
    return [((each.key() or b"").decode(), unpack(each.value() or b""), UNTIMED, each) for each in records]
