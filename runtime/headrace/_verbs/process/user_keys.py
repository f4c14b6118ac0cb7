"""Finds a key in a processor's store, however it is spelled.

A processor may keep unrelated keys in one store, such as ("user", "42") and ("seq", 42), and rely on their
types and order. So a key is stored as it was first given, and the store remembers each spelling that it has.
"""

from typing import Any

from headrace._serdes.identity.equality import same_key
from headrace._serdes.identity.spelling import usual_spellings
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, encode_key
from headrace._state.speller import COUNT_ROW, Speller, spelling_row
from headrace._state.store import Store

MOST_SPELLINGS = 8
OTHER_KEYS_ROW = AFTER_ALL_KEYS + b"otherKeys"
"""Says that a key was added that was not its record's. Nothing then tells where a row belongs."""


class UserKeys:
    """A row's key is `prefix` and the user's key. With `has_times`, more follows it."""

    def __init__(self, store: Store, prefix: bytes, has_times: bool, is_old: bool) -> None:
        self._store = store
        self._prefix = prefix
        self._has_times = has_times
        self._is_old = is_old
        self._spellers = [Speller(store, store.put, spelling_row(each)) for each in range(MOST_SPELLINGS)]
        # After a record is skipped it may be one too many, which only costs a look.
        self._count: int = store.get(COUNT_ROW) or 1
        self.own: tuple[Any, ...] = ()
        """The latest record's key, and if that is windowed also the key inside it."""

    def find(self, key: Any, adds: bool = False) -> bytes:
        """The encoded key that the store has, or else the one under which to add it."""
        found = self._find(key, adds)
        may_be_other = adds and not (self.own and key is self.own[0]) and not self._store.get(OTHER_KEYS_ROW)
        if may_be_other and not any(same_key(key, own) for own in self.own) and not self._has(found):
            self._store.put(OTHER_KEYS_ROW, True)
        return found

    def _find(self, key: Any, adds: bool) -> bytes:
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
                if count > (self._store.get(COUNT_ROW) or 1):
                    self._store.put(COUNT_ROW, count)
                self._count = max(count, self._count)
                return key
        return self._spellers[0].spell(key)

    def _has(self, key: bytes) -> bool:
        row_key = self._prefix + key
        if self._has_times:
            return any(self._store.scan(row_key, row_key + AFTER_ALL_KEYS))
        return self._store.get(row_key) is not None
