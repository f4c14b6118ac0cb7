"""Session windows. A session runs from its first record to its last, and closes a gap after that."""

from collections.abc import Callable, Iterator
from typing import Any

from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import NUMBER_SIZE, decode_key, decode_number, encode_key, encode_number
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME
from headrace._serdes.values.windowed import Windowed
from headrace._state.timeline import PAGE
from headrace._verbs.aggregation.members import Distinct
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.kit.context import Context, ForwardUpdate
from headrace._verbs.windows.base import WindowAggregator
from headrace._verbs.windows.held_sessions import HeldSessions
from headrace._verbs.windows.session_rows import SessionRows
from headrace._verbs.windows.sightings import SessionSightings


class SessionWindows(WindowAggregator):
    def __init__(self, node: Aggregate, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context, forward)
        self._gap = self.size
        self._rows = rows = SessionRows(self.store, self.put)
        self._sessions, self._spans = rows.by_end, rows.spans
        self._page = 1 if self.final_only or self.has_members else PAGE
        self._held: HeldSessions | None = None
        if self._may_hold_rows and not self.has_members:
            self.updates = self._held = HeldSessions(
                node, context, rows, self.fold, self.process, self.forward
            )
            self._held.limit = self.close_time - self._gap
            self.send = self._held.send
            self.store.before_recording = self._held.put_all_back

    def inputs(self) -> list[Callable[..., None]]:
        return [(self._held or self).process]

    def open_members(self, node: Aggregate) -> Distinct:
        self._sightings = SessionSightings(self.store, self.put)
        return self._sightings

    def delete_member(self, row_key: bytes) -> None:
        self._sightings.forget(row_key)

    def process(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if key is None:
            return self.context.ignore(self.step, holds_time=True)
        key_bytes = encode_key(key)
        # Sessions are more than a gap apart, so a record touches two at most.
        nearest = self._spans.up_to(key_bytes, timestamp + self._gap, 2)
        touched = [span for span in nearest if span[1] >= timestamp - self._gap]
        limit = self.close_time - self._gap
        if self._held is not None and self._held.limit > limit:
            # Time has moved within the batch, and what that closed is still there.
            limit = self._held.limit
            while touched and touched[0][1] < limit:
                self._rows.take(key_bytes, *touched.pop(0))
        start = min(timestamp, touched[0][0]) if touched else timestamp
        end = max(timestamp, touched[-1][1]) if touched else timestamp
        if end < limit:
            return self.late(key, value, timestamp, headers)

        acc = replaced = None
        for old_start, old_end in touched:
            (old,) = self._sessions.take(old_end, encode_number(old_start) + key_bytes)
            acc = self.fold.merge(acc, key, self.context.copy(old), timestamp, headers)
            if start == end:
                replaced = old
            else:
                window = Windowed(key, old_start, old_end)
                self.changed((key_bytes, old_start, old_end), window, None, old_end, headers, old)
        if self.has_members:
            self._sightings.enter(key_bytes, start, end)
            if len(touched) == 2:
                acc = self._sightings.counted_once(acc, *touched)
        acc = self.fold.add(acc, key, value, timestamp, headers)
        # A null accumulator deletes the session, so it cannot bridge two later records.
        self._spans.change(key_bytes, touched, None if acc is None else [start, end])
        if acc is not None:
            self._sessions.add(end, encode_number(start) + key_bytes, [acc])
        elif self._held is not None:
            self._held.stop_lifting()
        return self.changed((key_bytes, start, end), Windowed(key, start, end), acc, end, headers, replaced)

    def watches_clock(self, read: Callable[[], tuple[int, bool]]) -> bool:
        # Only a final result shows when its session was cleared away.
        if self._held is None or self.final_only:
            return False
        self._held.read_clock = read
        return True

    @property
    def wake_at(self) -> int:
        return END_OF_TIME if self._held and self._held.read_clock else NO_TIME

    def catch_up(self) -> bool:
        limit = self.close_time - self._gap
        if self._held is not None and self._held.close_page(limit):
            return True
        return self._sessions.take_page(limit, self._close, self._page)

    def _close(self, end: int, suffix: bytes, row: list[Any]) -> None:
        start, key_bytes = decode_number(suffix), suffix[NUMBER_SIZE:]
        self._spans.change(key_bytes, [[start, end]])
        if self.has_members:
            self.sweeper.sweep(
                key_bytes + encode_number(start), *self._sightings.rows_of(key_bytes, start, end)
            )
        if self.final_only:
            self.closed(_window(end, suffix), row[0], end)

    @property
    def output_time(self) -> int:
        return self.close_time - self._gap

    @property
    def waits_for_event_time(self) -> bool:
        return self.final_only and (bool(self._held and self._held.sessions) or any(self._sessions.rows()))

    @property
    def held_bytes(self) -> int:
        return 0 if self._held is None else self._held.held_bytes

    def accumulators(self) -> Iterator[tuple[Any, Any]]:
        if self._held is not None:
            self._held.put_all_back()
        return ((_window(end, suffix), row[0]) for end, suffix, row in self._sessions.rows())


def _window(end: int, suffix: bytes) -> Windowed[Any]:
    return Windowed(decode_key(suffix, NUMBER_SIZE), decode_number(suffix), end)
