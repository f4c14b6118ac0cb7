"""The largest of the rows that a store has written."""

import bisect
import heapq
from collections.abc import Container

_KEPT = 5


class LargestRows:
    def __init__(self) -> None:
        self.sizes: dict[bytes, int] = {}

    def note(self, written: list[bytes], rows: list[bytes], changed: Container[bytes]) -> None:
        """`written` is sorted. A changed row that is not among them has been deleted."""
        sizes = {key: size for key, size in self.sizes.items() if key not in changed}
        for key in self.sizes.keys() - sizes.keys():
            if (at := bisect.bisect_left(written, key)) < len(written) and written[at] == key:
                sizes[key] = len(rows[at])
        # Most commits have no row that would get in, and this is far quicker than ranking theirs.
        if len(sizes) < _KEPT or max(map(len, rows), default=0) > min(sizes.values()):
            lengths = [*map(len, rows)]
            largest = heapq.nlargest(_KEPT, range(len(rows)), key=lengths.__getitem__)
            sizes |= {written[at]: lengths[at] for at in largest}
        self.sizes = {key: sizes[key] for key in heapq.nlargest(_KEPT, sizes, key=sizes.__getitem__)}
