"""Facts that each hold from some offset of a partition on."""

import bisect
from typing import Generic, TypeVar

T = TypeVar("T")
_MOST_MARKS = 256


class Marks(Generic[T]):
    """A later fact says all that an earlier one does, so losing one only delays the reader."""

    def __init__(self) -> None:
        self._offsets: list[int] = []
        self._facts: list[T] = []

    def __bool__(self) -> bool:
        return bool(self._offsets)

    def add(self, offset: int, fact: T) -> None:
        kept = bisect.bisect_left(self._offsets, offset)
        self._offsets[kept:], self._facts[kept:] = [offset], [fact]
        if kept == _MOST_MARKS:
            del self._offsets[1:-1:2], self._facts[1:-1:2]

    def reach(self, offset: int) -> T | None:
        """Forget the marks up to an offset, and return the last one's fact."""
        if not (reached := bisect.bisect_right(self._offsets, offset)):
            return None
        fact = self._facts[reached - 1]
        del self._offsets[:reached], self._facts[:reached]
        return fact

    def after(self, offset: int) -> tuple[int, T] | None:
        """The first mark past an offset."""
        index = bisect.bisect_right(self._offsets, offset)
        return (self._offsets[index], self._facts[index]) if index < len(self._offsets) else None
