"""Aggregates before a repartition, so that a key crosses the topic once in each commit."""

from collections.abc import Callable
from typing import Any

from headrace._compile.graph.nodes import Repartition
from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import encode_key
from headrace._serdes.values.copying import deep_copy
from headrace._verbs.aggregation.folds import compile_fold
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.kit.base import TaskProcessor
from headrace._verbs.kit.context import Context
from headrace._verbs.repartition import combiner_for, repartition_sink

_GROUP_BYTES = 700


class Combiner(TaskProcessor):
    def __init__(self, aggregate: Aggregate, node: Repartition, context: Context) -> None:
        self.step = node.step
        self._context = context
        self._send_record = repartition_sink(node, context)
        self._send_group = repartition_sink(node, context, combined_for=aggregate.store)
        self._add = compile_fold(aggregate, context).add
        self._only_counts = aggregate.fold.kind == "count"
        self._copies = any(function.may_mutate for function in aggregate.functions())
        # Each is [accumulator, timestamp, headers, key, its first input record], in the order of last change.
        self._groups: dict[str | bytes, list[Any]] = {}

    def inputs(self) -> list[Callable[..., None]]:
        return [self._count if self._only_counts else self._fold]

    @property
    def held_bytes(self) -> int:
        return len(self._groups) * _GROUP_BYTES

    def flush(self) -> None:
        context, groups, self._groups = self._context, self._groups, {}
        current = context.record
        for acc, timestamp, headers, key, context.record in groups.values():
            if acc:
                context.guarded(self._send_group, key, acc, timestamp, headers)
        context.record = current

    def _count(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if type(key) is not str or value is None or (group := self._groups.pop(key, None)) is None:
            return self._fold(key, value, timestamp, headers)
        self._groups[key] = group
        group[0] += 1
        if timestamp > group[1]:
            group[1] = timestamp
        group[2] = headers
        return None

    def _fold(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if value is None or (identity := _identity(key)) is None:
            return self._send_record(key, value, timestamp, headers)
        group = self._groups.pop(identity, None) or [None, timestamp, None, key, self._context.record]
        self._groups[identity] = group
        acc = self._add(group[0], key, deep_copy(value) if self._copies else value, timestamp, headers)
        group[:3] = acc, max(timestamp, group[1]), headers
        return None


def _identity(key: Any) -> str | bytes | None:
    """None for a key that only the plain path can drop or refuse."""
    if key is None or type(key) is str:
        return key
    try:
        return encode_key(key)
    except (TypeError, ValueError, RecursionError):
        return None


combiner_for.register(Aggregate, Combiner)
