"""Aggregation with no window. A row is [accumulator, timestamp], under its group's key."""

from collections.abc import Callable
from typing import Any

from headrace._data.keys import encode_key
from headrace._data.records import Headers
from headrace._processors.base import StatefulProcessor
from headrace._processors.context import Context, ForwardUpdate
from headrace._processors.folds import compile_add
from headrace._processors.updates import Updates
from headrace._topology.nodes import Aggregate


class Aggregation(StatefulProcessor):
    def __init__(self, node: Aggregate, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context)
        self.updates = Updates(node, context, forward)
        self._send = self.updates.send
        self._add = compile_add(node, context)

    def inputs(self) -> list[Callable[..., None]]:
        return [self._process]

    def _process(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if key is None or value is None:
            return self.context.ignore(self.step)
        row_key = encode_key(key)
        old, latest = self.store.get(row_key) or (None, timestamp)
        new = self._add(old, key, value, timestamp, headers)
        if timestamp > latest:
            latest = timestamp
        self.put(row_key, None if new is None else [new, latest])
        return self._send(row_key, key, new, latest, headers, old)
