"""The verbs of a stream."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, Literal, TypeVar, Unpack, overload

from headrace._api.dsl import grouped, table
from headrace._api.processors import Processor, StoreSpec
from headrace._api.sinks import Sink as UserSink
from headrace._api.upgrades import UpgradeFunction, checked_shape
from headrace._api.user_code.expressions import Expression
from headrace._api.user_code.functions import KEY_AND_VALUE, VALUE, WithContext, as_function, select_fields
from headrace._api.windows import Duration, ResultTime
from headrace._compile.graph.draft import AnySerde, Tip, check_serde, is_the_key
from headrace._compile.graph.nodes import Merge, Repartition, Transform, TransformKind
from headrace._serdes.values.windowed import Windowed
from headrace._verbs.calls.adding import CallOptions, add_call
from headrace._verbs.deduplication import add_deduplication
from headrace._verbs.joins.joiner import JoinType
from headrace._verbs.joins.request import (
    JoinRequest,
    join_stream_with_global_table,
    join_stream_with_table,
    join_streams,
)
from headrace._verbs.process.verb import add_process
from headrace._verbs.sink import add_export
from headrace._verbs.tables.given import add_table
from headrace._verbs.to import add_writer
from headrace.model.base import check_name

K = TypeVar("K")
V = TypeVar("V")
K2 = TypeVar("K2")
V2 = TypeVar("V2")
R = TypeVar("R")
NewHeaders = Mapping[str, str | bytes | int | float | None]

_THE_VALUE = Expression("value", frozenset({"value"}), may_mutate=False)


class Stream(Generic[K, V]):
    """Independent records. Calling two verbs on one stream branches it."""

    _kind = "stream"

    def __init__(self, tip: Tip) -> None:
        self._tip = tip

    def named(self, name: str) -> Stream[K, V]:
        """Name the step that gave this stream. Its metrics then keep their series when steps are added."""
        self._tip.draft.name_step(self._tip.node.step, name)
        return self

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

    @overload
    def map(
        self,
        function: Callable[[K, V], tuple[K2, V2]] | WithContext[K, V, tuple[K2, V2]],
        *,
        headers: Callable[[K, V], NewHeaders] | WithContext[K, V, NewHeaders] | None = None,
    ) -> Stream[K2, V2]: ...

    @overload
    def map(
        self, *, headers: Callable[[K, V], NewHeaders] | WithContext[K, V, NewHeaders]
    ) -> Stream[K, V]: ...

    def map(self, function: object = None, *, headers: object = None) -> Stream[Any, Any]:
        """Replace each key and value, its headers, or both. Each function sees the record as it came."""
        with self._tip.draft.step("map"):
            if function is None and headers is not None:
                return self._transform("map_values", _THE_VALUE, headers)
            return self._transform("map", function, headers)

    def flat_map(
        self, function: Callable[[K, V], Iterable[tuple[K2, V2]]] | WithContext[K, V, Iterable[tuple[K2, V2]]]
    ) -> Stream[K2, V2]:
        """Make one record of each (key, value) pair that the function gives."""
        return self._transform("flat_map", function)

    def map_async(
        self, function: Callable[..., Any] | WithContext[K, V, Any], **options: Unpack[CallOptions]
    ) -> Stream[K, Any]:
        """Replace each value with the result of a call, with many in flight. A plain function gets a pool."""
        with self._tip.draft.step("map_async"):
            return Stream(add_call(self._tip, function, None, options))

    def map_batch(
        self, function: Callable[..., Any], *, size: int = 1000, **options: Unpack[CallOptions]
    ) -> Stream[K, Any]:
        """Replace the values through a function from a list of up to `size` to a list of as many."""
        with self._tip.draft.step("map_batch"):
            return Stream(add_call(self._tip, function, size, options))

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

    def split(
        self, *, default: str | None = None, **predicates: Callable[[K, V], object]
    ) -> dict[str, Stream[K, V]]:
        """Send each record to the first branch whose predicate is true, or else to `default`."""
        with self._tip.draft.step("split"):

            def tag(key: K, value: V) -> tuple[str | None, V]:
                return next((name for name, test in predicates.items() if test(key, value)), default), value

            tagged = self._transform("map_values", tag)

            def branch(name: str) -> Stream[K, V]:
                return tagged.filter(lambda _, pair: pair[0] == name).map_values(lambda pair: pair[1])

            return {name: branch(name) for name in [*predicates, *filter(None, [default])]}

    def group_by(
        self, function: Callable[[K, V], K2] | WithContext[K, V, K2]
    ) -> grouped.GroupedStream[K2, V]:
        """Group by a new key, through a repartition topic. Records whose new key is None are dropped."""
        with self._tip.draft.step("group_by"):
            tip = self._tip.unwindowed() if is_the_key(function) else self.select_key(function)._tip
            return grouped.GroupedStream(tip)

    @overload
    def group_by_key(self: Stream[Windowed[K2], V]) -> grouped.GroupedStream[K2, V]: ...

    @overload
    def group_by_key(self) -> grouped.GroupedStream[K, V]: ...

    def group_by_key(self) -> grouped.GroupedStream[Any, V]:
        """Group by the key, or by the inner key of a windowed one. Repartitions only a changed key."""
        with self._tip.draft.step("group_by_key"):
            return grouped.GroupedStream(self._tip.unwindowed())

    @overload
    def join(
        self,
        other: Stream[Any, V2] | table.Table[Any, V2] | table.GlobalTable[Any, V2],
        value: Callable[[V, V2], R],
        *,
        type: Literal["inner"] = "inner",
        store: str | None = None,
        before: Duration | None = None,
        after: Duration | None = None,
        grace: Duration | None = None,
        late_topic: str | None = None,
        foreign_key: Callable[[V], Any] | None = None,
        until: Callable[[V], Any] | WithContext[K, V, Any] | None = None,
        window: Mapping[str, Any] | None = None,
        result_time: ResultTime | None = None,
    ) -> Stream[K, R]: ...

    @overload
    def join(
        self,
        other: Stream[Any, V2] | table.Table[Any, V2] | table.GlobalTable[Any, V2],
        value: Callable[[V, V2 | None], R],
        *,
        type: Literal["left"],
        store: str | None = None,
        before: Duration | None = None,
        after: Duration | None = None,
        grace: Duration | None = None,
        late_topic: str | None = None,
        foreign_key: Callable[[V], Any] | None = None,
        until: Callable[[V], Any] | WithContext[K, V, Any] | None = None,
        window: Mapping[str, Any] | None = None,
        result_time: ResultTime | None = None,
    ) -> Stream[K, R]: ...

    @overload
    def join(
        self,
        other: Stream[Any, V2] | table.Table[Any, V2] | table.GlobalTable[Any, V2],
        value: Callable[[V | None, V2 | None], R],
        *,
        type: JoinType,
        store: str | None = None,
        before: Duration | None = None,
        after: Duration | None = None,
        grace: Duration | None = None,
        late_topic: str | None = None,
        foreign_key: Callable[[V], Any] | None = None,
        until: Callable[[V], Any] | WithContext[K, V, Any] | None = None,
        window: Mapping[str, Any] | None = None,
        result_time: ResultTime | None = None,
    ) -> Stream[K, R]: ...

    def join(
        self,
        other: Stream[Any, Any] | table.Table[Any, Any] | table.GlobalTable[Any, Any],
        value: Callable[[Any, Any], R],
        *,
        type: JoinType = "inner",
        store: str | None = None,
        before: Duration | None = None,
        after: Duration | None = None,
        grace: Duration | None = None,
        late_topic: str | None = None,
        foreign_key: Callable[[V], Any] | None = None,
        until: Callable[[V], Any] | WithContext[K, V, Any] | None = None,
        window: Mapping[str, Any] | None = None,
        result_time: ResultTime | None = None,
    ) -> Stream[K, R]:
        """Make value(left, right) of each match; a side with no match is None.

        Another stream needs `store`, and matches from `before` earlier to `after` later, both ends
        included. In place of `after`, `until` gives each left record its own last time. In place of both,
        `window={"type": "tumbling", "size": "10s"}` matches the records of one window.
        A global table is looked up by `foreign_key`, or else by the key.
        """
        with self._tip.draft.step("join"):
            bounds = (before, after, grace, late_topic, until, window, result_time)
            request = JoinRequest(self._tip, other._tip, value, type, store, foreign_key, *bounds)
            if isinstance(other, Stream):
                return Stream(join_streams(request))
            if isinstance(other, table.Table):
                return Stream(join_stream_with_table(request))
            return Stream(join_stream_with_global_table(request))

    def drop_duplicates(
        self,
        by: Callable[[K, V], object] | WithContext[K, V, object] | None = None,
        *,
        store: str,
        within: Duration | None = None,
        late_topic: str | None = None,
    ) -> Stream[K, V]:
        """Keep the first of the records for which `by` (by default the key) is equal, in any partition."""
        with self._tip.draft.step("drop_duplicates"):
            return Stream(add_deduplication(self._tip, by or (lambda key, _: key), store, within, late_topic))

    def process(
        self,
        processor: Callable[[], Processor],
        *,
        stores: Sequence[str | StoreSpec] = (),
        tables: Sequence[str] = (),
    ) -> Stream[Any, Any]:
        """Run a processor. It can read the tables whose stores are named in `tables`.

        With stores, or a table that is not global, a changed key is repartitioned first.
        """
        with self._tip.draft.step("process"):
            return Stream(add_process(self._tip, processor, stores, tables, by_key=True))

    def child(self, name: str) -> Stream[K, V]:
        """A branch below a processor, to which it can forward by this name."""
        with self._tip.draft.step("child", name):
            return self.merge()

    def to_table(
        self,
        *,
        store: str,
        ttl: Duration | None = None,
        history: Duration | None = None,
        late_topic: str | None = None,
        version: int | None = None,
        upgrade: UpgradeFunction | None = None,
    ) -> table.Table[K, V]:
        """A table in which each record replaces the row of its key.

        A row goes `ttl` after its last change. With `history`, a stream's record meets the row as of its
        own time, an older row never replaces a newer, and one that is older than the history is late.
        Raise `version` when the values change their shape, and `upgrade` brings stored ones up to it.
        """
        with self._tip.draft.step("to_table"):
            return table.Table(
                add_table(self._tip, store, ttl, history, late_topic, checked_shape(version, upgrade))
            )

    def to(
        self,
        topic: str | None = None,
        *,
        key: AnySerde | None = None,
        value: AnySerde | None = None,
        topic_from: Callable[[K, V], str] | WithContext[K, V, str] | None = None,
        max_topics: int | None = None,
    ) -> None:
        """Write the stream to a topic, or each record to the one that `topic_from` names."""
        with self._tip.draft.step("to"):
            add_writer(self._tip, topic, check_serde(key), check_serde(value), topic_from, max_topics)

    def sink(
        self,
        sink: Callable[[], UserSink] | None = None,
        *,
        store: str,
        postgres: Mapping[str, Any] | None = None,
        files: Mapping[str, Any] | None = None,
    ) -> None:
        """Write the stream to your own Sink, to PostgreSQL or to files, with a manifest's options."""
        with self._tip.draft.step("sink"):
            add_export(self._tip, store, sink, postgres, files)

    def _transform(self, kind: TransformKind, function: object, headers: object = None) -> Stream[Any, Any]:
        with self._tip.draft.step(kind):
            signatures = VALUE if kind.endswith("_values") else KEY_AND_VALUE
            new_headers = None if headers is None else as_function(headers, KEY_AND_VALUE)
            node = Transform(kind=kind, function=as_function(function, signatures), headers=new_headers)
            if kind in ("select_key", "map", "flat_map"):
                return Stream(self._tip.then(node, rekeyed=True, windowed=False))
            return Stream(self._tip.then(node))
