"""A sorted list for each key, which costs the same to change however long it is."""

import bisect
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from headrace._serdes.stored.keys import AFTER_ALL_KEYS, encode_number
from headrace._state.store import Store

_LONGEST_ROW = 32
_AFTER_ALL_NUMBERS = b"\xff" * 9


class SortedLists:
    """A short list is one row, so that reading it needs no scan. A long one leaves that row empty, and has
    a row of one item under the key and the item's place. No two items of a list have the same place.
    """

    def __init__(
        self, store: Store, prefix: bytes, put: Callable[[bytes, Any], None], place_of: Callable[[Any], int]
    ) -> None:
        self._store = store
        self._prefix = prefix
        self._put = put
        self._place_of = place_of

    def up_to(self, key: bytes, place: int, count: int) -> list[Any]:
        """The last `count` items at or before a place."""
        row_key = self._prefix + key
        if items := self._store.get(row_key):
            end = bisect.bisect_right(items, place, key=self._place_of)
            return items[end - count if end > count else 0 : end]  # type: ignore[no-any-return]
        if items is None:
            return []
        rows = self._store.scan(row_key + b"\x00", row_key + encode_number(place + 1), reverse=True)
        return [item for _, (item,) in islice(rows, count)][::-1]

    def after(self, key: bytes, place: int) -> Any:
        """The first item past a place, or None."""
        row_key = self._prefix + key
        if items := self._store.get(row_key):
            index = bisect.bisect_right(items, place, key=self._place_of)
            return items[index] if index < len(items) else None
        if items is None:
            return None
        rows = self._store.scan(row_key + encode_number(place + 1), row_key + _AFTER_ALL_NUMBERS)
        return next((item for _, (item,) in rows), None)

    def change(self, key: bytes, removed: Sequence[Any], added: Any = None) -> None:
        row_key = self._prefix + key
        if (stored := self._store.get(row_key)) == []:
            return self._change_long(row_key, removed, added)
        items = [*stored] if stored else []
        for item in removed:
            items.remove(item)
        if added is not None:
            bisect.insort(items, added)
        if len(items) <= _LONGEST_ROW:
            return self._put(row_key, items or None)
        for item in items:
            self._put(self._item_key(row_key, item), [item])
        return self._put(row_key, [])

    def rows(self) -> Iterator[tuple[bytes, list[Any]]]:
        """Each row's key, less the prefix, and its items. The key may be followed by a place."""
        rows = self._store.scan(self._prefix, self._prefix + AFTER_ALL_KEYS)
        return ((row_key[len(self._prefix) :], items) for row_key, items in rows if items)

    def _change_long(self, row_key: bytes, removed: Sequence[Any], added: Any) -> None:
        for item in removed:
            self._store.put(self._item_key(row_key, item), None)
        if added is not None:
            self._put(self._item_key(row_key, added), [added])
        elif removed:
            # Forwards first, since the items before it were probably deleted just now.
            gone = self._item_key(row_key, removed[-1])
            spans = ((gone, row_key + _AFTER_ALL_NUMBERS), (row_key + b"\x00", gone))
            if not any(self._store.keys(*span, 1) for span in spans):
                self._store.put(row_key, None)

    def _item_key(self, row_key: bytes, item: Any) -> bytes:
        return row_key + encode_number(self._place_of(item))
