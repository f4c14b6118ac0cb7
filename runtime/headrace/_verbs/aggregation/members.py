"""The distinct and the ranked values of a group, each in a row of its own beside the accumulator."""

from collections.abc import Callable
from hashlib import blake2b
from typing import Any, Protocol

from headrace._serdes.identity.equality import key_bytes
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, encode_key
from headrace._state.store import Store

MEMBERS = AFTER_ALL_KEYS + b"member"
"""Outside the range of a table's rows, which queries and joins read."""

_LONGEST_IDENTITY = 64
_SHORT = 10 ** (_LONGEST_IDENTITY - 1)


class Distinct(Protocol):
    """Knows which values the group at hand has had. A field is its encoded name."""

    def is_new(self, field: bytes, value: Any, timestamp: int) -> bool:
        """Takes the value in."""


def distinct_identity(value: Any) -> bytes:
    """Equal for values that would be one key. None is a prefix of another."""
    if type(value) is int and -_SHORT < value < _SHORT:
        # The same as below, without the calls.
        return b"\x01%d\x00\x00" % value
    text = key_bytes(value)
    if len(text) > _LONGEST_IDENTITY:
        return b"\x03" + blake2b(text, digest_size=32).digest()
    return encode_key(text)


class Members:
    """A row's key is `group`, the field and the value's identity or place."""

    group = b""
    """Set before each record is folded in, as is the next."""
    may_be_on_disk = True
    """False for a group that is newer than the last commit."""
    held_bytes = 0
    """What it keeps out of the store until the commit."""

    def __init__(self, store: Store, put: Callable[[bytes, Any], None], retracts: bool = False) -> None:
        self._store = store
        self._put = put
        self._retracts = retracts

    def is_new(self, field: bytes, value: Any, timestamp: int) -> bool:
        row_key = self.group + field + distinct_identity(value)
        copies = self._store.get(row_key, self.may_be_on_disk)
        # Only a table's rows leave again, so a stream's repeats need no write.
        if copies is None or self._retracts:
            self._put(row_key, (copies or 0) + 1)
        return copies is None

    def was_last(self, field: bytes, value: Any, timestamp: int) -> bool:
        """Takes one copy of a distinct value out."""
        row_key = self.group + field + distinct_identity(value)
        if (copies := self._store.get(row_key)) is None:
            return False
        self._store.put(row_key, copies - 1 or None)
        return bool(copies == 1)

    def add_ranked(self, field: bytes, place: bytes, value: Any) -> None:
        row_key = self.group + field + place
        _, copies = self._store.get(row_key) or (None, 0)
        self._put(row_key, [value, copies + 1])

    def take_ranked(self, field: bytes, place: bytes) -> list[Any] | None:
        """Takes one copy out, and gives [place, value]. None if there is none."""
        row_key = self.group + field + place
        if (row := self._store.get(row_key)) is None:
            return None
        self._store.put(row_key, [row[0], row[1] - 1] if row[1] > 1 else None)
        return [place, row[0]]

    def take_next_ranked(self, field: bytes, place: bytes) -> list[Any] | None:
        """The same for the first at or after a place."""
        if (found := self.take_ranked(field, place)) is not None:
            return found
        prefix = self.group + field
        following = self._store.keys(prefix + place, self._end_of(field), 1)
        return self.take_ranked(field, following[0][len(prefix) :]) if following else None

    def _end_of(self, field: bytes) -> bytes:
        # No identity or place starts with this byte.
        return self.group + field + AFTER_ALL_KEYS
