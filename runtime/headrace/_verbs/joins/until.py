"""A join in which each left record names the time until which right records match it.

Left rows are in order of their ends, so a right record reads none that is over. They are also grouped by the
*scale* of their length, so that it can stop short of those that lie far ahead, though some may be very long.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from headrace._api.user_code.functions import Function
from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, decode_number, encode_number
from headrace._serdes.values.event_time import to_timestamp
from headrace._verbs.joins.joiner import StreamsJoin, compile_joiner
from headrace._verbs.joins.periods import (
    END_AT,
    LEFT,
    SCALE_AT,
    TIMESTAMP_AT,
    Arrival,
    Candidate,
    PeriodJoiner,
)
from headrace._verbs.joins.side_rows import SideRows
from headrace._verbs.kit.codegen import FunctionWriter
from headrace._verbs.kit.context import Context, Forward
from headrace._verbs.kit.verb import build

_YEAR_1980 = 315_532_800_000
_FEW_ROWS = 8
"""As many as are quicker to look at than to search."""


@dataclass(frozen=True, kw_only=True)
class UntilJoin(StreamsJoin):
    until: Function
    before: int

    stored_as = "streamJoinUntil"


class UntilJoiner(PeriodJoiner):
    def __init__(self, node: UntilJoin, context: Context, forward: Forward) -> None:
        super().__init__(node, context, forward, compile_joiner(node, context), right_lag=node.before)
        self._before = node.before
        writer = FunctionWriter(context)
        writer.line("left = value")
        with writer.blaming(node.step):
            writer.line(
                f"return {writer.bind(_as_time)}({writer.call(node.until, node.windowed)}, timestamp)"
            )
        self._until = writer.finish()

    def last_of(self, is_left: bool, key: Any, value: Any, timestamp: int, headers: Headers) -> int:
        return self._until(key, self.context.copy(value), timestamp, headers) if is_left else timestamp

    def scale_of(self, arrival: Arrival) -> int:
        """A row of scale N ends less than 4 ** N after its timestamp."""
        return (max(arrival.last - arrival.timestamp, 0).bit_length() + 1) // 2

    def stamp_alone(self, timestamp: int, end: int) -> int:
        # Under its own timestamp, one long period would hold back the time of every step below.
        return end

    def candidates(
        self, arrival: Arrival, rows: SideRows, key: bytes, position: bytes
    ) -> Iterable[Candidate]:
        time = arrival.timestamp
        if arrival.is_left:
            return rows.ending_within(key, time - self._before, arrival.last, position)
        latest_start = time + self._before
        if position or (few := rows.in_memory(key, time)) is None or len(few) > _FEW_ROWS:
            return self._open_at(time, latest_start, rows, key, position)
        open_rows: list[Candidate] = []
        for row_key, row in few:
            if time <= row[1] and decode_number(row_key, TIMESTAMP_AT) <= latest_start:
                open_rows.append((row_key, row))
        return open_rows

    def _open_at(
        self, time: int, latest_start: int, rows: SideRows, key: bytes, position: bytes
    ) -> Iterator[Candidate]:
        prefix = LEFT + key
        position, high = position or prefix, prefix + AFTER_ALL_KEYS
        while True:
            for row_key, row in rows.scan(key, time, position, high):
                scale, end = row_key[SCALE_AT], decode_number(row_key, END_AT)
                if end < time or end >= latest_start + 4**scale:
                    position = _place(prefix, scale if end < time else scale + 1, time)
                    break
                matches = decode_number(row_key, TIMESTAMP_AT) <= latest_start and time <= row[1]
                yield row_key, row if matches else None
            else:
                return


def _place(prefix: bytes, scale: int, end: int) -> bytes:
    return b"%b%c%b" % (prefix, scale, encode_number(end))


def _as_time(until: Any, timestamp: int) -> int:
    try:
        last = to_timestamp(until)
    except (TypeError, ValueError) as error:
        raise ValueError(f"until gave no time: {error}") from None
    if timestamp > _YEAR_1980 and timestamp // 2000 < last < timestamp // 500:
        raise ValueError(f"until gave {until!r}, which looks like seconds: a number is epoch milliseconds")
    return last


build.register(UntilJoin, UntilJoiner)
