"""The key of a windowed result."""

from dataclasses import dataclass
from typing import Generic, TypeVar

K_co = TypeVar("K_co", covariant=True)


@dataclass(frozen=True)
class Windowed(Generic[K_co]):
    """A group's key, and the bounds of one of its windows in epoch milliseconds."""

    key: K_co
    start: int
    end: int
