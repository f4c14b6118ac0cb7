"""Loads the partitions of a topic into one store, in the order of their records' Kafka timestamps.

Once a topic has been widened, a key may have an old row in one partition and its present row in another.
Partitions arrive at any speed, so their records wait, mostly on disk, until all have been fetched.
"""

import heapq
from collections import defaultdict, deque
from collections.abc import Generator, Iterator, Sequence
from itertools import islice

from headrace._engine.order.spill import Page, Room, Spill, in_pages
from headrace._kafka.tasks.restore import ToRows
from headrace._serdes.records import RawRecord
from headrace._state.store import Store

_PAGE_BYTES = 64 << 10
_RECORDS_PER_TURN = 4000


class MergedLoad:
    def __init__(self, store: Store, to_rows: ToRows, room: Room) -> None:
        self._store = store
        self._to_rows = to_rows
        self._room = room
        self._spill = Spill()
        self._pages: dict[int, deque[Page]] = defaultdict(deque)
        self._reached: dict[int, int] = {}
        self._is_loaded = False
        self.waiting = 0

    def take(self, partition: int, records: Sequence[RawRecord], reached: int) -> None:
        if self._is_loaded:
            return self._store.load(self._to_rows(records), {partition: reached})
        self._pages[partition] += (
            self._spill.keep(*page, self._room) for page in in_pages([*records], _PAGE_BYTES)
        )
        self._reached[partition] = reached
        self.waiting += len(records)
        return None

    def merge(self) -> Generator[None]:
        """Nothing may be fetched until it ends. Of equal times, a partition that was added goes last."""
        partitions = (self._records(pages) for _, pages in sorted(self._pages.items()))
        merged = heapq.merge(*partitions, key=lambda record: record.timestamp()[1])
        while records := [*islice(merged, _RECORDS_PER_TURN)]:
            self._store.load(
                self._to_rows(records), {each.partition(): each.offset() + 1 for each in records}
            )
            self.waiting -= len(records)
            yield
        if self._reached:
            self._store.load([], self._reached)
        self._is_loaded = True

    def _records(self, pages: deque[Page]) -> Iterator[RawRecord]:
        while pages:
            yield from self._spill.take(pages.popleft())
