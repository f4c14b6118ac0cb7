"""Finds a key in a processor's store, however it is spelled.

A processor may keep unrelated keys in one store, such as ("user", "42") and ("seq", 42), and rely on their
types and order. So a key is stored as it was first given, and the store remembers each spelling that it has.
"""

from typing import Any

from headrace._serdes.identity.spelling import usual_spellings
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, encode_key
from headrace._state.speller import SPELLING_ROW, Speller
from headrace._state.store import Store

_MOST_SPELLINGS = 8
_COUNT_ROW = SPELLING_ROW + b"s"


class UserKeys:
    """A row's key is `prefix` and the user's key. With `has_times`, more follows it."""

    def __init__(self, store: Store, prefix: bytes, has_times: bool, is_old: bool) -> None:
        self._store = store
        self._prefix = prefix
        self._has_times = has_times
        self._is_old = is_old
        rows = [SPELLING_ROW, *(SPELLING_ROW + b"%d" % number for number in range(1, _MOST_SPELLINGS))]
        self._spellers = [Speller(store, store.put, row) for row in rows]
        # After a record is skipped it may be one too many, which only costs a look.
        self._count: int = store.get(_COUNT_ROW) or 1

    def find(self, key: Any, adds: bool = False) -> bytes:
        """The encoded key that the store has, or else the one under which to add it."""
        if self._is_old:
            others = usual_spellings(key)
        elif self._count == 1 and self._spellers[0].spell(key, adds) is key:
            return encode_key(key)
        else:
            others = [speller.spell(key, learns=False) for speller in self._spellers[: self._count]]
        candidates = dict.fromkeys(map(encode_key, [key, *others]))
        if len(candidates) > 1 and (found := next(filter(self._has, candidates), None)):
            return found
        return encode_key(self._learn(key) if adds and not self._is_old else key)

    def _learn(self, key: Any) -> Any:
        for count, speller in enumerate(self._spellers, 1):
            if speller.spell(key) is key:
                if count > (self._store.get(_COUNT_ROW) or 1):
                    self._store.put(_COUNT_ROW, count)
                self._count = max(count, self._count)
                return key
        return self._spellers[0].spell(key)

    def _has(self, key: bytes) -> bool:
        row_key = self._prefix + key
        if self._has_times:
            return any(self._store.scan(row_key, row_key + AFTER_ALL_KEYS))
        return self._store.get(row_key) is not None
