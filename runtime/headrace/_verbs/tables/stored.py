"""What the steps share that keep a table's rows as they are written."""

from collections.abc import Callable
from typing import Any

from headrace._compile.graph.nodes import Stateful
from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import encode_key
from headrace._verbs.kit.base import StatefulProcessor
from headrace._verbs.kit.context import Context, ForwardUpdate
from headrace._verbs.kit.expiry import ExpiringRows
from headrace._verbs.kit.updates import Updates


class StoredTable(StatefulProcessor):
    def __init__(self, node: Stateful, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context)
        self.updates = Updates(node, context, forward)
        self._send = self.updates.send

    def inputs(self) -> list[Callable[..., None]]:
        return [self.write]

    def write(
        self, key: Any, value: Any, timestamp: int, headers: Headers, quiet_if_absent: bool = False
    ) -> None:
        if key is None:
            return self.context.ignore(self.step)
        row_key = encode_key(key)
        old, _ = self.store.get(row_key) or (None, 0)
        if quiet_if_absent and value is None and old is None:
            return None
        value = self.context.copy(value)
        self.put(row_key, None if value is None else [value, timestamp])
        return self._send(row_key, key, value, timestamp, headers, old)


class ExpiringTable(StoredTable, ExpiringRows):
    def expire(self, row_key: bytes, key: Any, timestamp: int) -> None:
        old, _ = self.store.get(row_key)
        self.put(row_key, None)
        self._send(row_key, key, None, timestamp, None, old)
