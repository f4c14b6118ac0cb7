"""Says, without reading the disk, that a side of a join has no stored row of a key that ends late enough."""

from array import array
from collections.abc import Sequence

from headrace._serdes.stored.keys import AFTER_ALL_KEYS, decode_number, key_end
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME
from headrace._state.disk import Disk

_SLOTS = 2048
_PAGE, _DOUBTS_PER_PAGE = 128, 64


class LatestEnds:
    """Keys share a fixed number of slots, each with a time that none of their rows ends after.

    Deleted rows are not taken out: the questions move past their ends.
    """

    def __init__(self, disk: Disk, prefix: bytes, scale_size: int) -> None:
        self._disk = disk
        self._scale_size = scale_size
        self.latest = END_OF_TIME
        """No row of any key ends later."""
        self._ends = array("q", [NO_TIME]) * _SLOTS
        # The rows that the task began with are read a page at a time. Until the last, any key may have one.
        self._unread, self._high = prefix, prefix + AFTER_ALL_KEYS
        self._doubts = 0

    def note(self, keys: Sequence[bytes], ends: Sequence[int]) -> None:
        slots = self._ends
        for key, end in zip(keys, ends, strict=True):
            if end > slots[slot := hash(key) % _SLOTS]:
                slots[slot] = end
        self.latest = max(self.latest, max(ends, default=NO_TIME))

    def may_reach(self, key: bytes, time: int) -> bool:
        """False only if no row of this key ends at this time or later."""
        if self._unread:
            if not self._doubts % _DOUBTS_PER_PAGE:
                self._read_page()
            self._doubts += 1
            if self._unread:
                return True
        return time <= self._ends[hash(key) % _SLOTS]

    def _read_page(self) -> None:
        # The disk's rows, since the deletion of one may yet be undone.
        row_keys = self._disk.keys(self._unread, self._high, _PAGE)
        keys = [row_key[1 : key_end(row_key, 1)] for row_key in row_keys]
        end_at = 1 + self._scale_size
        self.note(
            keys, [decode_number(it, end_at + len(key)) for key, it in zip(keys, row_keys, strict=True)]
        )
        if len(row_keys) == _PAGE:
            self._unread = row_keys[-1] + b"\x00"
        else:
            self._unread, self.latest = b"", max(self._ends)
