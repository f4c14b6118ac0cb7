"""Aggregates before a repartition, so that a key crosses the topic once in each commit."""

from collections.abc import Callable
from functools import partial
from typing import Any

from headrace._compile.graph.nodes import Repartition
from headrace._serdes.records import Headers, Origin
from headrace._serdes.stored.envelope import seal_combined
from headrace._serdes.stored.keys import encode_key
from headrace._serdes.values.copying import deep_copy
from headrace._verbs.aggregation.folds import Step, compile_fold
from headrace._verbs.aggregation.members import Distinct
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.kit.base import TaskProcessor
from headrace._verbs.kit.context import Context
from headrace._verbs.repartition import repartition_sink

GROUP_BYTES = 700
_PLAIN_KEYS = frozenset({str, int})
# A group costs about as much as this many records that cross as they are.
_RECORDS_THAT_PAY = 1.5
_GROUPS_TO_JUDGE, _RECORDS_PASSED_FOR_EACH_TRIED = 1000, 10


class Combiner(TaskProcessor):
    """While keys hardly repeat it stands aside, and only now and then tries again."""

    def __init__(
        self, aggregate: Aggregate, node: Repartition, context: Context, members: Distinct | None = None
    ) -> None:
        self.step = node.step
        self._context = context
        self._send_record = repartition_sink(node, context)
        fold = compile_fold(aggregate, context, members, in_place=True)
        self._add = _sparing_the_value(aggregate, fold.add, context)
        self._only_counts = aggregate.fold.kind == "count"
        self._values_kept = aggregate.fold.top.limit if aggregate.fold.top else 1
        self._to_pass = 0
        """How many more records are to cross as they are."""
        self._tried_records = self._tried_groups = 0

    def _origin(self) -> Origin | None:
        """Where the record at hand is. Keeping the record itself would keep all its bytes."""
        record = self._context.record
        return None if record is None else Origin(record.topic(), self._context.partition, record.offset())

    def _judge(self, records: int, groups: int) -> None:
        """Call it with what has been sent, when nothing is held."""
        self._tried_records += records
        self._tried_groups += groups
        if self._tried_groups >= _GROUPS_TO_JUDGE:
            if self._tried_records < self._tried_groups * _RECORDS_THAT_PAY:
                self._to_pass = self._tried_records * _RECORDS_PASSED_FOR_EACH_TRIED
            self._tried_records = self._tried_groups = 0


class KeyCombiner(Combiner):
    """For an aggregation with no window."""

    def __init__(self, aggregate: Aggregate, node: Repartition, context: Context) -> None:
        super().__init__(aggregate, node, context)
        self._send_group = repartition_sink(node, context, partial(seal_combined, aggregate.store))
        # Each is [accumulator, timestamp, headers, key, its first input record], in the order of last change.
        self._groups: dict[object, list[Any]] = {}
        self._records = 0

    def inputs(self) -> list[Callable[..., None]]:
        return [self._take]

    @property
    def held_bytes(self) -> int:
        return min(len(self._groups) * self._values_kept, self._records) * GROUP_BYTES

    def flush(self) -> None:
        context, groups, self._groups = self._context, self._groups, {}
        current = context.record
        for acc, timestamp, headers, key, context.record in groups.values():
            if acc:
                context.guarded(self._send_group, key, acc, timestamp, headers)
        context.record = current
        self._judge(self._records, len(groups))
        self._records = 0

    def _take(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if self._to_pass:
            self._to_pass -= 1
            return self._send_record(key, value, timestamp, headers)
        identity = key if type(key) in _PLAIN_KEYS else group_identity(key)
        if value is None or identity is None:
            return self._send_record(key, value, timestamp, headers)
        self._records += 1
        if (group := self._groups.pop(identity, None)) is None:
            acc = self._add(None, key, value, timestamp, headers)
            group = [acc, timestamp, headers, key, self._origin()]
        else:
            acc = group[0]
            group[0] = acc + 1 if self._only_counts else self._add(acc, key, value, timestamp, headers)
            if timestamp > group[1]:
                group[1] = timestamp
            group[2] = headers
        self._groups[identity] = group
        return None


def group_identity(key: Any) -> object:
    """Tells spellings of a key apart. None for a key that only the plain path can drop or refuse."""
    if key is None or type(key) in _PLAIN_KEYS:
        return key
    if type(key) is tuple and _PLAIN_KEYS.issuperset(map(type, key)):
        return key
    try:
        return encode_key(key)
    except (TypeError, ValueError, RecursionError):
        return None


def _sparing_the_value(aggregate: Aggregate, add: Step, context: Context) -> Step:
    """Other branches above the topic may have the same value."""
    if context.plan.has_only_plain_data or not any(function.may_mutate for function in aggregate.functions()):
        return add
    return lambda acc, key, value, timestamp, headers: add(acc, key, deep_copy(value), timestamp, headers)
