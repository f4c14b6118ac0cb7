"""A join of the records that have the same key and lie in the same window."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from headrace._api.windows import Window
from headrace._serdes.records import Headers
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME
from headrace._serdes.values.windowed import Windowed
from headrace._verbs.joins.joiner import StreamsJoin, compile_joiner
from headrace._verbs.joins.periods import Arrival, Candidate, PeriodJoiner
from headrace._verbs.joins.side_rows import SideRows
from headrace._verbs.kit.context import Context, Forward
from headrace._verbs.kit.verb import build
from headrace._verbs.windows.bounds import window_bounds
from headrace.model.durations import format_duration
from headrace.model.signatures import Traits


@dataclass(frozen=True, kw_only=True)
class WindowJoin(StreamsJoin):
    window: Window

    stored_as = "windowJoin"

    @property
    def row_traits(self) -> Traits:
        window = self.window
        alignment: Traits = {"timeZone": window.time_zone or "UTC", "offset": format_duration(window.offset)}
        return super().row_traits | {"size": window.size} | alignment


class WindowJoiner(PeriodJoiner):
    def __init__(self, node: WindowJoin, context: Context, forward: Forward) -> None:
        super().__init__(node, context, forward, self._join_in_window)
        self._windows = window_bounds(node.window)
        self._join = compile_joiner(replace(node, windowed=True), context)

    def last_of(self, is_left: bool, key: Any, value: Any, timestamp: int, headers: Headers) -> int:
        return self._bounds(timestamp)[1] - 1

    @property
    def open_from(self) -> int:
        closed = self.closed
        return self._bounds(closed)[0] if NO_TIME < closed < END_OF_TIME else closed

    @property
    def wake_at(self) -> int:
        """Nothing changes until the earliest open window closes."""
        if self._grace is None or not NO_TIME < (closed := self.closed) < END_OF_TIME:
            return NO_TIME
        return self._bounds(closed)[1] + self._grace

    def candidates(
        self, arrival: Arrival, rows: SideRows, key: bytes, position: bytes
    ) -> Iterable[Candidate]:
        return rows.ending_within(key, arrival.last, arrival.last, position)

    def _bounds(self, time: int) -> tuple[int, int]:
        start = self._windows.first_start(time)
        return start, self._windows.end_of(start)

    def _join_in_window(self, key: Any, left: Any, right: Any, timestamp: int, headers: Headers) -> Any:
        return self._join(Windowed(key, *self._bounds(timestamp)), left, right, timestamp, headers)


build.register(WindowJoin, WindowJoiner)
