"""An aggregation's short cut for rows whose updates wait for the commit, and cannot be taken back.

A row is read and put once in each commit. Later records change the stored list in place. With many keys
the cost is in CPU cache misses, so a record touches few of the objects that earlier ones left.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import count
from operator import attrgetter
from typing import Any

import msgspec

from headrace._meters.hot_keys import Sample
from headrace._serdes.records import Headers, Origin
from headrace._serdes.stored.keys import encode_key
from headrace._state.store import Store
from headrace._verbs.aggregation.folds import Step
from headrace._verbs.kit.codegen import RECORD, Body, FunctionWriter
from headrace._verbs.kit.context import Context, Forward, ForwardUpdate
from headrace._verbs.kit.updates import UpdateCost

Locate = Callable[[Any, Any], tuple[bytes, Any, Any]]
"""Takes a key and a window's start or None. Gives the row's key, the key downstream, and the stored row."""


class _Held(msgspec.Struct, gc=False):
    row: list[Any]
    row_key: bytes
    key: Any
    committed: Any
    """The accumulator at the last commit. The fields below are about the last change."""
    turn: int = 0
    headers: Headers = None
    offset: int | None = None
    topic: str | None = None
    """Only where the task has several."""


class HeldRows:
    def __init__(
        self,
        context: Context,
        store: Store,
        locate: Locate,
        forward: ForwardUpdate | None,
        enter: Callable[[bytes, bool], None] | None = None,
    ) -> None:
        """`enter` hears before each step which row it is for, and whether that was there at the commit."""
        self._enter = enter
        self.cost = UpdateCost(context.plan.stores[store.name], context)
        self._context = context
        self._store = store
        self._locate = locate
        self._forward = forward and context.isolated(forward)
        self._by_window: dict[int | None, dict[str | int | bytes, _Held]] = defaultdict(dict)
        self._turns = count()
        topics = [*context.sub_topology.inputs]
        self._only_topic = topics[0] if len(topics) == 1 else None
        self.at_hand = self._by_window[None]
        """The rows in which the short cut looks. If they are a window's, its bounds follow."""
        self.start = self.end = 0
        self.fold_in: Callable[[Step, int | None, Any, Any, int, Headers], None] = self._compile_fold_in()
        """Takes a step, a window's start or None, and a record."""

    @property
    def waiting(self) -> int:
        return 0 if self._forward is None else sum(map(len, self._by_window.values()))

    def take_to_hand(self, start: int, end: int) -> None:
        """Records of these times go into that window alone, and are not late."""
        self.at_hand, self.start, self.end = self._by_window[start], start, end

    def short_cut(self, condition: str, add: Body, sample: Sample | None, otherwise: Forward) -> Forward:
        """Takes a record whose row is at hand. Its key is then known to be spelled as the store does."""
        countdown = [1]

        def write(writer: FunctionWriter) -> None:
            rows, kind = writer.bind(self), f"{writer.bind(type)}(key)"
            conditions = (
                condition.format(rows=rows),
                f"({kind} is {writer.bind(str)} or {kind} is {writer.bind(int)})",
                f"(_hr_held := {rows}.at_hand.get(key)) is not None",
                "(_hr_acc := (_hr_row := _hr_held.row)[0]) is not None",
                f"not {writer.bind(self._store)}.is_recording",
            )
            with writer.block(f"if {' and '.join(conditions)}:"):
                if sample is not None:
                    left = f"{writer.bind(countdown)}[0]"
                    writer.line(f"{left} = {left} - 1 or {writer.bind(sample)}(key)")
                self._write_change(writer, add)
            writer.line(f"else: {writer.bind(otherwise)}({', '.join(RECORD)})")

        return FunctionWriter(self._context).finish_inlinable(write)

    def _compile_fold_in(self) -> Callable[..., None]:
        writer = FunctionWriter(self._context, ("step", "start", *RECORD))
        writer.line(f"_hr_held = {writer.bind(self._hold)}(start, key, timestamp)")
        writer.line("_hr_acc = (_hr_row := _hr_held.row)[0]")
        self._write_change(writer, lambda _: writer.line(f"_hr_acc = step(_hr_acc, {', '.join(RECORD)})"))
        return writer.finish()

    def _hold(self, start: int | None, key: Any, timestamp: int) -> _Held:
        identity = key if type(key) is str or type(key) is int else encode_key(key)
        rows, store = self._by_window[start], self._store
        if (held := rows.get(identity)) is None:
            row_key, shown, stored = self._locate(key, start)
            row: list[Any] = [*stored] if stored else [None, timestamp]
            held = rows[identity] = _Held(row, row_key, shown, row[0])
            store.put(row_key, row)
            return held
        if store.is_recording:
            store.get(held.row_key)
        if held.row[0] is None:
            # While the row was deleted, a search for windows to close may have passed its place.
            self._locate(key, start)
            held.row[1] = timestamp
            store.put(held.row_key, held.row)
        return held

    def _write_change(self, writer: FunctionWriter, step: Body) -> None:
        """`step` changes `_hr_acc`, the accumulator in `_hr_row` of `_hr_held`."""
        if self._forward is not None:
            writer.line(f"_hr_held.turn = {writer.bind(next)}({writer.bind(self._turns)})")
            writer.line("_hr_held.headers = headers")
            writer.line(
                f"if (_hr_from := {writer.bind(self._context)}.record) is None: _hr_held.offset = None"
            )
            with writer.block("else:"):
                writer.line("_hr_held.offset = _hr_from.offset()")
                if self._only_topic is None:
                    # Each message has its own copy of the name, and rows share one.
                    writer.line(f"_hr_held.topic = {writer.bind(sys.intern)}(_hr_from.topic())")
        writer.line("if timestamp > _hr_row[1]: _hr_row[1] = timestamp")
        if self._enter is not None:
            writer.line(f"{writer.bind(self._enter)}(_hr_held.row_key, _hr_held.committed is not None)")
        step(writer)
        writer.line("_hr_row[0] = _hr_acc")
        writer.line(f"if _hr_acc is None: {writer.bind(self._store)}.put(_hr_held.row_key, None)")

    def flush(self) -> None:
        """Updates leave in the order of their last change."""
        windows, self._by_window = self._by_window, defaultdict(dict)
        self.at_hand, self.end = self._by_window[None], 0
        if self._forward is not None:
            changed = [held for window in windows.values() for held in window.values()]
            changed.sort(key=attrgetter("turn"))
            started = time.perf_counter()
            self._context.guarded(self._send, self._forward, changed)
            self.cost.note(len(changed), started)

    def _send(self, forward: ForwardUpdate, changed: list[_Held]) -> None:
        context, partition, topic = self._context, self._context.partition, self._only_topic or ""
        for held in changed:
            new, timestamp = held.row
            if new is not None or held.committed is not None:
                context.record = (
                    None if held.offset is None else Origin(held.topic or topic, partition, held.offset)
                )
                forward(held.key, new, timestamp, held.headers, held.committed)
