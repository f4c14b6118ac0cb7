"""Tumbling and hopping windows that also take in panes: the records of one key and span, already folded."""

from typing import Any

from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import encode_key
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.kit.context import Context, ForwardUpdate
from headrace._verbs.windows.hopping import HoppingWindows


class MergingWindows(HoppingWindows):
    def __init__(self, node: Aggregate, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context, forward)
        self._names = {encode_key(name): name for name, _ in node.fold.fields}
        self.merge = self._take_pane

    def _take_pane(self, key: Any, pane: list[Any], timestamp: int, headers: Headers) -> None:
        _, acc, records, distinct = pane
        if not (starts := self._bounds.starts(timestamp, self.close_time)):
            # Its sender was idle, or is new, and so did not hold time back.
            self.context.counts["late", self.step] += records
        step, content = (self._merge_distinct, pane) if distinct else (self._merge, acc)
        for start in starts:
            if self._held is None:
                self._fold_in(step, start, key, content, timestamp, headers)
            else:
                self._held.fold_in(step, start, key, content, timestamp, headers)

    def _merge(self, acc: Any, key: Any, other: Any, timestamp: int, headers: Headers) -> Any:
        # Each window gets an accumulator of its own, with the fields of this topology and not the sender's.
        return self.fold.merge({} if acc is None and self._names else acc, key, other, timestamp, headers)

    def _merge_distinct(self, acc: Any, key: Any, pane: list[Any], timestamp: int, headers: Headers) -> Any:
        merged, is_new = self._merge(acc, key, pane[1], timestamp, headers), self.members.is_new
        for field, values in pane[3].items():
            merged[self._names[field]] += sum([is_new(field, value, timestamp) for value in values])
        return merged
