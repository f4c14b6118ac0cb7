"""A row's value as bytes, with the version of the user's values in it. See docs/formats.md."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from headrace._errors import StateUnreadableError, StateVersionError, UpgradeFailedError
from headrace._serdes.stored import codec
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, decode_key
from headrace._state.disk import FORMAT

PLAIN, _VERSIONED = bytes([FORMAT]), b"\x02"
_VERSION_END = 3

EACH = -1
Path = tuple[int, ...]
"""The indexes that lead from a row to a value. EACH stands for every item of a list."""


class Values(NamedTuple):
    """Where one kind of row has the user's values."""

    key_at: int | None
    """Where the record's key starts in the row's. None if the row's first item is that key, encoded."""
    paths: tuple[Path, ...]


def encode_row(value: Any) -> bytes:
    return PLAIN + codec.pack(value)


def decode_row(data: bytes) -> Any:
    if data[:1] != PLAIN:
        raise StateUnreadableError(f"a stored row has format {data[:1].hex()}, which needs a newer Headrace")
    return codec.unpack(memoryview(data)[1:])


@dataclass(frozen=True)
class Upgrader:
    """Writes the store's version into each row that has values, and upgrades those of older rows."""

    store: str
    version: int = 1
    oldest: int = 1
    upgrade: Callable[[Any, Any, int], Any] | None = None
    """Takes the key, the value and its version."""
    places: Mapping[bytes, Values] = field(default_factory=dict)
    """By the prefix of a row's key."""

    def labelled(self, row_key: bytes, row: bytes) -> bytes:
        """Takes a row that `encode_row` made."""
        if self._place_of(row_key) is None:
            return row
        return b"%b%b%b" % (_VERSIONED, self.version.to_bytes(_VERSION_END - 1), row[1:])

    def decode(self, row_key: bytes, data: bytes) -> Any:
        place = self._place_of(row_key)
        if data[:1] == _VERSIONED:
            version, content = int.from_bytes(data[1:_VERSION_END]), memoryview(data)[_VERSION_END:]
        elif data[:1] == PLAIN and place is not None:
            version, content = 1, memoryview(data)[1:]
        else:
            return decode_row(data)
        if version == self.version:
            return codec.unpack(content)
        self.check(version)
        assert place is not None
        row = codec.unpack_outdated(content)
        if place.key_at is None and not row:
            return row
        key = decode_key(row[0]) if place.key_at is None else decode_key(row_key, place.key_at)
        for path in place.paths:
            row = self.upgraded(key, row, version, path)
        return row

    def refuse_newer(self, version: int) -> None:
        if version > self.version:
            raise StateVersionError(
                f"the store {self.store!r} has values of version {version}, and this instance knows only "
                f"version {self.version}. Run it with the app's newer spec: a version cannot be lowered"
            )

    def check(self, version: int) -> None:
        self.refuse_newer(version)
        if version < self.oldest:
            raise StateVersionError(
                f"the store {self.store!r} has values of version {version}, which nothing upgrades to "
                f"version {self.version}. Give it an upgrade that reads `version`"
            )

    def upgraded(self, key: Any, data: Any, version: int, path: Path = ()) -> Any:
        if data is None:
            return None
        if path:
            return [
                self.upgraded(key, item, version, path[1:]) if path[0] in (EACH, index) else item
                for index, item in enumerate(data)
            ]
        assert self.upgrade is not None
        try:
            if (value := self.upgrade(key, data, version)) is None:
                raise ValueError("it gave None")
            codec.pack(value)
        except Exception as error:
            raise UpgradeFailedError(
                f"the upgrade of the store {self.store!r} from version {version} to {self.version} failed on "
                f"the key {key!r:.200}: {type(error).__name__}: {error!s:.1000}. The stored value is "
                "unchanged: fix the upgrade, and keep the version"
            ) from error
        return value

    def _place_of(self, row_key: bytes) -> Values | None:
        if row_key[:1] != AFTER_ALL_KEYS:
            return self.places.get(row_key[:1])
        return next((place for prefix, place in self.places.items() if row_key.startswith(prefix)), None)
