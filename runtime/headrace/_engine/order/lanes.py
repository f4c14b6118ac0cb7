"""A partition of a repartition topic, in which the records of the tasks above are mixed as they arrived.

Each sender's records are in order, so they are sorted into a lane for each, and the lanes are merged by
their stamps. The committed offset is that of the first record that still waits, and its metadata says how
far each lane has got beyond it.
"""

import base64
import zlib
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush, heapreplace, merge
from itertools import chain, islice
from operator import itemgetter
from typing import Any

import msgspec

from headrace._engine.clocks import Reading, StreamTime, UpstreamWatermark
from headrace._engine.decoding import Decoded
from headrace._engine.inputs import Input
from headrace._engine.metadata import AHEAD, read_metadata
from headrace._engine.order.marks import Marks
from headrace._engine.order.spill import Page, Room, Spill, in_pages
from headrace._engine.order.survey import Sender, Survey
from headrace._serdes.records import Position, RawRecord
from headrace._serdes.stored.envelope import (
    NOT_A_RECORD,
    SENDER_ENDS_BY,
    Stamped,
    open_envelope,
    open_ordered,
    sender_of,
    watermark_in,
)
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME
from headrace._verbs.kit.context import Context, Forward

MAX_LANES = 512
"""As many as fit into an offset's metadata. Past that, senders share a lane."""
# Each lane has one page in memory, which takes several times its size if a call needs it decoded.
_PAGES_IN_ROOM = 8
_DECODED_AT_ONCE = 64
_UNSTAMPED = 0


class RepartitionInput(Input):
    """Takes the records as they arrived, for steps whose answers do not depend on their order."""

    def __init__(self, topic: str, context: Context, forward: Forward, clock: StreamTime) -> None:
        super().__init__(topic, context, _open_envelopes, forward, clock)
        self._watermarks: Marks[Reading] = Marks()
        # Below these offsets, an earlier run has processed a lane's records. The last is for other lanes.
        self._processed_to = [0]

    def start_at(self, position: Position) -> None:
        super().start_at(position)
        if packed := read_metadata(position).get(AHEAD):
            distances = msgspec.msgpack.decode(zlib.decompress(base64.b85decode(packed)))
            self._processed_to = [position.offset + distance for distance in distances]

    def saved(self) -> dict[str, Any]:
        offset, first_waiting = self.offset, self._first_waiting()
        lanes = range(max(len(self._processed_to), max(first_waiting, default=-1) + 2))
        distances = [
            first_waiting.get(lane, max(self._passed_to, self._resumes_at(lane))) - offset for lane in lanes
        ]
        if not any(distances):
            return super().saved()
        packed = base64.b85encode(zlib.compress(msgspec.msgpack.encode(distances))).decode()
        return super().saved() | {AHEAD: packed}

    def add(self, records: Sequence[RawRecord], room: Room) -> None:
        super().add(records, room)
        self.catch_up()

    def hear(self, survey: Survey) -> None:
        super().hear(survey)
        end = survey.ends.get((self.topic, self._context.partition))
        if isinstance(self.clock, UpstreamWatermark) and end is not None:
            self._watermarks.add(end, survey.upstreams[self.topic].watermark)

    def catch_up(self) -> bool:
        if not isinstance(clock := self.clock, UpstreamWatermark):
            return False
        before = clock.read()
        if self._watermarks and (reading := self._watermarks.reach(self.offset)):
            clock.hear(*reading)
        if self._watermarks or self.waiting:
            clock.idle = False
        return clock.read() != before

    @property
    def _passed_to(self) -> int:
        """How far a lane with no waiting record has been processed."""
        return self.offset

    def _first_waiting(self) -> dict[int, int]:
        return {}

    def _resumes_at(self, lane: int) -> int:
        return self._processed_to[min(lane, len(self._processed_to) - 1)]

    def _enqueue(self, records: Sequence[RawRecord], room: Room) -> None:
        self.queue.extend(self.decode(self._unprocessed(records)))

    def _unprocessed(self, records: Sequence[RawRecord]) -> Sequence[RawRecord]:
        if records[0].offset() >= self._processed_to[-1]:
            return records
        return [record for record in records if record.offset() >= self._resumes_at(_lane_of(record))]


class PresortedInput(RepartitionInput):
    """For a log that delivers in order of time, and whose senders each give the watermark of them all."""

    def _enqueue(self, records: Sequence[RawRecord], room: Room) -> None:
        for record in self.decode(records):
            if (watermark := watermark_in(record[3].value())) is not None:
                self.queue.append((None, watermark, NOT_A_RECORD, record[3]))
            self.queue.append(record)


class _Lane:
    def __init__(self) -> None:
        self.decoded: deque[Stamped] = deque()
        """Its first few records. More would leave the CPU's cache before their turn."""
        self.opened: deque[RawRecord] = deque()
        """The rest of the first page."""
        self.pages: deque[Page] = deque()


class OrderedInput(RepartitionInput):
    """A record with no stamp is from a topology that needed none. It waits in `queue`, and goes first."""

    def __init__(self, topic: str, context: Context, forward: Forward, clock: StreamTime) -> None:
        super().__init__(topic, context, forward, clock)
        self._lanes: dict[int, _Lane] = defaultdict(_Lane)
        self._heads: list[Stamped] = []
        """A heap of the first record of each lane that has any."""
        self._lane_by_start: dict[bytes, int] = {}
        self._in_lanes = 0
        self._spill = Spill()
        self._of_each_lane: list[int] = []
        self._bound: tuple[int, int] | None = None
        """The last question to `earliest_unfetched`, and its answer."""

    @property
    def offset(self) -> int:
        return min(self._first_waiting().values(), default=self.fetched_to)

    @property
    def waiting(self) -> int:
        return len(self.queue) + self._in_lanes

    def next_record(self) -> Decoded | None:
        if self.queue or not self._heads:
            return super().next_record()
        return self._heads[0][4]

    def upcoming(self) -> Iterable[Decoded]:
        lanes = [self._whole(number) for number in sorted(head[1] for head in self._heads)]
        return chain(self.queue, map(itemgetter(4), merge(*lanes, key=itemgetter(0))))

    def _whole(self, number: int) -> Iterator[Stamped]:
        """It decodes further pages only as they are reached."""
        lane, given = self._lanes[number], 0
        while given < len(lane.decoded) or self._turn_page(number):
            page = [*islice(lane.decoded, given, None)]
            given += len(page)
            yield from page

    def head(self) -> tuple[int, int] | None:
        if self.queue or not self._heads:
            return super().head()
        return self._heads[0][0], self._heads[0][2]

    def earliest_unfetched(self, survey: int) -> int:
        if self.queue:
            return END_OF_TIME
        if self._fetched is None:
            return NO_TIME
        if self._bound is None or self._bound[0] != survey:
            lanes = range(1, 1 + min(MAX_LANES, len(self._all_senders)))
            empty = [lane for lane in lanes if not self._lanes[lane].decoded]
            self._bound = (survey, min((self._next_in(lane, survey) for lane in empty), default=END_OF_TIME))
        return self._bound[1]

    def take(self, until: int, below: int, survey: int) -> Iterator[Decoded]:
        return super().take(until, below, survey) if self.queue else self._merge(until, below, survey)

    def _merge(self, until: int, below: int, survey: int) -> Iterator[Decoded]:
        heads, lanes, context = self._heads, self._lanes, self._context
        clock = self.clock if isinstance(self.clock, UpstreamWatermark) else None
        may_rise = clock is not None
        while heads:
            stamp, number, offset, watermark, record = heads[0]
            if stamp >= until or offset >= below:
                return
            if may_rise and clock is not None:
                may_rise = False
                if (least := min(self._of_each_lane or self._watermark_of_each_lane())) > clock.time:
                    if least < clock.wake_at:
                        clock.time = least
                    else:
                        yield None, least, NOT_A_RECORD, record[3]
            decoded = lanes[number].decoded
            decoded.popleft()
            self._in_lanes -= 1
            if decoded or self._turn_page(number):
                heapreplace(heads, following := decoded[0])
                if following[3] != watermark and self._of_each_lane:
                    self._of_each_lane[number], may_rise = following[3], True
            else:
                heappop(heads)
                until, self._bound = min(until, self._next_in(number, survey) + 1), None
                self._of_each_lane, may_rise = [], True
            if stamp > context.stamp:
                context.stamp = stamp
            yield record

    def _watermark_of_each_lane(self) -> list[int]:
        """That before its next record, which unlike the last one's does not depend on when commits fell."""
        if not self._of_each_lane:
            lanes = range(1 + max(*self._lanes, min(MAX_LANES, len(self._all_senders))))
            self._of_each_lane = [
                decoded[0][3]
                if (decoded := self._lanes[lane].decoded)
                else min((sender.watermark for sender in self._senders(lane)), default=END_OF_TIME)
                for lane in lanes
            ]
        return self._of_each_lane

    @property
    def _all_senders(self) -> list[Sender]:
        assert self._fetched is not None
        return self._fetched.upstreams[self.topic].senders

    def _senders(self, lane: int) -> list[Sender]:
        return [] if lane == _UNSTAMPED else self._all_senders[lane - 1 :: MAX_LANES]

    def _next_in(self, lane: int, survey: int) -> int:
        """The earliest stamp that may still come to an empty lane."""
        return min(
            (sender.stamp for sender in self._senders(lane) if sender.done < survey), default=END_OF_TIME
        )

    @property
    def _passed_to(self) -> int:
        return self.fetched_to

    def _first_waiting(self) -> dict[int, int]:
        unstamped = {_UNSTAMPED: self.queue[0][3].offset()} if self.queue else {}
        return unstamped | {lane: offset for _, lane, offset, _, _ in self._heads}

    def _fetch_to(self, offset: int) -> None:
        super()._fetch_to(offset)
        self._bound, self._of_each_lane = None, []

    def _enqueue(self, records: Sequence[RawRecord], room: Room) -> None:
        by_lane: dict[int, list[RawRecord]] = defaultdict(list)
        known = self._lane_by_start
        for record in self._unprocessed(records):
            start = (record.value() or b"")[:SENDER_ENDS_BY]
            if not (number := known.get(start, _UNSTAMPED)) and (number := _lane_of(record)):
                known[start] = number
            by_lane[number].append(record)
        self.queue.extend(self.decode(by_lane.pop(_UNSTAMPED, [])))
        page_size = room.memory // _PAGES_IN_ROOM // max(len(self._lanes), len(by_lane), 1)
        for number, added in by_lane.items():
            lane = self._lanes[number]
            lane.pages.extend(self._spill.keep(*page, room) for page in in_pages(added, page_size))
            self._in_lanes += len(added)
            if not lane.decoded and self._turn_page(number):
                heappush(self._heads, lane.decoded[0])

    def _turn_page(self, number: int) -> bool:
        """Decode some more of a lane's records. Returns whether it had any."""
        lane = self._lanes[number]
        if lane.pages and not lane.opened:
            lane.opened += self._spill.take(lane.pages.popleft())
        records = [lane.opened.popleft() for _ in range(min(_DECODED_AT_ONCE, len(lane.opened)))]
        lane.decoded += self._open(records, number)
        return bool(records)

    def _open(self, records: list[RawRecord], lane: int) -> list[Stamped]:
        """The lanes are merged by what each of these starts with."""
        return open_ordered(records, lane)


def _open_envelopes(records: Sequence[RawRecord]) -> list[Decoded]:
    return [(*open_envelope(record.value()), record) for record in records]  # type: ignore[misc]


def _lane_of(record: RawRecord) -> int:
    sender = sender_of(record.value())
    return _UNSTAMPED if sender is None else 1 + sender % MAX_LANES
