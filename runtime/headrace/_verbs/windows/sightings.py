"""countDistinct in sliding and session windows, which overlap or merge, and so cannot each own a set.

Each distinct value of a key has a sorted list of times instead, and is in a window if one of those is.
An item is a field and a value's identity.
"""

from collections.abc import Callable
from typing import Any

from headrace._serdes.stored.keys import (
    NUMBER_SIZE,
    decode_key,
    decode_number,
    encode_number,
    key_end,
)
from headrace._state.sorted_lists import SortedLists
from headrace._state.store import Store
from headrace._state.timeline import Timeline
from headrace._verbs.aggregation.members import distinct_identity

_TIMES, _EXPIRIES, _BY_SESSION, _LINKS = b"V", b"Y", b"Z", b"L"


class _Sightings:
    _key = b""
    _start = _end = 0

    def __init__(self, store: Store, put: Callable[[bytes, Any], None]) -> None:
        self._store = store
        self._put = put
        self._times = SortedLists(store, _TIMES, put, int)

    def _last_up_to(self, item: bytes, time: int) -> int | None:
        return next(iter(self._times.up_to(item, time, 1)), None)


class SlidingSightings(_Sightings):
    """The times are those of the records."""

    def __init__(self, store: Store, put: Callable[[bytes, Any], None], expires: bool) -> None:
        super().__init__(store, put)
        self._expires = expires
        self._expiries = Timeline(store, _EXPIRIES, put)
        self._timestamp = 0
        self._of_record: set[bytes] = set()
        self._of_new_window: set[bytes] | None = None

    def begin_record(self, key_bytes: bytes, timestamp: int) -> None:
        self._key, self._timestamp = key_bytes, timestamp
        self._of_record.clear()

    def enter(self, start: int, end: int, is_new: bool) -> None:
        """A new window is computed from all of its records, and any other takes only the one at hand."""
        self._start, self._end, self._of_new_window = start, end, set() if is_new else None

    def is_new(self, field: bytes, value: Any, timestamp: int) -> bool:
        item = self._key + field + distinct_identity(value)
        if timestamp == self._timestamp:
            self._of_record.add(item)
        if (seen := self._of_new_window) is None:
            return (last := self._last_up_to(item, self._end)) is None or last < self._start
        is_new = item not in seen
        seen.add(item)
        return is_new

    def end_record(self) -> None:
        for item in self._of_record:
            if self._last_up_to(item, self._timestamp) != self._timestamp:
                self._times.change(item, (), self._timestamp)
                if self._expires:
                    self._expiries.put(self._timestamp, item, True)

    def forget_page(self, limit: int) -> bool:
        return self._expiries.take_page(limit, lambda time, item, _: self._times.change(item, [time]))


class SessionSightings(_Sightings):
    """A value is noted once for each session, at what was then the session's start.

    Two neighbouring times of a value that are in different sessions are a link. Links are counted by their
    two times, so a merge learns how many values its sessions share without reading the values.
    """

    def enter(self, key_bytes: bytes, start: int, end: int) -> None:
        self._key, self._start, self._end = key_bytes, start, end

    def is_new(self, field: bytes, value: Any, timestamp: int) -> bool:
        key, now, item = self._key, self._start, field + distinct_identity(value)
        before = self._last_up_to(key + item, self._end)
        if before is not None and before >= now:
            return False
        after = self._times.after(key + item, now)
        self._link(key, field, before, after, -1)
        self._link(key, field, before, now, 1)
        self._link(key, field, now, after, 1)
        self._times.change(key + item, (), now)
        self._put(_BY_SESSION + key + encode_number(now) + item, True)
        return True

    def counted_once(self, acc: Any, first: list[int], second: list[int]) -> Any:
        """Takes the values that two neighbouring sessions share out of their merged accumulator."""
        acc, (low, high) = dict(acc), _span(_LINKS, self._key, *second)
        for row_key, links in self._store.scan(low, high):
            if decode_number(row_key, len(low)) >= first[0]:
                if (name := decode_key(row_key, len(low) + NUMBER_SIZE)) in acc:
                    acc[name] -= links
                self._store.put(row_key, None)
        return acc

    def rows_of(self, key_bytes: bytes, start: int, end: int) -> tuple[bytes, bytes]:
        """The range of the rows to `forget` once a session has closed."""
        return _span(_BY_SESSION, key_bytes, start, end)

    def forget(self, row_key: bytes) -> None:
        """A key's sessions close in order, so this is its value's earliest time."""
        split = key_end(row_key, 1)
        key, time, item = row_key[1:split], decode_number(row_key, split), row_key[split + NUMBER_SIZE :]
        self._link(key, item[: key_end(item)], time, self._times.after(key + item, time), -1)
        self._times.change(key + item, [time])
        self._store.put(row_key, None)

    def _link(self, key: bytes, field: bytes, earlier: int | None, later: int | None, change: int) -> None:
        if earlier is not None and later is not None:
            row_key = _LINKS + key + encode_number(later) + encode_number(earlier) + field
            # Times whose sessions have merged have no link left to take away.
            if (links := (self._store.get(row_key) or 0) + change) >= 0:
                self._put(row_key, links or None)


def _span(prefix: bytes, key_bytes: bytes, start: int, end: int) -> tuple[bytes, bytes]:
    return prefix + key_bytes + encode_number(start), prefix + key_bytes + encode_number(end + 1)
