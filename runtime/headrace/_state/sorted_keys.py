"""Keys that come in any order, a few at a time, and are read in ranges between."""

from bisect import bisect_left, insort

_MOST_RECENT, _MOST_INSERTED = 4096, 512


class SortedKeys:
    """An insertion moves all the keys after it, so recent keys have a short list of their own."""

    def __init__(self) -> None:
        self._older: list[bytes] = []
        self._recent: list[bytes] = []

    def __len__(self) -> int:
        return len(self._older) + len(self._recent)

    def add(self, keys: list[bytes]) -> None:
        """None of them is here yet."""
        recent = self._recent
        if len(keys) > _MOST_INSERTED or len(recent) > _MOST_RECENT:
            self._older += recent + keys
            self._older.sort()
            recent.clear()
        else:
            for key in keys:
                insort(recent, key)

    def page(self, low: bytes, high: bytes, size: int, reverse: bool) -> list[bytes]:
        """In no order, keys of a range that include its first `size`, or in `reverse` its last."""
        found: list[bytes] = []
        for keys in (self._older, self._recent):
            first = bisect_left(keys, low)
            if first < len(keys) and keys[first] < high:
                last = bisect_left(keys, high, first)
                found += (
                    keys[max(first, last - size) : last] if reverse else keys[first : min(last, first + size)]
                )
        return found
