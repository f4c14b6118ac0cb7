"""A short cut for sessions whose updates wait for the commit, and cannot be taken back.

A session's rows are under its bounds, which nearly every record moves. So a key's last session is lifted
out of the store while records extend it, and is put back for the commit, or for a record that needs more.
"""

import contextlib
import time
from collections.abc import Callable
from heapq import heappop, heappush, heapreplace
from itertools import islice
from operator import itemgetter
from typing import Any

import msgspec

from headrace._serdes.records import Headers, Origin, RawRecord
from headrace._serdes.stored import codec
from headrace._serdes.stored.keys import encode_key
from headrace._serdes.values.event_time import NO_TIME
from headrace._serdes.values.windowed import Windowed
from headrace._state.timeline import PAGE
from headrace._verbs.aggregation.folds import Folder
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.kit.context import Context, Forward, ForwardUpdate
from headrace._verbs.kit.updates import UpdateCost
from headrace._verbs.windows.session_rows import SessionRows

Place = tuple[bytes, int, int]
"""An encoded key, a start and an end."""

_Update = tuple[int, Windowed[Any], Any, Headers, Any, RawRecord | Origin | None]
"""Its turn, the window, the new accumulator, the headers, the old accumulator and the record."""

# With its last record, and for a session the two rows that the commit makes of it.
_SESSION_BYTES, _UPDATE_BYTES, _FILING_BYTES = 2000, 800, 150
_EXPANSION, _SAMPLED = 7, 2


class _Session(msgspec.Struct, gc=False):
    start: int
    end: int
    floor: int
    """A record from here to a gap after the end touches this session, and no other."""
    acc: Any = None
    shown: Any = None
    """What the steps below have under these bounds. The fields below are about the last record."""
    turn: int = 0
    key: Any = None
    headers: Headers = None
    record: RawRecord | Origin | None = None


class HeldSessions:
    """`plainly` takes the records that it cannot, with all of their key's sessions in the store."""

    def __init__(
        self,
        node: Aggregate,
        context: Context,
        rows: SessionRows,
        fold: Folder,
        plainly: Forward,
        forward: ForwardUpdate,
    ) -> None:
        assert node.window is not None
        self.cost = UpdateCost(node, context)
        self.limit = NO_TIME
        """A session that ends before this has closed."""
        self.read_clock: Callable[[], tuple[int, bool]] | None = None
        """If it is set, sessions may close within a batch, and are cleared away only after it."""
        self.sessions: dict[bytes, _Session] = {}
        self._context = context
        self._store = context.stores[node.store]
        self._rows = rows
        self._gap = node.window.size
        self._open_for = self._gap + (node.window.grace or 0)
        self._add = fold.add
        # Each record merges its session into a new one, which only a user's function can tell.
        self._merge = None if node.fold.add is None else fold.merge
        self._plainly = plainly
        self._forward = context.isolated(forward)
        self._sends = not node.final_only
        self._updates: dict[Place, _Update] = {}
        self._turn = 0
        self._by_end: list[tuple[int, bytes]] = []
        """A heap. A session is filed again only when the end that it had falls due."""
        self._may_lift = True

    @property
    def waiting(self) -> int:
        return len(self._updates) + len(self.sessions) if self._sends else 0

    @property
    def held_bytes(self) -> int:
        return (
            _weigh(self.sessions, _SESSION_BYTES, lambda session: session.acc)
            + _weigh(self._updates, _UPDATE_BYTES, itemgetter(2, 4))
            + len(self._by_end) * _FILING_BYTES
        )

    def process(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if key is None:
            return self._plainly(key, value, timestamp, headers)
        if (read := self.read_clock) is not None and (limit := read()[0] - self._open_for) > self.limit:
            self.limit = limit
        key_bytes = encode_key(key)
        session = self.sessions.get(key_bytes)
        if (
            session is None
            or not session.floor <= timestamp <= session.end + self._gap
            or session.end < self.limit
        ) and (session := self._lift(key_bytes, timestamp)) is None:
            return self._plainly(key, value, timestamp, headers)
        start, end, acc = session.start, session.end, session.acc
        if timestamp > end:
            session.end = timestamp
        elif timestamp < start:
            session.start = timestamp
        if session.shown is not None and not start <= timestamp <= end:
            self.send((key_bytes, start, end), Windowed(key, start, end), None, end, headers, session.shown)
            session.shown = None
        if self._merge is not None and acc is not None:
            acc = self._merge(None, key, self._context.copy(acc), timestamp, headers)
        session.acc = acc = self._add(acc, key, value, timestamp, headers)
        session.turn = self._turn = self._turn + 1
        session.key, session.headers, session.record = key, headers, self._context.record
        if acc is None:
            self._put_back(key_bytes)
            self.stop_lifting()
        return None

    def send(self, place: Place, window: Any, new: Any, _end: int, headers: Headers, old: Any) -> None:
        self._turn += 1
        if earlier := self._updates.get(place):
            old = earlier[4]
        self._updates[place] = (self._turn, window, new, headers, old, self._context.record)

    def stop_lifting(self) -> None:
        """Until the commit. Once a session is deleted, another may pass through the bounds that it had."""
        self._may_lift = False

    def close_page(self, limit: int) -> bool:
        """Returns whether more may be due. Final results are left to the store, which has their order."""
        self.limit, by_end, pieces = limit, self._by_end, 0
        while by_end and by_end[0][0] < limit:
            if (pieces := pieces + 1) > PAGE:
                return True
            key_bytes = by_end[0][1]
            session = self.sessions.get(key_bytes)
            if session is not None and session.end >= limit:
                heapreplace(by_end, (session.end, key_bytes))
                continue
            heappop(by_end)
            if session is not None:
                self._put_back(key_bytes)
        return False

    def put_all_back(self) -> None:
        for key_bytes in [*self.sessions]:
            self._put_back(key_bytes)
        self._by_end.clear()

    def flush(self) -> None:
        """Updates leave in the order of their last change."""
        self.put_all_back()
        updates, self._updates, self._may_lift = sorted(self._updates.values(), key=itemgetter(0)), {}, True
        started = time.perf_counter()
        self._context.guarded(self._send_all, updates)
        self.cost.note(len(updates), started)

    def _send_all(self, updates: list[_Update]) -> None:
        context, forward = self._context, self._forward
        for _, window, new, headers, old, context.record in updates:
            if new is not None or old is not None:
                forward(window, new, window.end, headers, old)

    def _lift(self, key_bytes: bytes, timestamp: int) -> _Session | None:
        """The key's last session, or a new one after it, if that is all that a record touches."""
        if key_bytes in self.sessions:
            self._put_back(key_bytes)
        if not self._may_lift or self._store.is_recording:
            return None
        spans, gap = self._rows.last_spans(key_bytes), self._gap
        extends = bool(spans) and timestamp <= spans[-1][1] + gap
        start, end = spans.pop() if extends else (timestamp, timestamp)
        floor = max(start - gap, spans[-1][1] + gap + 1) if spans else start - gap
        if timestamp < floor or end < self.limit:
            return None
        session = self.sessions[key_bytes] = _Session(start, end, floor)
        heappush(self._by_end, (timestamp if timestamp > end else end, key_bytes))
        if extends:
            session.acc = self._rows.take(key_bytes, start, end)
            if self._sends:
                update = self._updates.pop((key_bytes, start, end), None)
                session.shown = update[4] if update else session.acc
        return session

    def _put_back(self, key_bytes: bytes) -> None:
        session = self.sessions.pop(key_bytes)
        start, end, acc = session.start, session.end, session.acc
        if acc is not None and (end >= self.limit or not self._sends):
            self._rows.add(key_bytes, start, end, acc)
        if self._sends:
            window = Windowed(session.key, start, end)
            update = (session.turn, window, acc, session.headers, session.shown, session.record)
            self._updates[key_bytes, start, end] = update


def _weigh(held: dict[Any, Any], overhead: int, content_of: Callable[[Any], Any]) -> int:
    """Goes by the oldest, which have had the longest to grow, and by the newest."""
    sample, size = [*islice(held.values(), _SAMPLED), *islice(reversed(held.values()), _SAMPLED)], 0
    # The commit reports a value that cannot be stored.
    with contextlib.suppress(*codec.UNSTORABLE):
        size = sum(len(codec.pack(content_of(each))) for each in sample) // (len(sample) or 1)
    return len(held) * (overhead + _EXPANSION * size)
