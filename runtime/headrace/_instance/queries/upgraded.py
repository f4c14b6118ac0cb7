"""A store's committed rows, with their values in the current shape."""

from dataclasses import dataclass
from typing import cast

from headrace._state.disk import Disk, Row
from headrace._state.row_format import Upgrader, encode_row
from headrace._state.store import Store


def committed_rows(store: Store) -> Disk:
    """It is only for reading."""
    return cast(Disk, _UpgradedDisk(store.disk, store.upgrader)) if store.upgrader.places else store.disk


@dataclass(frozen=True)
class _UpgradedDisk:
    disk: Disk
    upgrader: Upgrader

    def get(self, key: bytes) -> bytes | None:
        return self._current(key, self.disk.get(key))

    def page(self, low: bytes, high: bytes, size: int, reverse: bool = False) -> list[Row]:
        return [(key, self._current(key, data)) for key, data in self.disk.page(low, high, size, reverse)]

    def _current(self, key: bytes, data: bytes | None) -> bytes | None:
        return data and encode_row(self.upgrader.decode(key, data))
