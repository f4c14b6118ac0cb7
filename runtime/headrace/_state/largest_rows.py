"""The largest of the rows that a store has written."""

import heapq
from collections.abc import Container
from itertools import compress

_KEPT = 5


class LargestRows:
    def __init__(self) -> None:
        self.sizes: dict[bytes, int] = {}

    def note(self, written: list[bytes], rows: list[bytes], changed: Container[bytes]) -> None:
        """A changed row that is not among them has been deleted."""
        sizes = {key: size for key, size in self.sizes.items() if key not in changed}
        if lost := self.sizes.keys() - sizes.keys():
            places = compress(range(len(written)), map(lost.__contains__, written))
            sizes |= {written[at]: len(rows[at]) for at in places}
        # Most commits have no row that would get in, and this is far quicker than ranking theirs.
        if len(sizes) < _KEPT or max(map(len, rows), default=0) > min(sizes.values()):
            lengths = [*map(len, rows)]
            largest = heapq.nlargest(_KEPT, range(len(rows)), key=lengths.__getitem__)
            sizes |= {written[at]: lengths[at] for at in largest}
        self.sizes = {key: sizes[key] for key in heapq.nlargest(_KEPT, sizes, key=sizes.__getitem__)}
