"""A short cut for a stream's distinct values, where no record can be taken back."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any

from headrace._state.store import Batch, Store
from headrace._verbs.aggregation.members import Members, distinct_identity

# Beside its key, with what the commit makes of it.
_MEMBER_BYTES = 250


class HeldMembers(Members):
    """A new member is only a key in a set until the commit, in a quarter of a changed row's memory.

    `lowest` gives the key below which members belong to groups that have gone. `note_from` hears the least
    key that a commit writes.
    """

    def __init__(
        self,
        store: Store,
        lowest: Callable[[], bytes] = bytes,
        note_from: Callable[[bytes], None] = lambda _: None,
    ) -> None:
        super().__init__(store, store.put)
        self._lowest = lowest
        self._note_from = note_from
        self._new: set[bytes] = set()
        store.take_batches = self._take_batches

    def is_new(self, field: bytes, value: Any, timestamp: int) -> bool:
        row_key = self.group + field + distinct_identity(value)
        if row_key in self._new or (self.may_be_on_disk and self._store.has(row_key)):
            return False
        self._new.add(row_key)
        self.held_bytes += _MEMBER_BYTES + len(row_key)
        return True

    def _take_batches(self) -> list[Batch]:
        keys, self._new, self.held_bytes = sorted(self._new), set(), 0
        del keys[: bisect_left(keys, self._lowest())]
        if not keys:
            return []
        self._note_from(keys[0])
        return [(keys, [1] * len(keys))]
