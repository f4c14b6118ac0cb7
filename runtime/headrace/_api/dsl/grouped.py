"""The verbs that follow a group_by."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Generic, Literal, TypeVar, overload
from zoneinfo import ZoneInfo

from headrace._api.dsl import stream, table
from headrace._api.folds import Field, Fold, Order, Top
from headrace._api.group_state import GroupState
from headrace._api.upgrades import Shape, UpgradeFunction, checked_shape
from headrace._api.user_code.functions import VALUE, Function, Signatures, as_function
from headrace._api.windows import Duration, ResultTime, Window, WindowType
from headrace._compile.graph.draft import Tip, check_choice
from headrace._compile.graph.nodes import Repartition, ToStream
from headrace._serdes.values.windowed import Windowed
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.aggregation.verb import OutputMode
from headrace._verbs.group_state import TimeoutType, add_group_state
from headrace._verbs.kit.expiry import checked_ttl
from headrace._verbs.tables.complete import Complete

K = TypeVar("K")
V = TypeVar("V")
A = TypeVar("A")

_INIT: Signatures = ((),)
_ADD: Signatures = (("acc", "value"), ("key", "value", "acc"))
_MERGE: Signatures = (("acc", "other"), ("key", "acc", "other"))


class Grouped(Generic[K, V]):
    """Records that are about to be aggregated by key. Those of a regrouped table can be taken back."""

    _kind = "grouped"

    def __init__(
        self, tip: Tip, window: Window | None = None, late_topic: str | None = None, retracts: bool = False
    ) -> None:
        self._tip = tip
        self._window = window
        self._late_topic = late_topic
        self._retracts = retracts

    def count(
        self, *, store: str, output_mode: OutputMode = "update", ttl: Duration | None = None
    ) -> table.Table[K, int]:
        with self._tip.draft.step("count"):
            return self._aggregate(Fold("count"), store, output_mode, ttl)

    def reduce(
        self,
        add: Callable[[V, V], V],
        subtract: Callable[[V, V], V] | None = None,
        *,
        store: str,
        output_mode: OutputMode = "update",
        ttl: Duration | None = None,
        version: int | None = None,
        upgrade: UpgradeFunction | None = None,
    ) -> table.Table[K, V]:
        """Fold each group with add(acc, value). A key's first value becomes acc as it is."""
        with self._tip.draft.step("reduce"):
            fold = Fold("reduce", add=as_function(add, _ADD), subtract=_optional(subtract, _ADD))
            return self._aggregate(fold, store, output_mode, ttl, checked_shape(version, upgrade))

    @overload
    def aggregate(
        self,
        *,
        fields: Mapping[str, Field],
        store: str,
        output_mode: OutputMode = "update",
        ttl: Duration | None = None,
    ) -> table.Table[K, dict[str, Any]]: ...

    @overload
    def aggregate(
        self,
        init: Callable[[], A],
        add: Callable[[A, V], A],
        subtract: Callable[[A, V], A] | None = None,
        *,
        merge: Callable[[A, A], A] | None = None,
        store: str,
        output_mode: OutputMode = "update",
        ttl: Duration | None = None,
        version: int | None = None,
        upgrade: UpgradeFunction | None = None,
    ) -> table.Table[K, A]: ...

    def aggregate(
        self,
        init: object = None,
        add: object = None,
        subtract: object = None,
        *,
        merge: object = None,
        fields: Mapping[str, Field] | None = None,
        store: str,
        output_mode: OutputMode = "update",
        ttl: Duration | None = None,
        version: int | None = None,
        upgrade: UpgradeFunction | None = None,
    ) -> table.Table[K, Any]:
        """Compute the given fields, or fold each group from init() with add(acc, value).

        A regrouped table needs subtract(acc, value) too, and session windows merge(acc, other).
        """
        with self._tip.draft.step("aggregate"):
            if fields and (init, add, subtract, merge) == (None,) * 4:
                checked = {
                    name: Field(f.kind, _optional(f.function, VALUE), _optional(f.by, VALUE))
                    for name, f in fields.items()
                }
                fold = Fold("fields", fields=tuple(checked.items()))
            elif not fields and init is not None and add is not None:
                functions = (as_function(init, _INIT), as_function(add, _ADD), _optional(subtract, _ADD))
                fold = Fold("aggregate", *functions, merge=_optional(merge, _MERGE))
            else:
                raise ValueError("give either fields, or init and add")
            if fields and (version, upgrade) != (None, None):
                raise ValueError("fields have no version: to change what one holds, give it a new name")
            return self._aggregate(fold, store, output_mode, ttl, checked_shape(version, upgrade))

    def top_n(
        self,
        by: Callable[[V], Any],
        *,
        limit: int,
        store: str,
        order: Order = "descending",
        output_mode: OutputMode = "update",
        ttl: Duration | None = None,
    ) -> table.Table[K, list[V]]:
        """Keep each group's `limit` best values, best first. Of equal ranks, the smaller value comes first.

        A value for which `by` gives None is left out. On a table, a row that leaves lets the next one in.
        """
        with self._tip.draft.step("top_n"):
            top = Top(as_function(by, VALUE), limit, check_choice("an order", order, Order))
            return self._aggregate(Fold("topN", top=top), store, output_mode, ttl)

    def _aggregate(
        self, fold: Fold, store: str, mode: OutputMode, ttl: object, shape: Shape | None = None
    ) -> table.Table[Any, Any]:
        window = self._window_for(check_choice("an output mode", mode, OutputMode))
        fold.check(self._retracts, merges=window is not None and window.type == "session")
        node = Aggregate(
            store=store,
            fold=fold,
            window=window,
            final_only=mode == "append",
            retracts=self._retracts,
            late_topic=self._late_topic,
            ttl=self._ttl(ttl),
            shape=shape,
        )
        tip = self._tip.partitioned(store).then(node, windowed=window is not None)
        if mode == "complete":
            # Only a single task can see, and so write, the whole result.
            whole = f"{store}-complete"
            gathered = tip.then(ToStream(rebuilt=True)).then(Repartition(name=whole, partitions=1))
            tip = gathered.then(Complete(store=whole, shape=shape))
        return table.Table(tip)

    def _ttl(self, ttl: object) -> int | None:
        if ttl is not None and self._window is not None:
            raise ValueError("ttl is for an aggregation with no window: a window's rows go when it closes")
        if ttl is not None and self._retracts:
            raise ValueError(
                "a group of a table's rows cannot expire while those rows stay, since they could not be "
                "taken out of it later. Put ttl on the table, or use toStream before groupBy"
            )
        return checked_ttl(ttl)

    def _window_for(self, mode: OutputMode) -> Window | None:
        window = self._window
        if window is None:
            if mode == "append":
                raise ValueError("append writes a window once it closes, so with no window it never would")
            return None
        if window.type == "count":
            return window
        if mode == "complete":
            return replace(window, grace=None)
        if window.grace is None and self._tip.node.delay is not None:
            return replace(window, grace=0)
        if window.grace is None:
            if mode == "append":
                raise ValueError(
                    "append would never write, since a window with no grace or watermark never closes"
                )
            self._tip.draft.warn(
                "with no grace and no watermark its windows never close, so its state is unbounded"
            )
        return window


class GroupedStream(Grouped[K, V]):
    _kind = "grouped stream"

    def window(
        self,
        type: WindowType,
        *,
        size: Duration | int | None = None,
        advance: Duration | int | None = None,
        gap: Duration | None = None,
        grace: Duration | None = None,
        late_topic: str | None = None,
        time_zone: str | ZoneInfo | None = None,
        offset: Duration | None = None,
        result_time: ResultTime = "latest",
    ) -> Grouped[Windowed[K], V]:
        """Aggregate each window of each key on its own.

        Tumbling and hopping windows align to the clocks of `time_zone`, and start `offset` later.
        """
        with self._tip.draft.step("window"):
            check_choice("a type of window", type, WindowType)
            window = Window.checked(
                type,
                size=size,
                advance=advance,
                gap=gap,
                grace=grace,
                time_zone=time_zone,
                offset=offset,
                result_time=check_choice("a result time", result_time, ResultTime),
            )
            return Grouped(self._tip, window, late_topic)

    def map_groups_with_state(
        self,
        function: Callable[[K, list[V], GroupState], A | None],
        *,
        store: str,
        timeout: TimeoutType = "none",
        output_mode: Literal["update"] = "update",
        late_topic: str | None = None,
        version: int | None = None,
        upgrade: UpgradeFunction | None = None,
    ) -> stream.Stream[K, A]:
        """Call function(key, values, state) for each record and each timeout. None writes nothing."""
        with self._tip.draft.step("map_groups_with_state"):
            check_choice("an output mode of this verb", output_mode, Literal["update"])
            shape = checked_shape(version, upgrade)
            return stream.Stream(
                add_group_state(self._tip, function, store, False, timeout, late_topic, shape)
            )

    def flat_map_groups_with_state(
        self,
        function: Callable[[K, list[V], GroupState], Iterable[A] | None],
        *,
        store: str,
        timeout: TimeoutType = "none",
        output_mode: Literal["update", "append"] = "update",
        late_topic: str | None = None,
        version: int | None = None,
        upgrade: UpgradeFunction | None = None,
    ) -> stream.Stream[K, A]:
        """Like map_groups_with_state, with any number of results for each call."""
        with self._tip.draft.step("flat_map_groups_with_state"):
            check_choice("an output mode of this verb", output_mode, Literal["update", "append"])
            shape = checked_shape(version, upgrade)
            return stream.Stream(
                add_group_state(self._tip, function, store, True, timeout, late_topic, shape)
            )


def _optional(function: object, signatures: Signatures) -> Function | None:
    return None if function is None else as_function(function, signatures)
