"""An aggregation's short cut for rows whose updates wait for the commit, and cannot be taken back.

A row is read and put once in each commit. Later records change the stored list in place. With many keys
the cost is in CPU cache misses, so a record touches few of the objects that earlier ones left.
"""

import time
from collections import defaultdict
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import msgspec

from headrace._serdes.records import Headers, Origin
from headrace._serdes.stored.keys import encode_key
from headrace._state.store import Store
from headrace._verbs.aggregation.folds import Step
from headrace._verbs.kit.context import Context, ForwardUpdate
from headrace._verbs.kit.updates import UpdateCost

Locate = Callable[[Any, Any], tuple[bytes, Any, Any]]
"""Takes a key and a window's start or None. Gives the row's key, the key downstream, and the stored row."""


class _Held(msgspec.Struct, gc=False):
    row: list[Any]
    row_key: bytes
    key: Any
    committed: Any
    """The accumulator at the last commit. The fields below are about the last change."""
    turn: int = 0
    headers: Headers = None
    topic: str | None = None
    offset: int = 0


class HeldRows:
    def __init__(
        self,
        context: Context,
        store: Store,
        locate: Locate,
        forward: ForwardUpdate | None,
        enter: Callable[[bytes, bool], None] | None = None,
    ) -> None:
        """`enter` hears before each step which row it is for, and whether that was there at the commit."""
        self._enter = enter
        self.cost = UpdateCost(context.plan.stores[store.name], context)
        self._context = context
        self._store = store
        self._locate = locate
        self._forward = forward and context.isolated(forward)
        self._by_window: dict[int | None, dict[str | bytes, _Held]] = defaultdict(dict)
        self._turn = 0
        self._topic = ""

    @property
    def waiting(self) -> int:
        return 0 if self._forward is None else sum(map(len, self._by_window.values()))

    def fold_in(
        self, step: Step, start: int | None, key: Any, value: Any, timestamp: int, headers: Headers
    ) -> None:
        identity = key if type(key) is str else encode_key(key)
        held = self._by_window[start].get(identity)
        if held is None:
            row_key, shown, stored = self._locate(key, start)
            row: list[Any] = [*stored] if stored else [None, timestamp]
            held = self._by_window[start][identity] = _Held(row, row_key, shown, row[0])
            self._store.put(row_key, row)
        else:
            row = held.row
            if self._store.is_recording:
                self._store.get(held.row_key)
            if row[0] is None:
                # While the row was deleted, a search for windows to close may have passed its place.
                self._locate(key, start)
                row[1] = timestamp
                self._store.put(held.row_key, row)
        held.turn = self._turn = self._turn + 1
        held.headers = headers
        if (record := self._context.record) is None:
            held.topic = None
        else:
            # Each message has its own copy of the name, and rows share one.
            if record.topic() != self._topic:
                self._topic = record.topic()
            held.topic, held.offset = self._topic, record.offset()
        if timestamp > row[1]:
            row[1] = timestamp
        if self._enter is not None:
            self._enter(held.row_key, held.committed is not None)
        row[0] = acc = step(row[0], key, value, timestamp, headers)
        if acc is None:
            self._store.put(held.row_key, None)

    def flush(self) -> None:
        """Updates leave in the order of their last change."""
        windows, self._by_window = self._by_window, defaultdict(dict)
        if self._forward is not None:
            changed = [held for window in windows.values() for held in window.values()]
            changed.sort(key=attrgetter("turn"))
            started = time.perf_counter()
            self._context.guarded(self._send, self._forward, changed)
            self.cost.note(len(changed), started)

    def _send(self, forward: ForwardUpdate, changed: list[_Held]) -> None:
        context = self._context
        for held in changed:
            new, timestamp = held.row
            if new is not None or held.committed is not None:
                context.record = Origin(held.topic, context.partition, held.offset) if held.topic else None
                forward(held.key, new, timestamp, held.headers, held.committed)
