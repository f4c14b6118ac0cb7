"""A write-back cache of decoded values in front of the disk."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from itertools import compress, filterfalse, islice, repeat
from operator import is_, is_not, itemgetter
from typing import Any, cast

from headrace._serdes.stored import codec
from headrace._state.disk import Disk, Row
from headrace._state.journal import Journal
from headrace._state.largest_rows import LargestRows
from headrace._state.recording import Recording
from headrace._state.row_format import PLAIN, Upgrader
from headrace._state.sorted_keys import SortedKeys

Batch = tuple[list[bytes], list[Any] | None]
"""Keys and their values. None deletes them all."""

_UNKNOWN: Any = object()
_FIRST_PAGE, _LARGEST_PAGE = 8, 512
_PAGE_BYTES = 1 << 20
# A cached row costs about this much as Python objects: a fixed part, and a multiple of its encoded size.
_ROW_OVERHEAD, _ROW_EXPANSION = 300, 6
# A changed row also has its held-back update, and its bytes for the changelog.
_DIRTY_OVERHEAD = 700
_ROWS_SAMPLED = 4


def _next_page_size(size: int, values: Iterable[bytes | None]) -> int:
    page_bytes = sum(map(len, filter(None, values))) or 1
    return max(_FIRST_PAGE, min(size * 4, _LARGEST_PAGE, size * _PAGE_BYTES // page_bytes))


class Store:
    """Keys are bytes; a value is any plain data, and None means absent.

    Writes stay in memory until `changes` hands them to the changelog and `persist` to the disk.
    Values are held by reference: to change one so that it can be undone, put a new object.
    """

    def __init__(self, name: str, disk: Disk) -> None:
        self.name = name
        self.disk = disk
        self.journal: Journal | None = None
        self.upgrader = Upgrader(name)
        """A store whose values have a version is given its own, before they are read."""
        self._cache: dict[bytes, Any] = {}
        # For each key written since the last commit: whether the disk is known not to have it.
        self._dirty: dict[bytes, bool] = {}
        self._dirty_in_order = SortedKeys()
        self._changes: list[Row] = []
        self._absent: list[bytes] = []
        self.take_batches: Callable[[], Iterable[Batch]] = tuple
        """Gives the commit the changes that a step has kept to itself. They win, and are not cached."""
        self._row_size = 32.0
        """The mean encoded size of the cached rows, as they were read or last committed."""
        self._weighed = self._dirty_bytes = 0
        self.reads = self.misses = 0
        self.largest = LargestRows()
        self.is_recording = False
        """While it is, whoever changes a row in place must `get` it first."""
        self.before_recording: Callable[[], None] = lambda: None
        """A step that keeps rows out of the store between commits puts them back in this."""

    def get(self, key: bytes, may_be_on_disk: bool = True) -> Any:
        self.reads += 1
        value = self._cache.get(key, _UNKNOWN)
        if value is _UNKNOWN:
            self.misses += may_be_on_disk
            value = stored = self.disk.get(key) if may_be_on_disk else None
            if stored is not None:
                self._row_size += (len(stored) - self._row_size) / (len(self._cache) + 1)
                value = self._decode(key, stored)
            self._cache[key] = value
        return value

    def has(self, key: bytes) -> bool:
        """For a row that would not be asked for again if it is absent, so that its absence is not cached."""
        self.reads += 1
        if (value := self._cache.get(key, _UNKNOWN)) is not _UNKNOWN:
            return value is not None
        self.misses += 1
        if (stored := self.disk.get(key)) is not None:
            self._row_size += (len(stored) - self._row_size) / (len(self._cache) + 1)
            self._cache[key] = self._decode(key, stored)
        return stored is not None

    def put(self, key: bytes, value: Any) -> None:
        if self.journal is not None:
            self.journal.append((self._cache.__setitem__, (key, self.get(key))))
        if key not in self._dirty:
            self._dirty[key] = self._cache.get(key, _UNKNOWN) is None
        self._cache[key] = value

    def keys(self, low: bytes, high: bytes, size: int) -> list[bytes]:
        """Some of the first keys from `low` up to but not including `high`. Empty only if there is none."""
        while low < high:
            keys = sorted({*self.disk.keys(low, high, size), *self._dirty_page(low, high, size, False)})[
                :size
            ]
            present = [key for key in keys if self._cache.get(key, _UNKNOWN) is not None]
            if present or len(keys) < size:
                return present
            low, size = keys[-1] + b"\x00", min(size * 4, _LARGEST_PAGE)
        return []

    def scan(self, low: bytes, high: bytes, reverse: bool = False) -> Iterator[tuple[bytes, Any]]:
        """Rows from `low` up to but not including `high`. The caller may write while it reads."""
        size = _FIRST_PAGE
        while low < high:
            stored = dict(self.disk.page(low, high, size, reverse))
            # Past the first `size` keys of both, either might have more that come earlier.
            keys = sorted({*stored, *self._dirty_page(low, high, size, reverse)}, reverse=reverse)[:size]
            for key in keys:
                value = self._cache.get(key, _UNKNOWN)
                if value is _UNKNOWN:
                    value = self._decode(key, stored[key] or b"")
                if value is not None:
                    yield key, value
            if len(keys) < size:
                return
            low, high = (low, keys[-1]) if reverse else (keys[-1] + b"\x00", high)
            size = _next_page_size(size, stored.values())

    def changes(self) -> list[Row]:
        """What was written since the last commit, less rows that came and went in that time."""
        cache, dirty = self._cache, self._dirty
        # In the order of writing, the rows lie near each other in memory.
        written, values = [*dirty], [*map(cache.__getitem__, dirty)]
        self._absent = [*compress(written, map(is_, values, repeat(None)))]
        if self._absent:
            present = [*map(is_not, values, repeat(None))]
            written, values = [*compress(written, present)], [*compress(values, present)]
        encoded = [*map(PLAIN.__add__, codec.pack_all(values))]
        if self.upgrader.places:
            encoded = [*map(self.upgrader.labelled, written, encoded)]
        deleted = filterfalse(dirty.__getitem__, self._absent)
        self._changes = [*zip(deleted, repeat(None)), *zip(written, encoded, strict=True)]
        self.largest.note(written, encoded, dirty)
        if encoded:
            self._row_size += (sum(map(len, encoded)) - self._row_size * len(encoded)) / len(cache)
        for batch in self.take_batches():
            self._add_to_changes(*batch)
        return self._changes

    def persist(self, offsets: dict[int, int]) -> None:
        """Write the last `changes` to the disk, now that the log has committed them."""
        if self._changes:
            # RocksDB takes sorted rows faster. Those of one key keep their order.
            self.disk.write(sorted(self._changes, key=itemgetter(0)), offsets)
        for key in self._absent:
            self._cache.pop(key, None)
        self._changes, self._absent = [], []
        self._dirty.clear()
        self._dirty_in_order = SortedKeys()
        self._weighed = self._dirty_bytes = 0

    def load(self, rows: list[Row], offsets: dict[int, int]) -> None:
        """Take committed rows from the log."""
        self.disk.write(rows, offsets)
        if self._cache:
            for key, _ in rows:
                self._cache.pop(key, None)

    @contextlib.contextmanager
    def recording(self) -> Iterator[Recording]:
        """Notes the rows that are touched meanwhile. It stands in for the cache, so others pay nothing."""
        self.before_recording()
        earlier = self._cache, self.is_recording
        recording = Recording(self._cache, self.disk, self._decode)
        self._cache, self.is_recording = cast(dict[bytes, Any], recording), True
        try:
            yield recording
        finally:
            self._cache, self.is_recording = earlier

    @property
    def cache_bytes(self) -> int:
        self._weigh_changes()
        rows, changed = len(self._cache), len(self._dirty)
        # A row may go on growing after it was weighed, as it did before the last commit.
        changed_bytes = max(self._dirty_bytes, changed * self._row_size)
        decoded = _ROW_EXPANSION * ((rows - changed) * self._row_size + changed_bytes)
        return int(rows * _ROW_OVERHEAD + decoded + changed * _DIRTY_OVERHEAD + changed_bytes)

    def shrink(self, fraction: float) -> None:
        """Keep the newest part of the cache. Only between a commit and the next write."""
        assert not self._dirty
        self._cache = dict(islice(self._cache.items(), int(len(self._cache) * (1 - fraction)), None))

    def _add_to_changes(self, keys: list[bytes], values: list[Any] | None) -> None:
        for key in self._cache.keys() & keys:
            # It reads as changed and absent until `persist` forgets it.
            self._cache[key], self._dirty[key] = None, False
            self._absent.append(key)
        if values is None:
            self._changes += zip(keys, repeat(None))
            self.largest.note([], [], self.largest.sizes.keys() & keys)
        else:
            encoded = [*map(PLAIN.__add__, codec.pack_all(values))]
            self._changes += zip(keys, encoded, strict=True)
            self.largest.note(keys, encoded, ())

    def _decode(self, key: bytes, data: bytes) -> Any:
        if data[:1] == PLAIN and not self.upgrader.places:
            return codec.unpack(memoryview(data)[1:])
        return self.upgrader.decode(key, data)

    def _weigh_changes(self) -> None:
        """Samples the rows changed since it last did. They may be far larger than those they replace."""
        if new := len(self._dirty) - self._weighed:
            keys = [*islice(reversed(self._dirty), 0, new, -(-new // _ROWS_SAMPLED))]
            # The commit reports a value that cannot be stored.
            with contextlib.suppress(*codec.UNSTORABLE):
                self._dirty_bytes += new * sum(len(codec.pack(self._cache[key])) for key in keys) // len(keys)
            self._weighed += new

    def _dirty_page(self, low: bytes, high: bytes, size: int, reverse: bool) -> list[bytes]:
        # Sorted only on demand, so that stores that are never scanned pay nothing.
        ordered = self._dirty_in_order
        if unsorted := len(self._dirty) - len(ordered):
            ordered.add([*islice(reversed(self._dirty), unsorted)])
        return ordered.page(low, high, size, reverse)
