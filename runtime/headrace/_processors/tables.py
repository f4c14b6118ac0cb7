"""Tables that hold their rows as they are given."""

from collections.abc import Callable
from typing import Any

from headrace._data.keys import AFTER_ALL_KEYS, decode_key, encode_key
from headrace._data.records import Headers
from headrace._processors.base import StatefulProcessor
from headrace._processors.context import Context, ForwardUpdate
from headrace._processors.updates import Updates
from headrace._topology.nodes import Stateful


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


class CompleteTable(StoredTable):
    """Sends every row at each commit that changed one."""

    def __init__(self, node: Stateful, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context, forward)
        self._forward = context.isolated(forward)
        self._send = self._note
        self._before: dict[bytes, tuple[Any, int]] = {}

    def _note(self, row: bytes, _key: Any, _new: Any, timestamp: int, _headers: Headers, old: Any) -> None:
        self._before.setdefault(row, (old, timestamp))

    def flush(self) -> None:
        before, self._before = self._before, {}
        current = {row_key: (self.store.get(row_key) or [None])[0] for row_key in before}
        if all(current[row_key] == old for row_key, (old, _) in before.items()):
            return
        send = self.context.guarded_result
        for row_key, (old, timestamp) in before.items():
            if old is not None and current[row_key] is None:
                send(self._forward, decode_key(row_key), None, timestamp, None, old)
        for row_key, (value, timestamp) in self.store.scan(b"", AFTER_ALL_KEYS):
            old = before[row_key][0] if row_key in before else value
            send(self._forward, decode_key(row_key), value, timestamp, None, old)
