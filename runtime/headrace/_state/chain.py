"""Shows whether a store's files hold every write up to their last one.

RocksDB takes a manifest or a log that was cut short for one that a crash interrupted, and replays the later
logs over the gap. The checkpoint would then vouch for rows that are gone. So each write adds a numbered link
and deletes the one before it, and a gap leaves a link too many, or loses the first.
"""

from rocksdict import Rdict, WriteBatch

PAST_ALL_ROWS = b"\xff\xff"
"""The links start here, so that no scan of rows walks over the deleted ones."""


class BrokenChainError(Exception):
    pass


class Chain:
    def __init__(self, db: Rdict) -> None:
        cursor, numbers = db.iter(), []
        cursor.seek(PAST_ALL_ROWS)
        while cursor.valid():
            numbers.append(int.from_bytes(cursor.key().removeprefix(PAST_ALL_ROWS)))
            cursor.next()
        cursor.status()
        # Files that are new, or that an earlier release wrote, have no link.
        if numbers and (len(numbers) != 2 or numbers[0] != 0):
            raise BrokenChainError("they lack some writes, and have later ones")
        self._last = max(numbers, default=0)

    def extend(self, batch: WriteBatch) -> None:
        if self._last:
            batch.delete(_link(self._last))
        else:
            batch.put(_link(0), b"")
        self._last += 1
        batch.put(_link(self._last), b"")


def _link(number: int) -> bytes:
    return PAST_ALL_ROWS + number.to_bytes(8)
