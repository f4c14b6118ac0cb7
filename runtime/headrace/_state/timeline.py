"""Rows of a store that are kept in order of time, so that those that fall due can be found."""

from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from typing import Any

from headrace._serdes.stored.keys import NUMBER_SIZE, decode_number, encode_number
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME
from headrace._state.store import Store

PAGE = 128
"""How many rows one piece of work deletes, where that runs no step."""

_NEVER = END_OF_TIME + 1
_MOST_AHEAD = 4 * PAGE

TimedRow = tuple[int, bytes, Any]
"""A row's time, the rest of its key, and its value."""


class Timeline:
    """The rows whose keys are a prefix, a time and any suffix."""

    def __init__(self, store: Store, prefix: bytes, put: Callable[[bytes, Any], None]) -> None:
        self._store = store
        self._prefix = prefix
        self._time_start, self._suffix_start = len(prefix), len(prefix) + NUMBER_SIZE
        self._put = put
        self._end = self.row_key(_NEVER)
        # No row is earlier, which spares most calls any reading.
        self._earliest = NO_TIME
        # A heap with the key of every row below `_read_to`, and of some that have gone since. So no read
        # goes over the rows that were taken, however many share a time.
        self._ahead: list[bytes] = []
        self._read_to = prefix

    def row_key(self, time: int, suffix: bytes = b"") -> bytes:
        return self._prefix + encode_number(time) + suffix

    def get(self, time: int, suffix: bytes) -> Any:
        return self._store.get(self.row_key(time, suffix))

    def put(self, time: int, suffix: bytes, value: Any) -> bytes:
        """Returns the row's key."""
        key = self._prefix + encode_number(time) + suffix
        if value is None:
            self._delete(time, key)
        else:
            self.note(time, key)
            self._put(key, value)
        return key

    def add(self, time: int, suffix: bytes, value: Any) -> None:
        """Put a row that is known not to be there. If it goes before the commit, it is never logged."""
        key = self._prefix + encode_number(time) + suffix
        self._store.get(key, may_be_on_disk=False)
        self.note(time, key)
        self._put(key, value)

    def take(self, time: int, suffix: bytes) -> Any:
        """Remove a row, and give its value."""
        key = self._prefix + encode_number(time) + suffix
        value = self._store.get(key)
        self._delete(time, key)
        return value

    def note(self, time: int, key: bytes) -> None:
        """Say that this row was put straight into the store."""
        if time < self._earliest:
            self._earliest = time
        if key < self._read_to:
            heappush(self._ahead, key)
            if len(self._ahead) > _MOST_AHEAD:
                self._read_to = self._ahead[0]
                self._ahead.clear()

    def note_from(self, first: bytes) -> None:
        """The same for many rows, given the least of their keys."""
        self._earliest = min(self._earliest, decode_number(first, self._time_start))
        if first < self._read_to:
            self._read_to = min([first, *self._ahead[:1]])
            self._ahead.clear()

    def latest(self) -> int:
        rows = self._store.scan(self._prefix, self._end, reverse=True)
        return next((decode_number(key, self._time_start) for key, _ in rows), NO_TIME)

    def rows(self) -> Iterator[TimedRow]:
        for key, value in self._store.scan(self._lowest_key(), self._end):
            yield decode_number(key, self._time_start), key[self._suffix_start :], value

    def first_before(self, limit: int) -> TimedRow | None:
        while self._earliest < limit and (key := self._next_key(limit)):
            if (value := self._store.get(key)) is not None:
                return self._earliest, key[self._suffix_start :], value
            heappop(self._ahead)
        return None

    def take_first(self, limit: int) -> TimedRow | None:
        """Remove the earliest row, if its time is below `limit`."""
        if self._earliest < limit and (row := self.first_before(limit)):
            self._delete(row[0], heappop(self._ahead))
            return row
        return None

    def take_page(self, limit: int, action: Callable[[int, bytes, Any], object], size: int = PAGE) -> bool:
        """Remove some rows from before `limit`, and act on each. Returns whether more may be left."""
        if self._earliest >= limit:
            return False
        for _ in range(size):
            if (row := self.take_first(limit)) is None:
                return False
            action(*row)
        return True

    def drop_page(self, limit: int) -> bool:
        """The same with no action, and so without reading the values."""
        keys, put = self.take_keys(limit), self._store.put
        for key in keys:
            put(key, None)
        return bool(keys)

    def may_have_before(self, limit: int) -> bool:
        return self._earliest < limit

    def take_keys(self, limit: int) -> list[bytes]:
        """The keys of a page of rows from before `limit`. The caller must delete those rows."""
        keys: list[bytes] = []
        if self._earliest < limit and self._next_key(limit):
            ahead, high = self._ahead, self.row_key(min(limit, _NEVER))
            while ahead and ahead[0] < high:
                keys.append(heappop(ahead))
            if ahead:
                self._earliest = decode_number(ahead[0], self._time_start)
            if self._store.journal is not None:
                notes = ((self.note, (decode_number(key, self._time_start), key)) for key in keys)
                self._store.journal.extend(notes)
        return keys

    def _next_key(self, limit: int) -> bytes | None:
        if not self._ahead:
            self._ahead = self._store.keys(self._lowest_key(), self._end, PAGE)
            if not self._ahead:
                self._earliest, self._read_to = _NEVER, self._end
                return None
            self._read_to = self._ahead[-1] + b"\x00"
        self._earliest = decode_number(self._ahead[0], self._time_start)
        return self._ahead[0] if self._earliest < limit else None

    def _lowest_key(self) -> bytes:
        return max(self._ahead[0] if self._ahead else self._read_to, self.row_key(self._earliest))

    def _delete(self, time: int, key: bytes) -> None:
        if self._store.journal is not None:
            self._store.journal.append((self.note, (time, key)))
        self._store.put(key, None)
