"""The verbs of a stream."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from headrace._spec.base import SerdeName, check_name
from headrace._topology import grouped
from headrace._topology.draft import Tip, check_serde, check_topic
from headrace._topology.expressions import Expression
from headrace._topology.functions import KEY_AND_VALUE, VALUE, WithContext, as_function, select_fields
from headrace._topology.nodes import Merge, Repartition, Sink, Transform, TransformKind

K = TypeVar("K")
V = TypeVar("V")
K2 = TypeVar("K2")
V2 = TypeVar("V2")


class Stream(Generic[K, V]):
    """Independent records. Calling two verbs on one stream branches it."""

    def __init__(self, tip: Tip) -> None:
        self._tip = tip

    def filter(self, predicate: Callable[[K, V], object] | WithContext[K, V, object]) -> Stream[K, V]:
        """Keep the records for which the predicate is true."""
        return self._transform("filter", predicate)

    def map_values(self, function: Callable[[V], V2] | WithContext[K, V, V2]) -> Stream[K, V2]:
        return self._transform("map_values", function)

    def flat_map_values(
        self, function: Callable[[V], Iterable[V2]] | WithContext[K, V, Iterable[V2]]
    ) -> Stream[K, V2]:
        """Make one record, with the same key, of each item that the function gives."""
        return self._transform("flat_map_values", function)

    def select(self, **fields: Callable[[V], Any]) -> Stream[K, dict[str, Any]]:
        """Build each value from the given fields."""
        with self._tip.draft.step("select"):
            return self._transform("map_values", select_fields(fields))

    def select_key(self, function: Callable[[K, V], K2] | WithContext[K, V, K2]) -> Stream[K2, V]:
        return self._transform("select_key", function)

    def map(
        self, function: Callable[[K, V], tuple[K2, V2]] | WithContext[K, V, tuple[K2, V2]]
    ) -> Stream[K2, V2]:
        return self._transform("map", function)

    def flat_map(
        self, function: Callable[[K, V], Iterable[tuple[K2, V2]]] | WithContext[K, V, Iterable[tuple[K2, V2]]]
    ) -> Stream[K2, V2]:
        """Make one record of each (key, value) pair that the function gives."""
        return self._transform("flat_map", function)

    def peek(self, action: Callable[[K, V], object] | WithContext[K, V, object]) -> Stream[K, V]:
        """Call the action for each record. After a failure it may be called for a record again."""
        return self._transform("peek", action)

    def foreach(self, action: Callable[[K, V], object] | WithContext[K, V, object]) -> None:
        """Like peek, at the end of a branch."""
        with self._tip.draft.step("foreach"):
            self.peek(action)

    def print(self) -> Stream[K, V]:
        """Write each record to the log."""
        with self._tip.draft.step("print"):
            return Stream(self._tip.then(Transform(kind="print")))

    def merge(self, *others: Stream[K, V]) -> Stream[K, V]:
        """Interleave this stream with others."""
        tips = [other._tip for other in others]
        with self._tip.draft.step("merge"):
            if any(tip.windowed != self._tip.windowed for tip in tips):
                raise ValueError("only some of its streams have windowed keys: give those plain keys first")
            rekeyed = any(tip.rekeyed for tip in (self._tip, *tips))
            return Stream(self._tip.then(Merge(), *tips, rekeyed=rekeyed))

    def repartition(self, *, partitions: int | None = None, name: str | None = None) -> Stream[K, V]:
        """Spread the records by key through an internal topic, named after `name` or the next store."""
        with self._tip.draft.step("repartition"):
            if partitions is not None and partitions < 1:
                raise ValueError("partitions must be at least 1")
            node = Repartition(name=name and check_name(name), partitions=partitions, keeps_null_keys=True)
            return Stream(self._tip.then(node, rekeyed=False))

    def group_by(
        self, function: Callable[[K, V], K2] | WithContext[K, V, K2]
    ) -> grouped.GroupedStream[K2, V]:
        """Group by a new key, through a repartition topic. Records whose new key is None are dropped."""
        with self._tip.draft.step("group_by"):
            if not (isinstance(function, Expression) and function.source == "key"):
                return grouped.GroupedStream(self.select_key(function)._tip)
            return self.group_by_key()

    def group_by_key(self) -> grouped.GroupedStream[Any, V]:
        """Group by the key, or by the inner key of a windowed one. Repartitions only a changed key."""
        with self._tip.draft.step("group_by_key"):
            tip = self._tip
            if tip.windowed:
                inner_key = Expression("key", frozenset({"key"}), may_mutate=False)
                tip = tip.then(Transform(kind="select_key", function=inner_key), windowed=False)
            return grouped.GroupedStream(tip)

    def to(self, topic: str, *, key: SerdeName | None = None, value: SerdeName | None = None) -> None:
        """Write the stream to a topic."""
        with self._tip.draft.step("to"):
            self._tip.then(
                Sink(topic=check_topic(topic), key_serde=check_serde(key), value_serde=check_serde(value))
            )

    def _transform(self, kind: TransformKind, function: object) -> Stream[Any, Any]:
        with self._tip.draft.step(kind):
            signatures = VALUE if kind.endswith("_values") else KEY_AND_VALUE
            node = Transform(kind=kind, function=as_function(function, signatures))
            if kind in ("select_key", "map", "flat_map"):
                return Stream(self._tip.then(node, rekeyed=True, windowed=False))
            return Stream(self._tip.then(node))
