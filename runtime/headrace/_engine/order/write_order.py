"""The repartition topic of a source that gained partitions under a store, and has event times of its own.

A key's records may then lie in two partitions, and only their Kafka timestamps say which were written first.
So the lanes are merged by those, and a store's partition gets what one partition of the source would have
held. To the task's other inputs it looks like such a partition: its time is that of its next record.
"""

from collections.abc import Iterator

from headrace._engine.decoding import Decoded
from headrace._engine.order.lanes import OrderedInput
from headrace._serdes.records import RawRecord
from headrace._serdes.stored.envelope import Stamped
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME

# A rank is a Kafka timestamp, and below it an event time, which settles ties.
_SHIFT = 64
_NEVER = END_OF_TIME << _SHIFT


class WriteOrderedInput(OrderedInput):
    def head(self) -> tuple[int, int] | None:
        if self.queue or (record := self.next_record()) is None:
            return super().head()
        return record[2], record[3].offset()

    def earliest_unfetched(self, survey: int) -> int:
        """While a record that was written earlier may yet come, the next event time could be any."""
        if self.queue:
            return END_OF_TIME
        next_rank = self._heads[0][0] if self._heads else _NEVER
        return END_OF_TIME if next_rank <= self._first_unfetched(survey) else NO_TIME

    def take(self, until: int, below: int, survey: int) -> Iterator[Decoded]:
        if self.queue:
            yield from super().take(until, below, survey)
            return
        context, stamp = self._context, self._context.stamp
        for record in self._merge(self._first_unfetched(survey) + 1, below, survey):
            # The tasks below go by event time.
            context.stamp = stamp = max(stamp, record[2])
            yield record
            if (head := self.head()) is None or head[0] >= until:
                return

    def _first_unfetched(self, survey: int) -> int:
        rank = super().earliest_unfetched(survey)
        return _NEVER if rank == END_OF_TIME else rank

    def _next_in(self, lane: int, survey: int) -> int:
        return super()._next_in(lane, survey) << _SHIFT

    def _open(self, records: list[RawRecord], lane: int) -> list[Stamped]:
        return [
            ((stamp << _SHIFT) + record[2], lane, offset, watermark, record)
            for stamp, _, offset, watermark, record in super()._open(records, lane)
        ]
