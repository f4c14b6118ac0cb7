"""The best few values of a group: what topN, minBy and maxBy keep, and min and max of a table.

A state is [best, others, floor]. `best` has at most `limit` entries, each [place, value], and a place is
bytes that sort best first. A stream forgets the rest. A table needs them when one of the best leaves, so
it has them in rows of their own: `others` counts those, and none of them is before the place `floor`.
Looking from there passes over no rows that were deleted above it. A state is never changed in place.
"""

import bisect
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from headrace._serdes.stored.keys import encode_key
from headrace._verbs.aggregation.members import Distinct, Members
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.aggregation.sort_keys import check_comparable, rank_key, tie_break
from headrace._verbs.kit.context import Context

State = list[Any]
EMPTY: State = [[], 0, b""]

_place_of = itemgetter(0)


def ranked_values(state: State) -> list[Any]:
    return [value for _, value in state[0]]


def best_value(state: State) -> Any:
    return state[0][0][1] if state[0] else None


def merge_rankings(limit: int, one: State, other: State) -> State:
    """Only those of streams are merged."""
    ours, theirs = one[0], other[0]
    if not (ours and theirs):
        return [(ours or theirs)[:limit], 0, b""]
    check_comparable(theirs[0][0], ours[0][0])
    return [sorted(ours + theirs, key=_place_of)[:limit], 0, b""]


class Ranking:
    """Of a stream."""

    def __init__(self, limit: int, descending: bool, copy: Callable[[Any], Any]) -> None:
        self._limit = limit
        self._descending = descending
        self._copy = copy

    def add(self, state: State, value: Any, by: Any) -> State:
        if (rank := rank_key(by, self._descending)) is None:
            return state
        if best := state[0]:
            check_comparable(rank, last := best[-1][0])
            # Most values rank too low, which is seen without a look at the value.
            if rank > last and len(best) == self._limit:
                return state
        best = self._with(best, rank + tie_break(value), value)
        del best[self._limit :]
        return [best, 0, b""]

    def _with(self, best: list[Any], place: bytes, value: Any) -> list[Any]:
        best = best.copy()
        bisect.insort(best, [place, self._copy(value)], key=_place_of)
        return best


class TableRanking(Ranking):
    def __init__(
        self, limit: int, descending: bool, copy: Callable[[Any], Any], members: Members, field: bytes
    ) -> None:
        super().__init__(limit, descending, copy)
        self._members = members
        self._field = field

    def add(self, state: State, value: Any, by: Any) -> State:
        if (rank := rank_key(by, self._descending)) is None:
            return state
        best, others, floor = state
        if best:
            check_comparable(rank, best[0][0])
        best = self._with(best, rank + tie_break(value), value)
        if len(best) <= self._limit:
            return [best, others, floor]
        place, value = best.pop()
        self._members.add_ranked(self._field, place, value)
        return [best, others + 1, min(floor, place) if others else place]

    def subtract(self, state: State, value: Any, by: Any) -> State:
        if (rank := rank_key(by, self._descending)) is None:
            return state
        best, others, floor = state
        place = rank + tie_break(value)
        index = bisect.bisect_left(best, place, key=_place_of)
        if index == len(best) or best[index][0] != place:
            # A row whose record was skipped was never added.
            was_there = others and self._members.take_ranked(self._field, place)
            return [best, others - 1, floor] if was_there else state
        best = best[:index] + best[index + 1 :]
        if not others:
            return [best, 0, b""]
        entry = self._members.take_next_ranked(self._field, floor)
        assert entry is not None
        return [[*best, entry], others - 1, entry[0]]


def ranking_for(
    node: Aggregate, context: Context, members: Distinct | None, name: str, limit: int, descending: bool
) -> Ranking:
    if not node.retracts:
        return Ranking(limit, descending, context.copy)
    assert isinstance(members, Members)
    return TableRanking(limit, descending, context.copy, members, encode_key(name))
