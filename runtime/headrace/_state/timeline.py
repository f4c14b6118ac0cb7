"""Rows of a store that are kept in order of time, so that those that fall due can be found."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from headrace._data.event_time import END_OF_TIME, NO_TIME
from headrace._data.keys import NUMBER_SIZE, decode_number, encode_number
from headrace._state.store import Store

_TIME_START, _SUFFIX_START = 1, 1 + NUMBER_SIZE
_NEVER = END_OF_TIME + 1
_LOOKAHEAD = 32


class Timeline:
    """The rows whose keys are one prefix byte, a time and any suffix."""

    def __init__(self, store: Store, prefix: bytes, put: Callable[[bytes, Any], None]) -> None:
        self._store = store
        self._prefix = prefix
        self._put = put
        # No row is earlier. It spares most calls a scan, and scans the rows that were deleted.
        self._earliest = NO_TIME
        # The keys of all rows from there to `_ahead_until`, which spare the next calls a scan too.
        self._ahead: deque[bytes] = deque()
        self._ahead_until = NO_TIME

    def row_key(self, time: int, suffix: bytes = b"") -> bytes:
        return self._prefix + encode_number(time) + suffix

    def get(self, time: int, suffix: bytes) -> Any:
        return self._store.get(self.row_key(time, suffix))

    def put(self, time: int, suffix: bytes, value: Any) -> None:
        self.note(time)
        self._put(self.row_key(time, suffix), value)

    def note(self, time: int) -> None:
        """Say that a row with this time was put straight into the store."""
        if time < self._earliest:
            self._earliest = time
        if time <= self._ahead_until:
            self._ahead.clear()
            self._ahead_until = NO_TIME

    def latest(self) -> int:
        rows = self._store.scan(self.row_key(NO_TIME), self.row_key(_NEVER), reverse=True)
        return next((decode_number(key, _TIME_START) for key, _ in rows), NO_TIME)

    def drop_before(self, limit: int) -> None:
        if self._earliest < limit:
            self._note_for_undo()
            self._store.delete_range(self.row_key(self._earliest), self.row_key(limit))
            self._earliest = limit

    def rows(self) -> Iterator[tuple[int, bytes, Any]]:
        for key, value in self._store.scan(self.row_key(self._earliest), self.row_key(_NEVER)):
            yield decode_number(key, _TIME_START), key[_SUFFIX_START:], value

    def take_before(self, limit: int) -> Iterator[tuple[int, bytes, Any]]:
        """Remove and yield each row whose time is below `limit`. The caller may put rows meanwhile."""
        if self._earliest >= limit:
            return
        self._note_for_undo()
        while self._ahead:
            time = self._earliest = decode_number(self._ahead[0], _TIME_START)
            if time >= limit:
                return
            key = self._ahead.popleft()
            if (value := self._store.get(key)) is not None:
                self._store.put(key, None)
                yield time, key[_SUFFIX_START:], value
        yield from self._scan_before(limit)

    def _scan_before(self, limit: int) -> Iterator[tuple[int, bytes, Any]]:
        rows = self._store.scan(self.row_key(self._earliest), self.row_key(_NEVER))
        self._earliest = _NEVER
        for key, value in rows:
            time = decode_number(key, _TIME_START)
            if time >= limit:
                # Unless the caller has put a row, which this scan may have missed.
                if self._earliest == _NEVER:
                    self._ahead.extend([key, *(later for later, _ in islice(rows, _LOOKAHEAD))])
                    self._ahead_until = decode_number(self._ahead[-1], _TIME_START)
                self._earliest = min(time, self._earliest)
                return
            self._store.put(key, None)
            yield time, key[_SUFFIX_START:], value

    def _note_for_undo(self) -> None:
        if self._store.journal is not None:
            self._store.journal.append((self.note, (self._earliest,)))
