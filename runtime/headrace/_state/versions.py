"""The earlier versions of a table's rows. The current one stays where any table has it."""

from collections.abc import Callable, Iterator
from heapq import merge
from itertools import groupby
from typing import Any, NamedTuple

from headrace._serdes.stored.keys import AFTER_ALL_KEYS, NUMBER_SIZE, decode_number, encode_number
from headrace._serdes.values.event_time import END_OF_TIME
from headrace._state.store import Store
from headrace._state.timeline import PAGE, Timeline

VERSIONS, ENDINGS = AFTER_ALL_KEYS + b"V", AFTER_ALL_KEYS + b"Y"


class Version(NamedTuple):
    value: Any
    """None for a deletion."""
    timestamp: int
    expired_at: int | None = None
    """When a ttl ended it. That is no version of its own, so a row from before then may still follow it."""

    def has_row_at(self, time: int) -> bool:
        return self.value is not None and (self.expired_at is None or time < self.expired_at)


class Versions:
    """A version goes once the time at which it ended has left the history. A deletion ends as it begins."""

    def __init__(self, store: Store, put: Callable[[bytes, Any], None]) -> None:
        self._store = store
        self._put = put
        self._endings = Timeline(store, ENDINGS, store.put)

    def latest(self, key: bytes, time: int = END_OF_TIME) -> Version | None:
        """The last version up to this time."""
        if (current := self._store.get(key)) is not None and current[1] <= time:
            return Version(*current)
        for row_key, (value, *end) in self._store.scan(VERSIONS + key, _row_key(key, time + 1), reverse=True):
            return Version(value, decode_number(row_key[-NUMBER_SIZE:]), *end)
        return None

    def keep(self, key: bytes, version: Version, until: int) -> None:
        """`until` is when it ends, or later."""
        end = [] if version.expired_at is None else [version.expired_at]
        self._put(_row_key(key, version.timestamp), [version.value, *end])
        self.review_at(key, until)

    def drop(self, key: bytes, timestamp: int) -> None:
        self._store.put(_row_key(key, timestamp), None)

    def review_at(self, key: bytes, time: int) -> None:
        """Say that a version may end at this time."""
        if self._endings.get(time, key) is None:
            self._endings.put(time, key, True)

    def work(self, horizon: int) -> bool:
        """Drop some of the versions that ended before this time. False if nothing is left."""
        if (due := self._endings.take_first(horizon)) is None:
            return False
        time, key, _ = due
        if (last := self.latest(key, time)) is not None:
            high = _row_key(key, last.timestamp if last.has_row_at(time) else last.timestamp + 1)
            row_keys = self._store.keys(VERSIONS + key, high, PAGE)
            for row_key in row_keys:
                self._store.put(row_key, None)
            if row_keys and self._store.keys(row_keys[-1], high, 1):
                self.review_at(key, time)
        return True


def keys_with_versions(store: Store, low: bytes, high: bytes, reverse: bool) -> Iterator[bytes]:
    """In order, the encoded keys in a range that have a current row or an earlier one."""

    def of_earlier(low: bytes, high: bytes) -> Iterator[bytes]:
        while row := next(store.scan(low, high, reverse), None):
            first = row[0][:-NUMBER_SIZE]
            yield first[len(VERSIONS) :]
            low, high = (low, first) if reverse else (first + AFTER_ALL_KEYS, high)

    current = (key for key, _ in store.scan(low, high, reverse))
    earlier = of_earlier(VERSIONS + low, VERSIONS + high)
    return (key for key, _ in groupby(merge(current, earlier, reverse=reverse)))


def _row_key(key: bytes, timestamp: int) -> bytes:
    return VERSIONS + key + encode_number(timestamp)
