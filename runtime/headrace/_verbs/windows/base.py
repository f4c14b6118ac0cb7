"""What the kinds of window share: how a window changes, and what happens when it closes."""

from collections.abc import Hashable
from typing import Any

from headrace._api.windows import Window
from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import decode_key
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME
from headrace._serdes.values.windowed import Windowed
from headrace._state.timeline import Timeline
from headrace._verbs.aggregation.aggregators import Aggregator
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.kit.context import Context, ForwardUpdate


class WindowAggregator(Aggregator):
    def __init__(self, node: Aggregate, context: Context, forward: ForwardUpdate) -> None:
        assert node.window is not None
        self.stamps_end = node.window.result_time == "end"
        super().__init__(node, context, _stamping_end(node.window, forward) if self.stamps_end else forward)
        self.size = node.window.size
        self.advance_by = node.window.advance
        self.grace = node.window.grace
        self.final_only = node.final_only
        context.results[node.store] = self.forward
        self.close_time = self._close_time(self.now)
        """Event time less grace: what a window's end is compared with."""

    def advance(self, now: int) -> None:
        self.now, self._is_due = now, True
        self.close_time = self._close_time(now)

    def window_at(self, start: int, key_bytes: bytes) -> Windowed[Any]:
        return Windowed(decode_key(key_bytes), start, self.end_of(start))

    def end_of(self, start: int) -> int:
        return start + self.size

    def changed(
        self, row: Hashable, window: Windowed[Any], new: Any, timestamp: int, headers: Headers, old: Any
    ) -> None:
        if not self.final_only:
            self.send(row, window, new, timestamp, headers, old)

    def closed(self, window: Windowed[Any], acc: Any, timestamp: int) -> None:
        if self.final_only and acc is not None:
            self.context.send_result(self.store.name, window, acc, timestamp, None, None)

    def close_first(self, windows: Timeline, limit: int) -> bool:
        """A piece of closing the rows [accumulator, timestamp] that are under a start and a key."""
        if not self.final_only:
            return windows.drop_page(limit)
        if (row := windows.take_first(limit)) is None:
            return False
        start, key_bytes, (acc, latest) = row
        self.closed(self.window_at(start, key_bytes), acc, latest)
        return True

    def _close_time(self, now: int) -> int:
        if now >= END_OF_TIME or now == NO_TIME:
            return now
        return NO_TIME if self.grace is None else now - self.grace


def _stamping_end(window: Window, forward: ForwardUpdate) -> ForwardUpdate:
    """Rows keep their latest record's timestamp, so an edit may change resultTime."""
    return lambda key, new, _, headers, old: forward(key, new, window.last_millisecond(key.end), headers, old)
