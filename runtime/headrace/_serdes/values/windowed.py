"""The key of a windowed result."""

from typing import Generic, TypeVar

import msgspec

K_co = TypeVar("K_co", covariant=True)


class Windowed(msgspec.Struct, Generic[K_co], frozen=True):
    """A group's key, and the bounds of one of its windows in epoch milliseconds."""

    key: K_co
    start: int
    end: int
