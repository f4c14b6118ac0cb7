"""Aggregates tumbling and hopping windows before a repartition, so that a key crosses once for each pane.

The reader's time is the least of its senders' watermarks. So a record is in time there if all its windows are
open at its own sender's watermark, and only such records are combined. The others cross as they are.

Whether those are late depends on which windows the reader has closed by their turn. It closes one once it has
taken each sender's last record from before that sender's watermark closed it. So all that is held is sent
before the first record after that, and each group has the stamp of its last record.
"""

from collections.abc import Callable
from typing import Any

import msgspec

from headrace._compile.graph.nodes import Repartition
from headrace._compile.plan.ordering import ordering_of
from headrace._serdes.identity.equality import key_bytes
from headrace._serdes.records import Headers, Origin
from headrace._serdes.stored.envelope import seal_pane
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME
from headrace._verbs.aggregation.combiner import GROUP_BYTES, Combiner, group_identity
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.kit.context import Context
from headrace._verbs.repartition import repartition_sink
from headrace._verbs.windows.bounds import window_bounds
from headrace._verbs.windows.panes import pane_around

# Roughly what a distinct value takes in memory beside its text, which is more than it takes in a record.
_VALUE_BYTES = 150
_MOST_UNSENT_BYTES = 1000 * _VALUE_BYTES


class _Group(msgspec.Struct, gc=False):
    key: Any
    origin: Origin | None
    watermark: int
    """That before its first record."""
    timestamp: int
    stamp: int = NO_TIME
    acc: Any = None
    records: int = 0
    seen: set[tuple[bytes, Any]] | None = None
    unsent: dict[bytes, list[Any]] | None = None
    """By field, the distinct values that are still to cross."""
    unsent_bytes: int = 0


class _DistinctValues:
    """Gathers them for the reader, which alone knows if they are new."""

    group: _Group
    held_bytes = 0

    def is_new(self, field: bytes, value: Any, timestamp: int) -> bool:
        if type(value) is not int:
            value = key_bytes(value)
        group = self.group
        if group.seen is None:
            group.seen = set()
        if (field, value) not in group.seen:
            group.seen.add((field, value))
            if group.unsent is None:
                group.unsent = {}
            group.unsent.setdefault(field, []).append(value)
            size = _VALUE_BYTES if type(value) is int else _VALUE_BYTES + len(value)
            group.unsent_bytes += size
            self.held_bytes += size
        return False


class PaneCombiner(Combiner):
    def __init__(self, aggregate: Aggregate, node: Repartition, context: Context) -> None:
        assert aggregate.window is not None
        self._distinct = _DistinctValues()
        super().__init__(aggregate, node, context, self._distinct)
        self._window, self._bounds = aggregate.window, window_bounds(aggregate.window)
        self._store, self._topic = aggregate.store, context.plan.repartition_topic(node)
        self._send_group = repartition_sink(node, context, self._seal)
        ordering = ordering_of(context.plan)
        self._has_stamps = ordering.runs_in_order(ordering.writers[node.id])
        self._shows_headers = not aggregate.final_only
        self._most_unsent = min(_MOST_UNSENT_BYTES, context.plan.settings.max_record_bytes // 4)
        self._read_watermark: Callable[[], tuple[int, bool]] = lambda: (NO_TIME, False)
        self._watermarks_from = self._watermarks_to = 0
        """Those at which the same windows are open as at the first held record."""
        self._panes: dict[int, dict[object, _Group]] = {}
        self._pane_from = self._pane_to = 0
        self._pane: dict[object, _Group] | None = None
        """That of the last record, or None if it may be late."""
        self._groups: list[_Group] = []
        self._records = 0

    def inputs(self) -> list[Callable[..., None]]:
        return [self._take]

    def start(self) -> None:
        self._read_watermark = self._context.watermarks.get(self._topic, self._read_watermark)

    @property
    def held_bytes(self) -> int:
        values = min(len(self._groups) * self._values_kept, self._records)
        return values * GROUP_BYTES + self._distinct.held_bytes

    def flush(self) -> None:
        context, groups, self._groups = self._context, self._groups, []
        current = context.record
        for group in groups:
            if group.records:
                context.record = group.origin
                context.guarded(self._send_group, group.key, group, group.timestamp, None)
        context.record = current
        self._judge(self._records, len(groups))
        self._panes, self._pane = {}, None
        self._pane_from = self._pane_to = self._records = self._distinct.held_bytes = 0

    def _take(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if self._to_pass:
            self._to_pass -= 1
            return self._send_record(key, value, timestamp, headers)
        watermark = self._read_watermark()[0]
        if not self._watermarks_from <= watermark < self._watermarks_to:
            self._follow(watermark)
            return self._take(key, value, timestamp, headers)
        if headers and self._shows_headers:
            # An update has the headers of its last record, so nothing may be overtaken.
            self.flush()
            return self._send_record(key, value, timestamp, headers)
        if not self._pane_from <= timestamp < self._pane_to:
            self._turn_to(timestamp)
        pane, identity = self._pane, key if type(key) is int or type(key) is str else group_identity(key)
        if pane is None or identity is None:
            return self._send_record(key, value, timestamp, headers)
        if (group := pane.get(identity)) is None:
            group = pane[identity] = _Group(key, self._origin(), watermark, timestamp)
            self._groups.append(group)
        elif timestamp > group.timestamp:
            group.timestamp = timestamp
        group.stamp = self._context.stamp
        group.records += 1
        self._records += 1
        if self._only_counts:
            group.acc = group.records
            return None
        self._distinct.group = group
        group.acc = self._add(group.acc, key, value, timestamp, headers)
        if group.unsent_bytes > self._most_unsent:
            self._send_group(key, group, group.timestamp, None)
            group.acc, group.records, group.unsent, group.unsent_bytes = None, 0, None, 0
        return None

    def _follow(self, watermark: int) -> None:
        self.flush()
        self._watermarks_from, self._watermarks_to = watermark, END_OF_TIME + 1
        if (grace := self._window.grace) is not None:
            first_open = self._bounds.first_start(watermark - grace)
            self._watermarks_to = max(self._bounds.end_of(first_open) + grace, watermark + 1)

    def _turn_to(self, timestamp: int) -> None:
        self._pane_from, self._pane_to = pane_around(timestamp, self._window, self._bounds)
        first_end, grace = self._bounds.end_of(self._bounds.first_start(timestamp)), self._window.grace
        is_in_time = grace is None or first_end + grace > self._watermarks_from
        self._pane = self._panes.setdefault(self._pane_from, {}) if is_in_time else None

    def _seal(self, key: Any, group: _Group, timestamp: int) -> bytes:
        stamp = group.stamp if self._has_stamps and group.stamp >= 0 else timestamp
        watermark = None if self._window.grace is None else group.watermark
        pane = [self._store, group.acc, group.records, group.unsent]
        return seal_pane(self._context.partition, stamp, watermark, key, pane, timestamp)
