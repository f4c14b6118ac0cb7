"""Stands in for a store's cache, and keeps each row as it was when it was first touched."""

from collections.abc import Callable
from typing import Any

from headrace._state.disk import Disk
from headrace._state.row_format import encode_row

_UNKNOWN: Any = object()


class Recording:
    """Rows are kept encoded, because a step may change what it has read in place."""

    def __init__(self, cache: dict[bytes, Any], disk: Disk, decode: Callable[[bytes, bytes], Any]) -> None:
        self.before: dict[bytes, bytes | None] = {}
        self._cache = cache
        self._disk = disk
        self._decode = decode

    def now(self, key: bytes) -> bytes | None:
        try:
            if (value := self._cache.get(key, _UNKNOWN)) is _UNKNOWN:
                value = (stored := self._disk.get(key)) and self._decode(key, stored)
            return None if value is None else encode_row(value)
        except Exception:
            # The step or the commit meets the same fault, and reports it.
            return None

    def get(self, key: bytes, default: Any) -> Any:
        self._touch(key)
        return self._cache.get(key, default)

    def __len__(self) -> int:
        return len(self._cache)

    def __setitem__(self, key: bytes, value: Any) -> None:
        self._touch(key)
        self._cache[key] = value

    def _touch(self, key: bytes) -> None:
        if key not in self.before:
            self.before[key] = self.now(key)
