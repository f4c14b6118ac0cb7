"""How a stateful step hands a table's updates downstream."""

import time
from collections.abc import Callable, Hashable
from typing import Any, Protocol

from headrace._compile.graph.nodes import Node, Repartition, Stateful
from headrace._compile.graph.old_values import is_looked_up
from headrace._compile.plan.analysis import may_coalesce
from headrace._serdes.records import Headers, Origin, RawRecord
from headrace._verbs.kit.context import Context, ForwardUpdate

_Pending = tuple[Any, Any, int, Headers, Any, RawRecord | Origin | None]
_SLOW_S = 0.01


class UpdateCost:
    """How long the steps below take over one update. Until that is known, a user's function may be slow."""

    def __init__(self, node: Node, context: Context) -> None:
        below = context.plan.graph.descendants(node, through=lambda other: not isinstance(other, Repartition))
        self._varies = any(any(other.functions()) for other in below)
        self.seconds = _SLOW_S if self._varies else 0.0

    def note(self, updates: int, started: float) -> None:
        if updates and self._varies:
            self.seconds = (time.perf_counter() - started) / updates


class HeldUpdates(Protocol):
    """What keeps a step's updates back for the commit."""

    cost: UpdateCost

    @property
    def waiting(self) -> int: ...

    def flush(self) -> None: ...


class Updates:
    """Where no final result can tell, only a key's last update of each commit is sent."""

    def __init__(self, node: Stateful, context: Context, forward: ForwardUpdate) -> None:
        self._context = context
        self._forward = context.isolated(forward)
        self._pending: dict[Hashable, _Pending] = {}
        self.cost = UpdateCost(node, context)
        self._looked_up = is_looked_up(context.plan.graph, node)
        coalesces = context.cached and may_coalesce(context.plan, node)
        self.may_change_in_place = coalesces and context.journal is None and not self._looked_up
        self.send: Callable[[Any, Any, Any, int, Headers, Any], None]
        self.send = self._hold if coalesces else self._send_now

    @property
    def waiting(self) -> int:
        return len(self._pending)

    def _send_now(
        self, _row: Hashable, key: Any, new: Any, timestamp: int, headers: Headers, old: Any
    ) -> None:
        self._forward(key, new, timestamp, headers, old)

    def _hold(self, row: Hashable, key: Any, new: Any, timestamp: int, headers: Headers, old: Any) -> None:
        context = self._context
        if context.journal is not None:
            # Only sinks are below. At the commit it would be too late to skip what they cannot write.
            written, context.is_rehearsing = len(context.outbox), True
            try:
                self._forward(key, new, timestamp, headers, old)
            finally:
                context.is_rehearsing = False
            del context.outbox[written:]
        # Taken out and put back, so that updates leave in the order of their last change.
        earlier = self._pending.pop(row, None)
        if context.journal is not None:
            context.journal.append((self._put_back, (row, earlier)))
        self._pending[row] = (key, new, timestamp, headers, earlier[4] if earlier else old, context.record)

    def _put_back(self, row: Hashable, earlier: _Pending | None) -> None:
        if earlier is None:
            del self._pending[row]
        else:
            self._pending[row] = earlier

    def flush(self) -> None:
        context, pending, self._pending = self._context, self._pending, {}
        started = time.perf_counter()
        for key, new, timestamp, headers, old, context.record in pending.values():
            # A row that came and went within the commit was never seen downstream, except by a lookup.
            if new is not None or old is not None or self._looked_up:
                context.guarded(self._forward, key, new, timestamp, headers, old)
        self.cost.note(len(pending), started)
