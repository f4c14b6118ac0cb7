"""The aggregations of a grouped stream."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from headrace._topology import table
from headrace._topology.draft import Tip
from headrace._topology.functions import Signatures, as_function
from headrace._topology.nodes import Aggregate, Fold

K = TypeVar("K")
V = TypeVar("V")

_ADD: Signatures = (("acc", "value"), ("key", "value", "acc"))


class GroupedStream(Generic[K, V]):
    """A stream whose records are about to be aggregated by key."""

    def __init__(self, tip: Tip) -> None:
        self._tip = tip

    def count(self, *, store: str) -> table.Table[K, int]:
        with self._tip.draft.step("count"):
            return self._aggregate(Fold(), store)

    def reduce(self, add: Callable[[V, V], V], *, store: str) -> table.Table[K, V]:
        """Fold each group with add(acc, value). A key's first value becomes acc as it is."""
        with self._tip.draft.step("reduce"):
            return self._aggregate(Fold(add=as_function(add, _ADD)), store)

    def _aggregate(self, fold: Fold, store: str) -> table.Table[Any, Any]:
        return table.Table(self._tip.partitioned(store).then(Aggregate(store=store, fold=fold)))
