"""What a task asks of a processor that has state."""

from collections.abc import Callable
from typing import Any

from headrace._processors.context import Context
from headrace._processors.failures import StepError
from headrace._processors.sinks import MAX_VALUE_BYTES, too_large
from headrace._processors.updates import Updates
from headrace._state.store import encode_row
from headrace._topology.nodes import Stateful


class StatefulProcessor:
    updates: Updates | None = None

    def __init__(self, node: Stateful, context: Context) -> None:
        self.context = context
        self.step = node.step
        self.store = context.stores[node.store]
        self.put = self.store.put if context.journal is None else self._put_checked

    def inputs(self) -> list[Callable[..., None]]:
        """What takes the records of each parent."""
        raise NotImplementedError

    def flush(self) -> None:
        """Send what was held back for the commit."""
        if self.updates is not None:
            self.updates.flush()

    def _put_checked(self, row_key: bytes, value: Any) -> None:
        # At the commit it would be too late to skip the record that brought a value we cannot store.
        try:
            row = encode_row(value)
        except Exception as error:
            raise StepError(self.step, "cannot store the value") from error
        if len(row) > MAX_VALUE_BYTES:
            raise too_large(self.step, row)
        self.store.put(row_key, value)
