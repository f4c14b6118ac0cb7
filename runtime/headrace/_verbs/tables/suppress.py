"""suppress. A key's first update starts a wait, and when that ends its latest update is sent.

A key that waits has a row. One timeline says when each wait began. Another has the waits that took an update
from before their start, so that the time of the steps below can be held back for those too.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from headrace._api.upgrades import Shape
from headrace._compile.graph.draft import Tip
from headrace._compile.graph.nodes import Stateful, TableTransform
from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, NUMBER_SIZE, decode_key, encode_key
from headrace._serdes.values.event_time import END_OF_TIME
from headrace._state.row_format import Values
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.kit.base import StatefulProcessor
from headrace._verbs.kit.context import Context, ForwardUpdate
from headrace._verbs.kit.lookups import AnyLookup, lookup_through
from headrace._verbs.kit.respelling import stored_spelling
from headrace._verbs.kit.rows import Rows, rows_of
from headrace._verbs.kit.scope import Scope
from headrace._verbs.kit.upgrades import UpgradeOptions, upgrade_arguments, values_of
from headrace._verbs.kit.verb import StoreOptions, Verb, build
from headrace.model.base import Duration
from headrace.model.durations import parse_duration

_HELD, _STARTS, _EARLIER = b"K", b"T", b"E"


class SuppressOptions(UpgradeOptions, StoreOptions):
    interval: Duration
    """How long, in event time, a key's updates are held from the first of them. Then the latest is sent."""


@dataclass(frozen=True, kw_only=True)
class Suppress(Stateful):
    interval: int

    stored_as = "suppress"
    holds_updates = carries_records = reads_old_values = True
    counted_events = ()

    @property
    def follows_time(self) -> bool:
        return True


class _Held(NamedTuple):
    value: Any
    timestamp: int
    headers: Headers
    old: Any
    """The value that the steps below last heard of."""
    start: int | None
    """None if a step below failed on the update and it was skipped, so that only `old` still counts."""
    earliest: int


def _suppress(scope: Scope, options: SuppressOptions) -> Any:
    table: Any = scope.records()
    if table._kind != "table":
        raise ValueError("it holds back a table's updates, and reads a stream: put toTable before it")
    return table.suppress(options.interval, store=options.store, **upgrade_arguments(scope, options))


def add_suppression(tip: Tip, interval: object, store: str, shape: Shape | None) -> Tip:
    if (duration := parse_duration(interval)) == 0:
        raise ValueError("interval must be more than 0")
    table = tip.node
    while isinstance(table, TableTransform):
        table = tip.draft.nodes[table.parents[0]]
    if isinstance(table, Aggregate) and table.window and table.window.result_time == "end":
        raise ValueError(
            "its window has `resultTime: end`, so all updates have one timestamp and no interval would pass "
            "between them. Leave that out, or use `outputMode: append` for only the final result"
        )
    # Straight after a store, it holds that store's own values.
    inherited = tip.node.shape if isinstance(tip.node, Stateful) else None
    return tip.then(Suppress(store=store, interval=duration, shape=shape or inherited))


class Suppressor(StatefulProcessor):
    def __init__(self, node: Suppress, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context)
        self._forward = context.isolated(forward)
        self._interval = node.interval
        self._starts, self._earlier = self.timeline(_STARTS), self.timeline(_EARLIER)

    def inputs(self) -> list[Callable[..., None]]:
        return [self._hold]

    def work(self) -> bool:
        if (due := self._starts.take_first(self._due_before)) is None:
            return False
        start, key_bytes, _ = due
        held = _Held(*self.store.get(_HELD + key_bytes))
        if held.earliest < start:
            self._earlier.put(held.earliest, key_bytes, None)
        self.store.put(_HELD + key_bytes, [*held._replace(value=None, start=None)])
        self.context.guarded_result(self._send, decode_key(key_bytes), held.value, key_bytes, held)
        return True

    @property
    def output_time(self) -> int:
        firsts = (timeline.first_before(END_OF_TIME) for timeline in (self._starts, self._earlier))
        return min((first[0] for first in firsts if first), default=END_OF_TIME)

    @property
    def waits_for_event_time(self) -> bool:
        return self._starts.first_before(END_OF_TIME) is not None

    def contents(self, store: str) -> Iterator[tuple[Any, Any]]:
        rows = ((row_key, _Held(*row)) for row_key, row in self.store.scan(_HELD, _HELD + AFTER_ALL_KEYS))
        return ((decode_key(row_key, 1), held.value) for row_key, held in rows if held.start is not None)

    @property
    def _due_before(self) -> int:
        return self.now - self._interval + 1

    def _hold(self, key: Any, value: Any, timestamp: int, headers: Headers, old: Any) -> None:
        context, key_bytes = self.context, encode_key(key)
        start: int | None = None
        if (row := self.store.get(_HELD + key_bytes)) is None:
            old = context.copy(old)
        else:
            *_, old, start, earliest = row
        if start is None:
            start = earliest = timestamp
            self._starts.put(start, key_bytes, True)
        elif timestamp < earliest:
            if earliest < start:
                self._earlier.put(earliest, key_bytes, None)
            self._earlier.put(earliest := timestamp, key_bytes, True)
        self.put(_HELD + key_bytes, [context.copy(value), timestamp, headers, old, start, earliest])
        # By a watermark, each wait would be longer by its delay.
        if timestamp > self.now:
            if context.journal is not None:
                context.journal.append((setattr, (self, "now", self.now)))
            self.now = timestamp
        if self._starts.first_before(self._due_before):
            context.unfinished = True

    def _send(self, key: Any, value: Any, key_bytes: bytes, held: _Held) -> None:
        self.store.put(_HELD + key_bytes, None)
        self._forward(key, value, held.timestamp, held.headers, held.old)


@lookup_through.register
def _as_last_sent(node: Suppress, context: Context, above: AnyLookup) -> AnyLookup:
    store = context.stores[node.store]
    spell = stored_spelling(store, context.plan)

    def lookup(key: Any, time: int = 0) -> tuple[Any, int]:
        row = None if key is None else store.get(_HELD + encode_key(spell(key)))
        return above(key, time) if row is None else (context.copy(_Held(*row).old), 0)

    return lookup


VERBS = [
    Verb(
        "suppress",
        SuppressOptions,
        _suppress,
        "Holds a table's updates back, and sends one for each key and interval.",
    )
]
build.register(Suppress, Suppressor)
values_of.register(Suppress, lambda node, store: {_HELD: Values(1, ((0,), (3,)))})
rows_of.register(
    Suppress, lambda node, store: Rows({_HELD: 1, _STARTS: 1 + NUMBER_SIZE, _EARLIER: 1 + NUMBER_SIZE})
)
