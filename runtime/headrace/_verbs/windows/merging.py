"""Tumbling and hopping windows that take in panes: the records of one key and span, already folded."""

from collections.abc import Callable, Iterator
from typing import Any

from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import encode_key
from headrace._verbs.aggregation.folds import Step
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.kit.context import Context, ForwardUpdate
from headrace._verbs.windows.held_panes import HeldPanes
from headrace._verbs.windows.hopping import HoppingWindows


class MergingWindows(HoppingWindows):
    """A pane comes from a combiner above a repartition, or is one that hopping windows share."""

    def __init__(self, node: Aggregate, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context, forward)
        assert node.window is not None
        self._names = {encode_key(name): name for name, _ in node.fold.fields}
        self._merge: Step = _merge_counts if node.fold.kind == "count" else self._merging(node)
        self.merge = self._take_pane
        self._panes: HeldPanes | None = None
        if self._held is not None and node.shares_panes and context.plan.settings.optimize:
            self.updates = self._panes = HeldPanes(node, self._bounds, context, self._held, self._merge)
            self.store.before_recording = self._panes.put_into_windows

    def inputs(self) -> list[Callable[..., None]]:
        return super().inputs() if self._panes is None else [self._take_record]

    def advance(self, now: int) -> None:
        if self._panes and self._bounds.first_start(self._close_time(now)) > self._first_open_start:
            self._panes.put_into_windows()
        super().advance(now)

    @property
    def held_bytes(self) -> int:
        return super().held_bytes + (self._panes.held_bytes if self._panes else 0)

    @property
    def waits_for_event_time(self) -> bool:
        return super().waits_for_event_time or (self.final_only and bool(self._panes))

    def accumulators(self) -> Iterator[tuple[Any, Any]]:
        if self._panes:
            self._panes.put_into_windows()
        return super().accumulators()

    def _take_record(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        assert self._panes is not None
        if not self._panes.fold_in(self.fold.add, self.close_time, key, value, timestamp, headers):
            self.process(key, value, timestamp, headers)

    def _take_pane(self, key: Any, pane: list[Any], timestamp: int, headers: Headers) -> None:
        _, acc, records, distinct = pane
        step, content = (self._merge_distinct, pane) if distinct else (self._merge, acc)
        panes = self._panes
        if panes is not None and panes.fold_in(step, self.close_time, key, content, timestamp, headers):
            return
        if not (starts := self._bounds.starts(timestamp, self.close_time)):
            # Its sender was idle, or is new, and so did not hold time back.
            self.context.counts["late", self.step] += records
        fold_in = self._fold_in if self._held is None else self._held.fold_in
        for start in starts:
            fold_in(step, start, key, content, timestamp, headers)

    def _merging(self, node: Aggregate) -> Step:
        """Each window gets an accumulator of its own, with this topology's fields and not the sender's."""
        merge = self.fold.merge
        empty: dict[str, Any] | None = {} if node.fold.fields else None
        if self.advance_by < self.size and self.context.isolates:
            copy = self.context.copy
            return lambda acc, key, other, *rest: merge(acc or empty, key, copy(other), *rest)
        return lambda acc, key, other, timestamp, headers: merge(acc or empty, key, other, timestamp, headers)

    def _merge_distinct(self, acc: Any, key: Any, pane: list[Any], timestamp: int, headers: Headers) -> Any:
        merged, is_new = self._merge(acc, key, pane[1], timestamp, headers), self.members.is_new
        for field, values in pane[3].items():
            # An edit may have removed the field while the pane was on its way.
            if field in self._names:
                merged[self._names[field]] += sum([is_new(field, value, timestamp) for value in values])
        return merged


def _merge_counts(acc: int | None, _key: Any, other: int, _timestamp: int, _headers: Headers) -> int:
    return other if acc is None else acc + other
