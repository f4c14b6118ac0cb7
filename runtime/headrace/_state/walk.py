"""Reads a range of a store a row at a time, with commits in between."""

from typing import Any

from headrace._state.store import Store

_PAGE = 128


class Walk:
    """Unlike a scan it keeps only keys between two rows, so a commit cannot leave it with old values."""

    def __init__(self, store: Store, low: bytes, high: bytes) -> None:
        self.position = low
        """A walk that starts here gives the rows that this one has not."""
        self._store = store
        self._high = high
        self._keys: list[bytes] = []

    def next(self) -> tuple[bytes, Any] | None:
        while True:
            self._keys = self._keys or self._store.keys(self.position, self._high, _PAGE)[::-1]
            if not self._keys:
                return None
            key = self._keys.pop()
            self.position = key + b"\x00"
            if (value := self._store.get(key)) is not None:
                return key, value
