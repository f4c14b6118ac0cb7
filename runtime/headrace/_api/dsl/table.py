"""The verbs of a table."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Generic, Literal, TypeVar, Unpack, overload

from headrace._api.dsl import grouped, stream
from headrace._api.sinks import Sink as UserSink
from headrace._api.upgrades import UpgradeFunction, checked_shape
from headrace._api.user_code.functions import (
    KEY_AND_VALUE,
    METADATA_HINT,
    VALUE,
    WithContext,
    as_function,
    reads_metadata,
    select_fields,
)
from headrace._api.windows import Duration
from headrace._compile.graph.draft import AnySerde, Tip, is_the_key
from headrace._compile.graph.nodes import TableTransform, ToStream, TransformKind
from headrace._compile.graph.old_values import view_reads_metadata
from headrace._verbs.calls.adding import CallOptions, add_call
from headrace._verbs.joins.joiner import JoinType
from headrace._verbs.joins.request import JoinRequest, join_tables
from headrace._verbs.sink import add_export
from headrace._verbs.tables.global_table import reshape
from headrace._verbs.tables.suppress import add_suppression
from headrace._verbs.tables.views import Regroup

K = TypeVar("K")
V = TypeVar("V")
K2 = TypeVar("K2")
V2 = TypeVar("V2")
R = TypeVar("R")


class Table(Generic[K, V]):
    """The latest value of each key. An update with a null value, a tombstone, deletes its key."""

    _kind = "table"

    def __init__(self, tip: Tip) -> None:
        self._tip = tip

    def named(self, name: str) -> Table[K, V]:
        """Name the step that gave this table. Its metrics then keep their series when steps are added."""
        self._tip.draft.name_step(self._tip.node.step, name)
        return self

    def filter(self, predicate: Callable[[K, V], object] | WithContext[K, V, object]) -> Table[K, V]:
        """Keep the rows for which the predicate is true. A row that stops passing gets a tombstone."""
        return self._transform("filter", predicate)

    def map_values(self, function: Callable[[V], V2] | WithContext[K, V, V2]) -> Table[K, V2]:
        """Change each row's value. Tombstones pass without a call."""
        return self._transform("map_values", function)

    def select(self, **fields: Callable[[V], Any]) -> Table[K, dict[str, Any]]:
        """Build each row's value from the given fields."""
        with self._tip.draft.step("select"):
            return self._transform("map_values", select_fields(fields))

    def map_async(
        self, function: Callable[..., Any] | WithContext[K, V, Any], **options: Unpack[CallOptions]
    ) -> stream.Stream[K, Any]:
        """The same as a stream's, on the table's updates. Tombstones pass without a call."""
        with self._tip.draft.step("map_async"):
            return stream.Stream(add_call(self.to_stream()._tip, function, None, options, of_table=True))

    def map_batch(
        self, function: Callable[..., Any], *, size: int = 1000, **options: Unpack[CallOptions]
    ) -> stream.Stream[K, Any]:
        """The same as a stream's, on the table's updates. Tombstones pass without a call."""
        with self._tip.draft.step("map_batch"):
            return stream.Stream(add_call(self.to_stream()._tip, function, size, options, of_table=True))

    def group_by(self, function: Callable[[K, V], K2]) -> grouped.Grouped[K2, V]:
        """Group the rows by a new key. When a row changes, its old value is taken out of its old group."""
        with self._tip.draft.step("group_by"):
            node = Regroup(function=as_function(function, KEY_AND_VALUE))
            if reads_metadata(node.function) or view_reads_metadata(self._tip.draft.nodes, self._tip.node):
                raise ValueError(
                    "it or a step of its table reads the timestamp or the headers, so a row's old value "
                    f"could not be taken back out; {METADATA_HINT}"
                )
            tip = self._tip.then(node, rekeyed=not is_the_key(function), windowed=False)
            return grouped.Grouped(tip, retracts=True)

    @overload
    def join(
        self,
        other: Table[Any, V2],
        value: Callable[[V, V2], R],
        *,
        type: Literal["inner"] = "inner",
        store: str,
        foreign_key: Callable[[V], Any] | None = None,
        version: int | None = None,
        upgrade: UpgradeFunction | None = None,
    ) -> Table[K, R]: ...

    @overload
    def join(
        self,
        other: Table[Any, V2],
        value: Callable[[V, V2 | None], R],
        *,
        type: Literal["left"],
        store: str,
        foreign_key: Callable[[V], Any] | None = None,
        version: int | None = None,
        upgrade: UpgradeFunction | None = None,
    ) -> Table[K, R]: ...

    @overload
    def join(
        self,
        other: Table[Any, V2],
        value: Callable[[V | None, V2 | None], R],
        *,
        type: JoinType,
        store: str,
        foreign_key: Callable[[V], Any] | None = None,
        version: int | None = None,
        upgrade: UpgradeFunction | None = None,
    ) -> Table[K, R]: ...

    def join(
        self,
        other: Table[Any, Any],
        value: Callable[[Any, Any], R],
        *,
        store: str,
        type: JoinType = "inner",
        foreign_key: Callable[[V], Any] | None = None,
        version: int | None = None,
        upgrade: UpgradeFunction | None = None,
    ) -> Table[K, R]:
        """Keep value(left, right) for rows of equal key, or for the right row that `foreign_key` names."""
        with self._tip.draft.step("join"):
            if not isinstance(other, Table):
                raise ValueError("a table can only be joined with a table: call to_stream first")
            return self._join(
                other,
                value,
                type=type,
                store=store,
                foreign_key=foreign_key,
                version=version,
                upgrade=upgrade,
            )

    def _join(self, other: Table[Any, Any], value: object, **options: Any) -> Table[Any, Any]:
        return Table(join_tables(JoinRequest(self._tip, other._tip, value, **options)))

    def suppress(
        self,
        interval: Duration,
        *,
        store: str,
        version: int | None = None,
        upgrade: UpgradeFunction | None = None,
    ) -> Table[K, V]:
        """Hold each key's updates for `interval` of event time from the first, and then send the latest."""
        with self._tip.draft.step("suppress"):
            return Table(add_suppression(self._tip, interval, store, checked_shape(version, upgrade)))

    def to_stream(self) -> stream.Stream[K, V]:
        """The table's updates. A tombstone is a record whose value is None."""
        with self._tip.draft.step("to_stream"):
            return stream.Stream(self._tip.then(ToStream()))

    def print(self) -> Table[K, V]:
        """Write each update to the log."""
        with self._tip.draft.step("print"):
            self.to_stream().print()
            return self

    def to(
        self,
        topic: str | None = None,
        *,
        key: AnySerde | None = None,
        value: AnySerde | None = None,
        topic_from: Callable[[K, V | None], str] | WithContext[K, V | None, str] | None = None,
        max_topics: int | None = None,
    ) -> None:
        """Write the table's updates to a topic, or each to the one that `topic_from` names."""
        with self._tip.draft.step("to"):
            updates: stream.Stream[K, Any] = self.to_stream()
            updates.to(topic, key=key, value=value, topic_from=topic_from, max_topics=max_topics)

    def sink(
        self,
        sink: Callable[[], UserSink] | None = None,
        *,
        store: str,
        postgres: Mapping[str, Any] | None = None,
        files: Mapping[str, Any] | None = None,
    ) -> None:
        """Write the updates to your own Sink, to PostgreSQL or to files, with a manifest's options."""
        with self._tip.draft.step("sink"):
            add_export(self.to_stream()._tip, store, sink, postgres, files, of_table=True)

    def _transform(self, kind: Literal["filter", "map_values"], function: object) -> Table[Any, Any]:
        with self._tip.draft.step(kind):
            signatures = KEY_AND_VALUE if kind == "filter" else VALUE
            return Table(
                self._tip.then(TableTransform(kind=kind, function=as_function(function, signatures)))
            )


class GlobalTable(Generic[K, V]):
    """A table that every thread holds whole. Streams can be joined with it.

    Its verbs run as it is loaded, and only the result of the last is stored and can be joined.
    """

    _kind = "global table"

    def __init__(self, tip: Tip) -> None:
        self._tip = tip

    def filter(self, predicate: Callable[[K, V], object] | WithContext[K, V, object]) -> GlobalTable[K, V]:
        """Store only the rows for which the predicate is true."""
        return self._reshape("filter", predicate)

    def map_values(self, function: Callable[[V], V2] | WithContext[K, V, V2]) -> GlobalTable[K, V2]:
        """Store the function's result in place of each row's value. None is no row."""
        return self._reshape("map_values", function)

    def select(self, **fields: Callable[[V], Any]) -> GlobalTable[K, dict[str, Any]]:
        """Store only the given fields."""
        with self._tip.draft.step("select"):
            return self._reshape("map_values", select_fields(fields))

    def select_key(self, function: Callable[[K, V], K2] | WithContext[K, V, K2]) -> GlobalTable[K2, V]:
        """Store each row under a new key. Of several rows with one new key, the latest is found."""
        return self._reshape("select_key", function)

    def map(
        self, function: Callable[[K, V], tuple[K2, V2]] | WithContext[K, V, tuple[K2, V2]]
    ) -> GlobalTable[K2, V2]:
        """Like select_key and map_values in one."""
        return self._reshape("map", function)

    def _reshape(self, kind: TransformKind, function: object) -> GlobalTable[Any, Any]:
        with self._tip.draft.step(kind):
            return GlobalTable(reshape(self._tip, kind, function))
