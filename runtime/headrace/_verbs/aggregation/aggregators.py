"""Aggregation with no window, of a stream or of a regrouped table."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from headrace._meters.hot_keys import Sample
from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, encode_key
from headrace._verbs.aggregation.folds import Step, compile_fold, result_function, write_add
from headrace._verbs.aggregation.held_members import HeldMembers
from headrace._verbs.aggregation.members import MEMBERS, Distinct, Members
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.aggregation.sweeper import Sweeper
from headrace._verbs.kit.base import StatefulProcessor
from headrace._verbs.kit.context import Context, Forward, ForwardUpdate
from headrace._verbs.kit.expiry import ExpiringRows
from headrace._verbs.kit.held_rows import HeldRows, Locate
from headrace._verbs.kit.updates import Updates


class Aggregator(StatefulProcessor):
    """What all aggregations share. Stores and Updates hold accumulators; results are made on the way out."""

    merge: Forward | None = None
    """Takes in what a combiner made of several records, if this kind of aggregation can have one."""

    def __init__(self, node: Aggregate, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context)
        self.has_members = node.has_members
        self.sweeper = Sweeper(self.store, context, self.delete_member)
        self.fold = compile_fold(node, context, self.open_members(node))
        self._write_add = partial(write_add, node, self.fold, context)
        self._finish = result_function(node)
        self.forward = forward if self._finish is None else self._finishing(forward)
        self.updates = updates = Updates(node, context, self.forward)
        self.send = updates.send
        in_place = updates.may_change_in_place or (node.final_only and context.journal is None)
        self._may_hold_rows = in_place and node.ttl is None

    def open_members(self, node: Aggregate) -> Distinct:
        """Makes what keeps the groups' distinct and ranked values."""
        self.members = Members(self.store, self.put, node.retracts)
        return self.members

    def enter_group(self, group: bytes, may_be_on_disk: bool = True) -> None:
        """Say whose members the next fold changes."""
        self.members.group, self.members.may_be_on_disk = MEMBERS + group, may_be_on_disk

    def drop_group(self, group: bytes) -> None:
        """Delete a group's row, and its members: a page of them now, and the rest as later work."""
        self.store.put(group, None)
        self.drop_members(group)

    def drop_members(self, group: bytes) -> None:
        if self.has_members:
            self.sweeper.sweep(group, MEMBERS + group, MEMBERS + group + AFTER_ALL_KEYS)

    def delete_member(self, row_key: bytes) -> None:
        self.store.put(row_key, None)

    def work(self) -> bool:
        return self.sweeper.work() or super().work() or self.sweeper.is_busy

    def hold_rows(self, locate: Locate, sends: bool = True) -> HeldRows | None:
        """Take the short cut, if nothing can tell. `send` must not be used then."""
        if not self._may_hold_rows:
            return None
        enter = self.enter_group if self.has_members else None
        self.updates = HeldRows(self.context, self.store, locate, self.forward if sends else None, enter)
        return self.updates

    def inputs(self) -> list[Callable[..., None]]:
        return [self.process]

    def process(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        raise NotImplementedError

    def result(self, acc: Any) -> Any:
        return acc if acc is None or self._finish is None else self._finish(acc)

    def contents(self, store: str) -> Iterator[tuple[Any, Any]]:
        return ((key, self.result(acc)) for key, acc in self.accumulators())

    def accumulators(self) -> Iterator[tuple[Any, Any]]:
        return super().contents(self.store.name)

    def _finishing(self, forward: ForwardUpdate) -> ForwardUpdate:
        return lambda key, new, timestamp, headers, old: forward(
            key, self.result(new), timestamp, headers, self.result(old)
        )


class StreamAggregator(Aggregator, ExpiringRows):
    def __init__(self, node: Aggregate, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context, forward)
        self._held = self.hold_rows(self._locate)
        self.merge = self.expiring(self._merge)
        """Partial results may be on their way when a ttl is added."""

    def inputs(self) -> list[Callable[..., None]]:
        return [self.expiring(self.process)]

    def short_cut(self, entrance: Forward, sample: Sample | None) -> Forward:
        if self._held is None:
            return entrance
        return self._held.short_cut("value is not None", self._write_add, sample, entrance)

    def open_members(self, node: Aggregate) -> Distinct:
        # With a ttl a group goes, and its members are looked for in the store.
        if self.context.journal is not None or node.ttl is not None:
            return super().open_members(node)
        self.members = HeldMembers(self.store)
        return self.members

    @property
    def held_bytes(self) -> int:
        return self.members.held_bytes

    def expire(self, row_key: bytes, key: Any, timestamp: int) -> None:
        old, _ = self.store.get(row_key)
        self.drop_group(row_key)
        self.send(row_key, key, None, timestamp, None, old)

    def process(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if key is None or value is None:
            return self.context.ignore(self.step)
        if self._held is not None:
            return self._held.fold_in(self.fold.add, None, key, value, timestamp, headers)
        return self._fold_in(self.fold.add, key, value, timestamp, headers)

    def _merge(self, key: Any, acc: Any, timestamp: int, headers: Headers) -> None:
        self._fold_in(self.fold.merge, key, acc, timestamp, headers)

    def _locate(self, key: Any, _start: None) -> tuple[bytes, Any, Any]:
        row_key = encode_key(key)
        return row_key, key, self.store.get(row_key)

    def _fold_in(self, step: Step, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if self._held is not None:
            return self._held.fold_in(step, None, key, value, timestamp, headers)
        row_key = encode_key(key)
        old, latest = self.store.get(row_key) or (None, timestamp)
        if self.has_members:
            self.enter_group(row_key)
        new = step(old, key, value, timestamp, headers)
        if timestamp > latest:
            latest = timestamp
        self.put(row_key, None if new is None else [new, latest])
        return self.send(row_key, key, new, latest, headers, old)


class TableAggregator(Aggregator):
    def process(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        added, removed = value
        row_key = encode_key(key)
        old, latest = self.store.get(row_key) or (None, timestamp)
        if self.has_members:
            self.enter_group(row_key)
        new = old
        if removed is not None and new is not None:
            new = self.fold.subtract(new, key, removed, timestamp, headers)
        if added is not None:
            new = self.fold.add(new, key, added, timestamp, headers)
        latest = max(latest, timestamp)
        self.put(row_key, None if new is None else [new, latest])
        self.send(row_key, key, new, latest, headers, old)
