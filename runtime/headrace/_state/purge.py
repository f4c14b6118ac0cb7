"""Deletes the rows under some prefixes, a page at a time."""

from headrace._serdes.stored.keys import AFTER_ALL_KEYS
from headrace._state.store import Store
from headrace._state.timeline import PAGE


class Purge:
    """What follows a prefix is an encoded key or a time, neither of which starts with 0xff."""

    def __init__(self, store: Store, *prefixes: bytes) -> None:
        self._store = store
        self._ranges = [(prefix, prefix + AFTER_ALL_KEYS) for prefix in prefixes]

    def work(self) -> bool:
        """False if nothing is left."""
        while self._ranges:
            low, high = self._ranges[0]
            if keys := self._store.keys(low, high, PAGE):
                for key in keys:
                    self._store.put(key, None)
                self._ranges[0] = keys[-1] + b"\x00", high
                return True
            del self._ranges[0]
        return False
