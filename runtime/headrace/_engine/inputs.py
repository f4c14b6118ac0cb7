"""One input partition of a task: its waiting records, its time, and how far it has been processed."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from headrace._compile.graph.nodes import Repartition, Source
from headrace._engine.clocks import StreamTime
from headrace._engine.decoding import Decoded, Decoder, SourceDecoder
from headrace._engine.metadata import read_metadata
from headrace._engine.order.marks import Marks
from headrace._engine.order.spill import Room
from headrace._engine.order.survey import NO_SURVEY, Survey
from headrace._serdes.records import Position, RawRecord
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME, UNTIMED
from headrace._verbs.kit.context import Context, Forward

_UNSURVEYED = 2**63
# How far to look for the record that places a run of tombstones in time.
_LOOKAHEAD = 500


class Input:
    node: Source | Repartition | None = None
    """What it reads. The task sets it."""

    def __init__(
        self, topic: str, context: Context, decode: Decoder, forward: Forward, clock: StreamTime
    ) -> None:
        self.topic = topic
        self.forward = forward
        self.clock = clock
        self.queue: deque[Decoded] = deque()
        self.undecoded: deque[RawRecord] = deque()
        """What waits behind the queue. Only a SourceInput has any."""
        self.fetched_to = 0
        self.caught_up = False
        """Whether the log had nothing more than what has been fetched, when it last said. It may by now."""
        self.notes: dict[str, Any] = {}
        """What else is committed with the offset."""
        self._context = context
        self.decode = decode
        self._end: int | None = None
        self._surveyed_at = 0
        # The records below each mark were written before that survey began.
        self._written: Marks[int] = Marks()
        self._written_to = 0
        self._to_fetch: Marks[Survey] = Marks()
        self._fetched: Survey | None = None
        """The last survey whose end has been fetched."""
        self._successor = (0, NO_TIME)

    @property
    def offset(self) -> int:
        """That of the first record that has not been processed."""
        return self.queue[0][3].offset() if self.queue else self.fetched_to

    @property
    def lag_from(self) -> int:
        return self.offset

    @property
    def waiting(self) -> int:
        return len(self.queue)

    @property
    def empty_at(self) -> int | None:
        """The wall clock when the log last said that nothing is left. It is idle only up to then."""
        return None if self._end is None or self.offset < self._end or self.waiting else self._surveyed_at

    def start_at(self, position: Position) -> None:
        self.fetched_to = position.offset
        self.clock.restore(read_metadata(position))

    def saved(self) -> dict[str, Any]:
        """For the metadata of its offset."""
        return self.clock.save() | self.notes

    def add(self, records: Sequence[RawRecord], room: Room) -> None:
        if kept := self._context.plan.skips.without(records):
            self._enqueue(kept, room)
        self.caught_up, self._end = False, max(self._end or 0, records[-1].offset() + 1)
        self._fetch_to(records[-1].offset() + 1)

    def reach_end(self, offset: int) -> None:
        self.caught_up = True
        # The end lies past transaction markers, which would otherwise look like lag for ever.
        self._fetch_to(offset)

    def begin_survey(self, number: int) -> None:
        self._written.reach(self.offset)
        if (written_to := max(self.fetched_to, self._end or 0)) > self._written_to:
            self._written_to = written_to
            self._written.add(written_to, number)

    def hear(self, survey: Survey) -> None:
        if (end := survey.ends.get((self.topic, self._context.partition))) is not None:
            self._end, self._surveyed_at = end, survey.began_at
            self._to_fetch.add(end, survey)
            self._fetch_to(self.fetched_to)

    def catch_up(self) -> bool:
        """Let its clock follow from how far it has been processed. Returns whether the clock has changed."""
        return False

    def next_record(self) -> Decoded | None:
        return self.queue[0] if self.queue else None

    def upcoming(self) -> Iterable[Decoded]:
        """Its waiting records, in the order in which they are likely to be taken."""
        return self.queue

    def head(self) -> tuple[int, int] | None:
        """The time and the offset of its next record."""
        if not self.queue:
            return None
        _, _, time, record = self.queue[0]
        if time == UNTIMED:
            # At its Kafka time, but never so late that it holds up the records behind it.
            time = min(record.timestamp()[1], self._time_of_successor())
        return time, record.offset()

    def written_before(self, offset: int) -> tuple[int, int]:
        """An offset past this one, and the first survey that began when all below it had been written."""
        return self._written.after(offset) or (_UNSURVEYED, _UNSURVEYED)

    def earliest_unfetched(self, survey: int) -> int:
        """The earliest time that may come next, of unfetched records written before a survey began."""
        if self.queue and (self.queue[0][2] != UNTIMED or self._time_of_successor() < END_OF_TIME):
            return END_OF_TIME
        return END_OF_TIME if survey <= (self._fetched.number if self._fetched else NO_SURVEY) else NO_TIME

    def take(self, until: int, below: int, survey: int) -> Iterator[Decoded]:
        """Its head, and the records after it that are earlier than `until` and below that offset."""
        queue, context, head = self.queue, self._context, self.head()
        assert head is not None
        time = head[0]
        while True:
            if time > context.stamp:
                context.stamp = time
            yield queue.popleft()
            if not (queue and 0 <= (time := queue[0][2]) < until and queue[0][3].offset() < below):
                return

    def _enqueue(self, records: Sequence[RawRecord], room: Room) -> None:
        self.queue.extend(self.decode(records))

    def _fetch_to(self, offset: int) -> None:
        self.fetched_to = max(offset, self.fetched_to)
        self._fetched = self._to_fetch.reach(self.fetched_to) or self._fetched

    def _time_of_successor(self) -> int:
        """That of the first waiting record that has one, or END_OF_TIME if it has yet to be fetched."""
        if self.offset >= self._successor[0]:
            ahead = [*islice(self.queue, _LOOKAHEAD)]
            if timed := next((each for each in ahead if each[2] >= 0), None):
                self._successor = (timed[3].offset(), timed[2])
            elif len(ahead) == _LOOKAHEAD:
                self._successor = (ahead[-1][3].offset() + 1, 0)
            else:
                return END_OF_TIME
        return self._successor[1]


class SourceInput(Input):
    """Its records are decoded as the task takes them. The queue has only those whose time had to be known."""

    def __init__(
        self, topic: str, context: Context, decoder: SourceDecoder, forward: Forward, clock: StreamTime
    ) -> None:
        super().__init__(topic, context, decoder.decode, forward, clock)
        self.decoder = decoder

    @property
    def offset(self) -> int:
        return self.undecoded[0].offset() if self.undecoded and not self.queue else super().offset

    @property
    def waiting(self) -> int:
        return len(self.queue) + len(self.undecoded)

    def head(self) -> tuple[int, int] | None:
        if self.undecoded and not self.queue:
            self._decode_ahead(1)
        return super().head()

    def _enqueue(self, records: Sequence[RawRecord], room: Room) -> None:
        self.decoder.expect(records)
        self.undecoded += records

    def _time_of_successor(self) -> int:
        if self.offset >= self._successor[0]:
            self._decode_ahead(_LOOKAHEAD - len(self.queue))
        return super()._time_of_successor()

    def _decode_ahead(self, count: int) -> None:
        self.queue += self.decode([self.undecoded.popleft() for _ in range(min(count, len(self.undecoded)))])
