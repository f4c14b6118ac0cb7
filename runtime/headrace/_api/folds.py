"""How a group's values become one result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from headrace._api.user_code.functions import METADATA_HINT, Function, reads_metadata

FieldKind = Literal["count", "sum", "min", "max", "avg", "first", "last", "countDistinct", "minBy", "maxBy"]
Order = Literal["descending", "ascending"]
MOST_RANKED = 10_000
_NOT_RETRACTABLE = ("first", "last")


@dataclass(frozen=True)
class Field:
    """One field of an aggregate, over what a function reads from each value. None is left out."""

    kind: FieldKind
    function: Any = None
    by: Any = None

    @classmethod
    def count(cls, function: Callable[[Any], Any] | None = None) -> Field:
        """How many records there were, or how many for which the function did not give None."""
        return cls("count", function)

    @classmethod
    def sum(cls, function: Callable[[Any], Any]) -> Field:
        return cls("sum", function)

    @classmethod
    def min(cls, function: Callable[[Any], Any]) -> Field:
        return cls("min", function)

    @classmethod
    def max(cls, function: Callable[[Any], Any]) -> Field:
        return cls("max", function)

    @classmethod
    def avg(cls, function: Callable[[Any], Any]) -> Field:
        return cls("avg", function)

    @classmethod
    def first(cls, function: Callable[[Any], Any]) -> Field:
        """The one with the smallest timestamp; of equals, the first to arrive."""
        return cls("first", function)

    @classmethod
    def last(cls, function: Callable[[Any], Any]) -> Field:
        """The one with the largest timestamp; of equals, the last to arrive."""
        return cls("last", function)

    @classmethod
    def count_distinct(cls, function: Callable[[Any], Any]) -> Field:
        """How many different values there were. Two are the same if they would be one key."""
        return cls("countDistinct", function)

    @classmethod
    def min_by(cls, function: Callable[[Any], Any], by: Callable[[Any], Any]) -> Field:
        """The one for which `by` is smallest; of equals, the smallest. Only `by` must not be None."""
        return cls("minBy", function, by)

    @classmethod
    def max_by(cls, function: Callable[[Any], Any], by: Callable[[Any], Any]) -> Field:
        """The one for which `by` is largest; of equals, the smallest. Only `by` must not be None."""
        return cls("maxBy", function, by)


@dataclass(frozen=True)
class Top:
    by: Function
    limit: int
    order: Order

    def __post_init__(self) -> None:
        if type(self.limit) is not int or not 1 <= self.limit <= MOST_RANKED:
            raise ValueError(f"limit must be a whole number from 1 to {MOST_RANKED}, not {self.limit!r}")


@dataclass(frozen=True)
class Fold:
    kind: Literal["count", "reduce", "aggregate", "fields", "topN"]
    init: Function | None = None
    add: Function | None = None
    subtract: Function | None = None
    merge: Function | None = None
    fields: tuple[tuple[str, Field], ...] = ()
    top: Top | None = None

    def functions(self) -> list[Function]:
        given = (self.init, self.add, self.subtract, self.merge, self.top.by if self.top else None)
        of_fields = (function for _, field in self.fields for function in (field.function, field.by))
        return [function for function in (*given, *of_fields) if function is not None]

    def check(self, retracts: bool, merges: bool) -> None:
        """Refuse a fold that lacks what its input needs, or has what would never be called."""
        for name, field in self.fields:
            if retracts and field.kind in _NOT_RETRACTABLE:
                raise ValueError(
                    f"the field {name} is a {field.kind}, which cannot take a table's old value back out; "
                    "use minBy or maxBy with a time from the value, or put toStream before groupBy"
                )
            if retracts:
                _refuse_metadata(f"the field {name}", field.function, field.by)
        if retracts and self.top is not None:
            _refuse_metadata("by", self.top.by)
        if retracts and self.add is not None and self.subtract is None:
            raise ValueError("it aggregates a table, so it needs subtract to take out a row's old value")
        if merges and self.kind == "aggregate" and self.merge is None:
            raise ValueError("session windows need merge, to combine acc with other")
        if self.subtract is not None and not retracts:
            raise ValueError("subtract is for a regrouped table, and a stream takes nothing back")
        if self.merge is not None and not merges:
            raise ValueError("merge is for session windows")


def _refuse_metadata(reader: str, *functions: Function | None) -> None:
    if any(function is not None and reads_metadata(function) for function in functions):
        raise ValueError(
            f"{reader} reads the timestamp or the headers, which a table's old value "
            f"no longer has; {METADATA_HINT}"
        )
