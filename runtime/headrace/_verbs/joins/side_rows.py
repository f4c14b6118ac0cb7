"""The rows of one side of a join of two streams, with the timeline by which they expire.

A row's key is the side, the record's key, in some joins a scale, the row's *end*, and whatever tells repeats
apart. Changes stay here until the commit, so a row that expires before it is never encoded. The stored rows
of a key are read once between two commits, if they are few.

A row that has expired may still be given out. No record that is on time asks for one that ends so early.
"""

import contextlib
import heapq
from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, repeat
from operator import itemgetter
from typing import Any

from headrace._serdes.stored import codec
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, NUMBER_SIZE, encode_number, key_end
from headrace._serdes.values.event_time import NO_TIME
from headrace._state.store import Batch, Store
from headrace._state.timeline import Timeline
from headrace._verbs.joins.latest_ends import LatestEnds

KeyedRow = tuple[bytes, Any]

_MOST_READ, _MOST_MERGED = 15, 16
_KEY_AT = 1 + NUMBER_SIZE
"""In the key of a timeline's row."""
_END_AT, _AFTER_END = -3 * NUMBER_SIZE, -2 * NUMBER_SIZE
"""In the key of a row that has a scale."""
# What a row costs here and in the commit: a fixed part, and a multiple of its encoded size.
_ROW_OVERHEAD, _ROW_EXPANSION = 600, 7
_KEY_OVERHEAD, _DELETION_OVERHEAD = 200, 150
_ROWS_SAMPLED = 4


class SideRows:
    """Its methods take a record's key in its encoded form."""

    def __init__(
        self,
        store: Store,
        put: Callable[[bytes, Any], None],
        prefix: bytes,
        timeline_prefix: bytes,
        scaled: bool,
        expires: bool,
    ) -> None:
        self._store = store
        self._put = put
        self._prefix, self._timeline_prefix = prefix, timeline_prefix
        self._first_scale = b"\x00" if scaled else b""
        self._expires = expires
        self._timeline = Timeline(store, timeline_prefix, put)
        self._expired_before = NO_TIME
        self._stored = LatestEnds(store.disk, prefix, len(self._first_scale))
        self._new: dict[bytes, list[KeyedRow]] = {}
        """By key and in order, the rows that the store does not have yet."""
        self._added: list[tuple[bytes, Any, bytes, int]] = []
        """The same as they came, each with its record's key and its end. All came after the stored ones."""
        self._expired: list[bytes] = []
        """The timeline's keys for the stored rows that the commit is to delete."""
        self._whole: dict[bytes, list[KeyedRow] | None] = {}
        """For the keys that have been read, their new and stored rows in order. None if they are many."""
        self._weighed = self._bytes = 0

    def add(self, key: bytes, end: int, row_key: bytes, row: Any) -> None:
        if self._store.journal is not None or self._store.is_recording:
            return self._add_to_store(key, end, row_key, row)
        self._added.append((row_key, row, key, end))
        keyed = row_key, row
        if (rows := self._new.get(key)) is None:
            self._new[key] = [keyed]
        elif rows[-1][0] < row_key:
            rows.append(keyed)
        else:
            insort(rows, keyed)
        if self._whole and (whole := self._whole.get(key)) is not None:
            insort(whole, keyed)
        return None

    def get(self, key: bytes, row_key: bytes) -> Any:
        rows = self._new.get(key, ())
        at = bisect_left(rows, (row_key,))
        return rows[at][1] if at < len(rows) and rows[at][0] == row_key else self._store.get(row_key)

    def has(self, key: bytes, end: int, row_key: bytes) -> bool:
        rows = self._new.get(key)
        if rows and rows[-1][0] >= row_key and rows[bisect_left(rows, (row_key,))][0] == row_key:
            return True
        stored = self._stored
        return end <= stored.latest and stored.may_reach(key, end) and self._store.get(row_key) is not None

    def next_repeat(self, key: bytes, end: int, first: bytes) -> bytes:
        """The first row key that is free, counting up from `first`. Those that are taken have no gap."""
        if (rows := self._new.get(key)) and (last := rows[-1][0]) >= first:
            if last > (above := first[:-NUMBER_SIZE] + AFTER_ALL_KEYS):
                at = bisect_left(rows, (above,))
                last = rows[at - 1][0] if at else b""
            if last >= first:
                return _plus(last, 1)
        if end > self._stored.latest or not self._stored.may_reach(key, end):
            return first
        # A few reads of the cache cost far less than a scan.
        taken, free = -1, 0
        while self._store.get(_plus(first, free)) is not None:
            taken, free = free, 2 * free + 1
        while free - taken > 1:
            middle = (taken + free) // 2
            taken, free = (taken, middle) if self._store.get(_plus(first, middle)) is None else (middle, free)
        return _plus(first, free)

    def in_memory(self, key: bytes, earliest: int) -> Sequence[KeyedRow] | None:
        """A key's rows in order, perhaps less some that end before `earliest`. None if many are stored."""
        if key in self._whole:
            return self._whole[key]
        if earliest <= self._stored.latest and self._stored.may_reach(key, earliest):
            return self._read(key)
        return self._new.get(key, ())

    def ending_within(
        self, key: bytes, earliest: int, latest: int, position: bytes = b""
    ) -> Iterable[KeyedRow]:
        """The rows of the first scale whose ends lie there, in order from `position` on."""
        if (rows := self.in_memory(key, earliest)) is not None and not rows:
            return ()
        stem = self._prefix + key + self._first_scale
        low, high = stem + encode_number(earliest), stem + encode_number(latest + 1)
        return self._between(key, rows, position if position > low else low, high)

    def scan(self, key: bytes, earliest: int, low: bytes, high: bytes) -> Iterable[KeyedRow]:
        """A key's rows from `low` up to but not including `high`, perhaps less some that end too early."""
        return self._between(key, self.in_memory(key, earliest), low, high)

    def expire(self, limit: int) -> bool:
        """Let go of some of the rows that end before `limit`. Returns whether more may be left."""
        self._expired_before = limit
        if not (places := self._timeline.take_keys(limit)):
            return False
        if self._store.journal is not None or self._store.is_recording:
            for row_key in (*places, *self._row_keys(places)):
                self._store.put(row_key, None)
        else:
            self._expired += places
            self._bytes += 2 * (_DELETION_OVERHEAD * len(places) + sum(map(len, places)))
        return self._timeline.may_have_before(limit)

    def merge_repeats(self, keys: Iterable[bytes], largest: int) -> None:
        """Where a row is a list of values, make one of the new rows that differ only in their tails."""
        for key in keys:
            _merge_repeats(self._new.get(key, []), _KEY_AT + len(key), largest)

    def take_batches(self) -> list[Batch]:
        """The changes that the store does not have. It must have them before anything more is asked."""
        batches: list[Batch] = []
        if expired := self._expired:
            batches += (expired, None), (self._row_keys(expired), None)
        kept_from = self._expired_before if self._expires else NO_TIME
        if kept := [each for each in self._added if each[-1] >= kept_from and each[1]]:
            row_keys, rows, keys, ends = ([*map(itemgetter(at), kept)] for at in range(len(kept[0])))
            batches.append((row_keys, rows))
            self._stored.note(keys, ends)
            if self._expires:
                batches.append(in_timeline := self._in_timeline(keys, row_keys))
                self._timeline.note_from(min(in_timeline[0]))
        self._expired = []
        for held in (self._added, self._new, self._whole):
            held.clear()
        self._weighed = self._bytes = 0
        return batches

    def write(self) -> None:
        """For whoever is to read the store itself."""
        for row_keys, rows in self.take_batches():
            for row_key, row in zip(row_keys, rows or repeat(None), strict=False):
                self._store.put(row_key, row)

    @property
    def held_bytes(self) -> int:
        if new := len(self._added) - self._weighed:
            sample = [each[:2] for each in self._added[self._weighed :: -(-new // _ROWS_SAMPLED)]]
            self._bytes += new * _weigh(sample) // len(sample)
            self._weighed += new
        return self._bytes + _KEY_OVERHEAD * (len(self._new) + len(self._whole))

    def _add_to_store(self, key: bytes, end: int, row_key: bytes, row: Any) -> None:
        """For a change that may be undone, or that a listener is to see."""
        # Known to be new, a row that expires before the commit is never logged.
        self._store.get(row_key, may_be_on_disk=False)
        self._put(row_key, row)
        self._stored.note([key], [end])
        self._whole.pop(key, None)
        if self._expires:
            (place,), (mark,) = self._in_timeline([key], [row_key])
            self._timeline.add(end, place[_KEY_AT:], mark)

    def _in_timeline(self, keys: list[bytes], row_keys: list[bytes]) -> tuple[list[bytes], list[bool]]:
        """The timeline's rows for these. A value is False for a row that has a tail."""
        prefix = self._timeline_prefix
        if self._first_scale:
            places = [prefix + it[_END_AT:_AFTER_END] + it[1:_END_AT] + it[_AFTER_END:] for it in row_keys]
            return places, [True] * len(places)
        times = [it[size + 1 :] for it, size in zip(row_keys, map(len, keys), strict=True)]
        pairs = zip(keys, times, strict=True)
        places = [prefix + it[:NUMBER_SIZE] + key + it[NUMBER_SIZE:] for key, it in pairs]
        return places, [*map(NUMBER_SIZE.__eq__, map(len, times))]

    def _row_keys(self, places: list[bytes]) -> list[bytes]:
        prefix = self._prefix
        if self._first_scale:
            return [prefix + it[_KEY_AT:_AFTER_END] + it[1:_KEY_AT] + it[_AFTER_END:] for it in places]
        return [
            prefix + it[_KEY_AT : (at := key_end(it, _KEY_AT))] + it[1:_KEY_AT] + it[at:] for it in places
        ]

    def _read(self, key: bytes) -> list[KeyedRow] | None:
        low = self._prefix + key
        stored = [*islice(self._store.scan(low, low + AFTER_ALL_KEYS), _MOST_READ + 1)]
        whole = None
        if len(stored) <= _MOST_READ:
            whole = sorted([*stored, *self._new.get(key, ())])
            self._bytes += _weigh(stored)
        self._whole[key] = whole
        if self._store.journal is not None:
            self._store.journal.append((self._whole.pop, (key, None)))
        return whole

    def _between(
        self, key: bytes, rows: Sequence[KeyedRow] | None, low: bytes, high: bytes
    ) -> Iterable[KeyedRow]:
        if rows is None:
            new = self._between(key, self._new.get(key, ()), low, high)
            return heapq.merge(self._store.scan(low, high), new) if new else self._store.scan(low, high)
        start, stop = bisect_left(rows, (low,)), bisect_left(rows, (high,))
        # The caller may want only the first few of very many.
        return rows[start:stop] if stop - start <= _MOST_READ else map(rows.__getitem__, range(start, stop))


def commit_with(store: Store, left: SideRows, right: SideRows, first: Callable[[], object] = tuple) -> None:
    """Have the store fetch what the two sides hold, for a commit or for a listener."""

    def take_batches() -> list[Batch]:
        first()
        return left.take_batches() + right.take_batches()

    def write() -> None:
        left.write()
        right.write()

    store.take_batches, store.before_recording = take_batches, write


def _plus(row_key: bytes, number: int) -> bytes:
    return (int.from_bytes(row_key) + number).to_bytes(len(row_key))


def _merge_repeats(rows: list[KeyedRow], tail_at: int, largest: int) -> None:
    """The first of a run takes the values, and the others are left empty."""
    runs: list[list[list[Any]]] = []
    run: list[list[Any]] = []
    stem = b""
    for row_key, values in rows:
        if row_key[:tail_at] == stem and len(run) < _MOST_MERGED:
            run.append(values)
            if len(run) == 2:
                runs.append(run)
        else:
            stem, run = row_key[:tail_at], [values]
    if runs:
        merged = [[value for (value,) in run] for run in runs]
        for run, values, encoded in zip(runs, merged, codec.pack_all(merged), strict=True):
            if tail_at + len(encoded) <= largest:
                for each in run:
                    each.clear()
                run[0] += values


def _weigh(rows: Sequence[KeyedRow]) -> int:
    size = _ROW_OVERHEAD * len(rows)
    # The commit reports a value that cannot be stored.
    with contextlib.suppress(*codec.UNSTORABLE):
        size += sum(2 * len(row_key) + _ROW_EXPANSION * len(codec.pack(row)) for row_key, row in rows)
    return size
