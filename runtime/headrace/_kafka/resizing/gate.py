"""Keeps back the fetched records of an input that belong after a resize's switch."""

from bisect import bisect_left

from headrace._serdes.records import RawRecord


class Gate:
    def __init__(self) -> None:
        self._records: list[RawRecord] = []
        self._end: int | None = None

    def __bool__(self) -> bool:
        return bool(self._records)

    @property
    def fetched_to(self) -> int:
        return self._records[-1].offset() + 1 if self._records else 0

    def let_through(
        self, records: list[RawRecord], end: int | None, limit: int | None
    ) -> tuple[list[RawRecord], int | None]:
        """Takes and gives records, and the partition's end if that follows them. The limit counts as one."""
        waiting = self._records + records
        self._end = end if records or end is not None else self._end
        count = len(waiting) if limit is None else bisect_left(waiting, limit, key=lambda it: it.offset())
        self._records = waiting[count:]
        if self._records:
            return waiting[:count], limit or None
        end, self._end = self._end, None
        return waiting, end
