"""Folds a record once into its pane, and not into each of the hopping windows that hold it.

Panes are in memory only. They go into their windows' rows before anything could tell: at the commit, before a
window closes, and before a listener looks at the store.
"""

from collections.abc import Sequence
from typing import Any

import msgspec

from headrace._serdes.records import Headers, Origin
from headrace._verbs.aggregation.combiner import GROUP_BYTES, group_identity
from headrace._verbs.aggregation.folds import Step
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.held_rows import HeldRows
from headrace._verbs.windows.bounds import Bounds
from headrace._verbs.windows.panes import pane_around

# This bounds the work, and the memory, of putting all panes into their windows.
_MOST_ROWS = 50_000
_ROW_BYTES = 200


class _Pane(msgspec.Struct, gc=False):
    key: Any
    starts: Sequence[int]
    """Those of its open windows."""
    timestamp: int
    acc: Any = None
    headers: Headers = None
    """Those of its last record, whose place follows."""
    topic: str | None = None
    offset: int = 0


class HeldPanes:
    def __init__(
        self, node: Aggregate, bounds: Bounds, context: Context, rows: HeldRows, merge: Step
    ) -> None:
        assert node.window is not None
        self.cost = rows.cost
        self._window, self._bounds, self._context = node.window, bounds, context
        self._store, self._sends = context.stores[node.store], not node.final_only
        self._rows, self._merge = rows, merge
        self._panes: dict[tuple[int, object], _Pane] = {}
        """By start and key, in the order of their last change, which is that of the updates."""
        self._rows_to_change = 0
        self._from = self._to = 0
        """The span of the last record's pane."""

    def __bool__(self) -> bool:
        return bool(self._panes)

    @property
    def waiting(self) -> int:
        return self._rows.waiting + (self._rows_to_change if self._sends else 0)

    @property
    def held_bytes(self) -> int:
        return len(self._panes) * GROUP_BYTES + self._rows_to_change * _ROW_BYTES

    def fold_in(
        self, step: Step, close_time: int, key: Any, value: Any, timestamp: int, headers: Headers
    ) -> bool:
        """False if it is late, a listener follows it, or only the plain path can drop or refuse its key."""
        if not self._from <= timestamp < self._to:
            self._from, self._to = pane_around(timestamp, self._window, self._bounds)
        place = (self._from, key if type(key) is str or type(key) is int else group_identity(key))
        if (pane := self._panes.pop(place, None)) is None:
            starts = self._bounds.starts(timestamp, close_time)
            if not starts or place[1] is None or self._store.is_recording:
                return False
            if self._rows_to_change >= _MOST_ROWS:
                self.put_into_windows()
            self._rows_to_change += len(starts)
            pane = _Pane(key, starts, timestamp)
        elif timestamp > pane.timestamp:
            pane.timestamp = timestamp
        self._panes[place] = pane
        pane.headers = headers
        if (record := self._context.record) is None:
            pane.topic = None
        else:
            pane.topic, pane.offset = record.topic(), record.offset()
        pane.acc = step(pane.acc, key, value, timestamp, headers)
        return True

    def put_into_windows(self) -> None:
        if self._panes:
            context, current = self._context, self._context.record
            context.guarded(self._put_all)
            context.record = current

    def flush(self) -> None:
        self.put_into_windows()
        self._rows.flush()

    def _put_all(self) -> None:
        context, fold_in, merge = self._context, self._rows.fold_in, self._merge
        panes, self._panes, self._rows_to_change = self._panes, {}, 0
        for pane in panes.values():
            context.record = Origin(pane.topic, context.partition, pane.offset) if pane.topic else None
            for start in pane.starts:
                fold_in(merge, start, pane.key, pane.acc, pane.timestamp, pane.headers)
