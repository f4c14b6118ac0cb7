"""An aggregation's short cut for rows whose updates wait for the commit, and cannot be taken back.

A row is read and put once in each commit. Later records change the stored list in place.
"""

from collections.abc import Callable, Hashable
from typing import Any

from headrace._data.records import Headers
from headrace._processors.context import Context, ForwardUpdate
from headrace._processors.folds import Step
from headrace._state.store import Store

Locate = Callable[[Any, Any], tuple[bytes, Any, Any]]
"""Takes a key and a window's start or None. Gives the row's key, the key downstream, and the stored row."""


class HeldRows:
    def __init__(self, context: Context, store: Store, locate: Locate, forward: ForwardUpdate | None) -> None:
        self._context = context
        self._store = store
        self._locate = locate
        self._forward = forward and context.isolated(forward)
        # Each is [row, headers, record, row key, key downstream, accumulator at the last commit].
        self._held: dict[Hashable, list[Any]] = {}

    def fold_in(
        self,
        step: Step,
        identity: Hashable,
        start: int | None,
        key: Any,
        value: Any,
        timestamp: int,
        headers: Headers,
    ) -> None:
        # Taken out and put back, so that updates leave in the order of their last change.
        held = self._held.pop(identity, None)
        if held is None:
            row_key, shown, stored = self._locate(key, start)
            row: list[Any] = [*stored] if stored else [None, timestamp]
            held = [row, headers, self._context.record, row_key, shown, row[0]]
            self._store.put(row_key, row)
        else:
            row = held[0]
            held[1] = headers
            held[2] = self._context.record
            if row[0] is None:
                row[1] = timestamp
                self._store.put(held[3], row)
        self._held[identity] = held
        if timestamp > row[1]:
            row[1] = timestamp
        row[0] = acc = step(row[0], key, value, timestamp, headers)
        if acc is None:
            self._store.put(held[3], None)

    def flush(self) -> None:
        context, forward, held, self._held = self._context, self._forward, self._held, {}
        if forward is not None:
            context.guarded(self._send, forward, held)

    def _send(self, forward: ForwardUpdate, held: dict[Hashable, list[Any]]) -> None:
        context = self._context
        for (new, timestamp), headers, context.record, _, key, old in held.values():
            if new is not None or old is not None:
                forward(key, new, timestamp, headers, old)
