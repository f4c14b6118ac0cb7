"""The input of a sink's task: a partition of the sink's own topic, whose offset passes only what is written.

Two things are committed with that offset before a write relies on them. One is the end of a rolled batch, so
that whoever writes it again writes the same records. The other is the records that the sink has refused, with
their dead letters, since the sink may store an offset past those and never speak of them again.
"""

import bisect
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from headrace._api.processors import Record
from headrace._api.sinks import RecordsRefused, SinkBatch
from headrace._api.windows import optional_duration
from headrace._compile.graph.nodes import Export
from headrace._engine.clocks import StreamTime
from headrace._engine.inputs import Input
from headrace._engine.metadata import read_metadata
from headrace._engine.order.spill import Page, Room, Spill, in_pages, read_page
from headrace._outside.sink_writer import Write
from headrace._serdes.records import Position, RawRecord, headers_as_text
from headrace._serdes.stored.envelope import open_envelope
from headrace._sinks.choose import sink_factory
from headrace._sinks.rows import MOST_REFUSALS
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.failures import StepError

_NOTE = "sink"
_BATCH_RECORDS, _BATCH_BYTES = 10_000, 8 << 20
_PAGE_BYTES, _PAGES_PER_BATCH = 256 << 10, 16


class _Part(NamedTuple):
    offsets: list[int]
    page: Page
    size: int
    written_at: int
    """When its first record was written to the topic."""


class Outlet(Input):
    def __init__(self, topic: str, node: Export, context: Context) -> None:
        super().__init__(topic, context, lambda _: [], lambda *_: None, StreamTime())
        self.wants_commit = False
        """Whether it can go on only after a commit."""
        self._step = node.step
        self._writer = context.outside.writer(node, partial(sink_factory, node, context))
        self._roll_after = optional_duration(self._writer.roll_after)
        self._most_bytes = _BATCH_BYTES if self._roll_after is None else self._writer.roll_size
        self._source = f"{topic}/{context.topic_ids[topic]}/{context.partition}"
        self._spill = Spill()
        self._parts: deque[_Part] = deque()
        self._offsets: list[int] = []
        """Of the records that wait."""
        self._bytes = 0
        self._written_to = 0
        self._cut: int | None = None
        self._refused: set[int] = set()
        self._most_records = float("inf")
        """Lowered while a sink refuses batches without saying which record is at fault."""
        self._write: Write | None = None
        self._is_full = False

    @property
    def offset(self) -> int:
        return self._offsets[0] if self._offsets else self.fetched_to

    @property
    def lag_from(self) -> int:
        """Records that are gathered for the next file are not behind, unless that cannot be written."""
        return self.offset if self._roll_after is None or self._writer.outage else self.fetched_to

    @property
    def waiting(self) -> int:
        return len(self._offsets)

    @property
    def is_writing(self) -> bool:
        return self._write is not None

    @property
    def is_full(self) -> bool:
        """Whether it has records enough for now."""
        has_its_batch = self._cut is None or self._cut <= self.fetched_to
        self._is_full = has_its_batch and self._bytes > self._most_bytes * (1.5 if self._is_full else 3)
        return self._is_full

    def start_at(self, position: Position) -> None:
        super().start_at(position)
        note = read_metadata(position).get(_NOTE, {})
        self._written_to, self._cut = note.get("from", position.offset), note.get("to")
        self._refused = {self._written_to + distance for distance in note.get("refused", ())}

    def saved(self) -> dict[str, Any]:
        refused = [offset - self._written_to for offset in sorted(self._refused)]
        note = {"from": self._written_to, "to": self._cut, "refused": refused or None}
        return super().saved() | {_NOTE: {name: each for name, each in note.items() if each is not None}}

    def note_commit(self) -> None:
        self.wants_commit = False

    def advance(self) -> int:
        """Hear of the last write, and begin the next. Returns how many records have been dealt with."""
        done = self.finish_write(0)
        if self._write is None and self._offsets and not self.wants_commit:
            if self._cut is None and self._roll_after is not None:
                is_old = self._context.wall_clock >= self._parts[0].written_at + self._roll_after
                # Under a backlog every record is old, and only size ends a batch.
                if self._bytes >= self._most_bytes or (is_old and self.caught_up):
                    self.roll()
            elif self._cut is None or self._cut <= self.fetched_to:
                done += self._begin_write(self._cut or self._next_end())
        return done

    def roll(self) -> bool:
        """End the batch that is being gathered. Returns whether any record is still to be written."""
        if self._offsets and self._cut is None and self._roll_after is not None:
            self._cut_at(self._next_end())
        return bool(self._offsets)

    def finish_write(self, timeout_s: float) -> int:
        """Returns how many records have been dealt with. A write that has failed is not waited for."""
        if (
            (write := self._write) is None
            or write.batch is None
            or not write.done.wait(0 if write.retries else timeout_s)
        ):
            return 0
        self._write, batch = None, write.batch
        self._context.count_outside(
            self._step, 0 if write.refusal else len(batch), write.retries, write.seconds
        )
        if write.refusal is not None:
            self._take_refusal(write.refusal, batch.end)
            return 0
        self._written_to, self._most_records = batch.end, self._most_records * 2
        return self._pass(batch.end)

    def close(self) -> None:
        if self._write is not None:
            self._write.is_wanted = False

    def _enqueue(self, records: Sequence[RawRecord], room: Room) -> None:
        # A batch ends with a page, so small ones keep it near its size.
        for some, size in in_pages([*records], min(_PAGE_BYTES, self._most_bytes // _PAGES_PER_BATCH)):
            offsets = [each.offset() for each in some]
            weight = sum([len(each.value() or b"") for each in some])
            self._parts.append(
                _Part(offsets, self._spill.keep(some, size, room), weight, some[0].timestamp()[1])
            )
            self._offsets += offsets
            self._bytes += weight

    def _next_end(self) -> int:
        size = end = 0
        for part in self._parts:
            size, end = size + part.size, part.offsets[-1]
            if size >= self._most_bytes:
                break
        most = min(self._most_records, _BATCH_RECORDS if self._roll_after is None else len(self._offsets))
        return min(end, self._offsets[min(int(most), len(self._offsets)) - 1]) + 1

    def _cut_at(self, end: int) -> None:
        self._cut = end
        self.wants_commit |= self._roll_after is not None

    def _in_batch(self, end: int) -> list[int]:
        offsets = self._offsets[: bisect.bisect_left(self._offsets, end)]
        return [offset for offset in offsets if offset not in self._refused] if self._refused else offsets

    def _begin_write(self, end: int) -> int:
        if not (offsets := self._in_batch(end)):
            return self._pass(end)
        read = partial(_records, self._pages(offsets), offsets[0], end, frozenset(self._refused))
        batch = SinkBatch(self._source, self._written_to, end, len(offsets), read)
        self._write = Write(
            batch, f" at topic {self.topic}, partition {self._context.partition}, offset {offsets[0]}"
        )
        self._writer.submit(self._write)
        return 0

    def _pages(self, offsets: Sequence[int]) -> list[Page]:
        return [
            part.page
            for part in self._parts
            if part.offsets[-1] >= offsets[0] and part.offsets[0] <= offsets[-1]
        ]

    def _pass(self, end: int) -> int:
        passed = bisect.bisect_left(self._offsets, end)
        del self._offsets[:passed]
        while self._parts and self._parts[0].offsets[-1] < end:
            part = self._parts.popleft()
            self._bytes -= part.size
            self._spill.release(part.page)
        self._cut, self._refused = None, {offset for offset in self._refused if offset >= end}
        return passed

    def _take_refusal(self, refusal: RecordsRefused, end: int) -> None:
        offsets, given = self._in_batch(end), refusal.causes
        causes = {} if isinstance(given, str) else {n: given[n] for n in offsets if n in given}
        if not causes and len(offsets) > 1:
            self._most_records = len(offsets) // 2
            return self._cut_at(offsets[len(offsets) // 2])
        causes = causes or {offsets[0]: str(given)}
        if self._context.journal is None and min(causes) > offsets[0]:
            # The task stops at that record, so those before it are written first.
            return self._cut_at(min(causes))
        taken = sorted(causes)[: max(1, MOST_REFUSALS - len(self._refused))]
        for record in _raw_records(self._pages(taken), taken[0], end, ()):
            if record.offset() in causes and record.offset() <= taken[-1]:
                self._context.record = record
                self._context.recover(
                    StepError(self._step, str(causes[record.offset()])), 0, len(self._context.outbox)
                )
        self._refused.update(taken)
        self.wants_commit = True
        if len(self._refused) >= MOST_REFUSALS:
            self._cut = taken[-1] + 1
        return None


def _raw_records(pages: list[Page], start: int, end: int, refused: Collection[int]) -> Iterator[RawRecord]:
    for page in pages:
        for record in read_page(page):
            if start <= (offset := record.offset()) < end and offset not in refused:
                yield record


def _records(pages: list[Page], start: int, end: int, refused: Collection[int]) -> Iterator[Record]:
    for record in _raw_records(pages, start, end, refused):
        key, value, timestamp = open_envelope(record.value())
        headers = headers_as_text(raw) if (raw := record.headers()) else {}
        yield Record(key, value, timestamp, headers, record.topic(), record.partition(), record.offset())
