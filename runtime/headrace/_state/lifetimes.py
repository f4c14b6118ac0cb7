"""When each row of a store last changed, so that it can go a `ttl` later.

A row is filed under a time when it is added, and not again when it changes. When that time falls due, a row
that has changed since is filed under its last change. So a busy key costs one more write for each ttl.
"""

from collections.abc import Callable
from itertools import islice
from typing import Any

from headrace._serdes.stored.keys import AFTER_ALL_KEYS
from headrace._serdes.values.event_time import NO_TIME
from headrace._state.purge import Purge
from headrace._state.store import Store
from headrace._state.timeline import PAGE, Timeline

INDEX, CHANGED, INDEXED = AFTER_ALL_KEYS + b"X", AFTER_ALL_KEYS + b"C", AFTER_ALL_KEYS + b"ttl"

Expire = Callable[[bytes, int], None]
"""Takes a row's key, and the time at which it goes."""


class Lifetimes:
    """Of the rows whose keys are `prefix` and an encoded key.

    `time_of` gives the timestamp that a row holds, or NO_TIME. A last change that is later than that is
    noted in a row of its own. Unless it `files` the rows, none ever falls due.
    """

    def __init__(
        self, store: Store, ttl: int, prefix: bytes, time_of: Callable[[Any], int], files: bool = True
    ) -> None:
        self._files = files
        self.ttl = ttl
        self._store = store
        self._prefix = prefix
        self._time_of = time_of
        self._index = Timeline(store, INDEX, store.put)
        indexed = store.get(INDEXED)
        self._unindexed: bytes | None = None if indexed is True else indexed or prefix
        """The row key from which on rows may be older than the ttl, and so not be filed."""

    def last_change(self, key: bytes, row: Any) -> int:
        noted = self._store.get(CHANGED + key)
        return self._time_of(row) if noted is None else max(self._time_of(row), noted)

    def is_over(self, key: bytes, row: Any, time: int) -> bool:
        """Whether a row has no place at this time, though the store's clock may not be there yet."""
        limit = time - self.ttl
        return self._time_of(row) <= limit and NO_TIME < self.last_change(key, row) <= limit

    def note(self, key: bytes, old: Any, new: Any, time: int) -> None:
        """A row was added, replaced or deleted. A change that is out of order never shortens its life."""
        if new is None:
            if old is not None and self._store.get(CHANGED + key) is not None:
                self._store.put(CHANGED + key, None)
            return
        own = self._time_of(new)
        if old is None:
            self._file(time, key)
        elif own < time or own < self._time_of(old):
            time = max(time, self.last_change(key, old))
        if own < time:
            self._store.put(CHANGED + key, time)

    @property
    def has_rows(self) -> bool:
        return next(self._index.rows(), None) is not None

    def work(self, now: int, expire: Expire) -> bool:
        """File a page of older rows, or deal with one that is due. False if nothing is left."""
        if self._unindexed is not None:
            self._index_a_page(self._unindexed)
            return True
        if now == NO_TIME or (due := self._index.take_first(max(NO_TIME, now - self.ttl) + 1)) is None:
            return False
        filed, key, _ = due
        if (row := self._store.get(self._prefix + key)) is None:
            return True
        if (changed := self.last_change(key, row)) == NO_TIME:
            # It was put with no ttl, or before any record, so its life starts now.
            self._store.put(CHANGED + key, changed := now)
        if changed > filed:
            self._file(changed, key)
        else:
            expire(key, changed + self.ttl)
            if self._store.get(self._prefix + key) is not None:
                # A step below failed and onError took the deletion back. It is tried again a ttl from now.
                self._file(now, key)
        return True

    def _file(self, time: int, key: bytes) -> None:
        # Once it is known to be new, a row that goes before the commit is never logged.
        if self._files and self._index.get(time, key) is None:
            self._index.put(time, key, True)

    def _index_a_page(self, start: bytes) -> None:
        count = 0
        for row_key, row in islice(self._store.scan(start, self._prefix + AFTER_ALL_KEYS), PAGE):
            key, start, count = row_key[len(self._prefix) :], row_key + b"\x00", count + 1
            self._file(self.last_change(key, row), key)
        self._unindexed = start if count == PAGE else None
        self._store.put(INDEXED, self._unindexed or True)


class FormerLifetimes:
    """Deletes what a ttl that was removed has left in a store."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._purge = None if store.get(INDEXED) is None else Purge(store, INDEX, CHANGED)

    def work(self) -> bool:
        if self._purge is None:
            return False
        if not self._purge.work():
            self._purge = None
        # Should the ttl come back before all is gone, every row is filed again.
        self._store.put(INDEXED, None if self._purge is None else b"")
        return True
