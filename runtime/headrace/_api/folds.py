"""How a group's values become one result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from headrace._api.user_code.functions import METADATA_HINT, Function, reads_metadata

FieldKind = Literal["count", "sum", "min", "max", "avg", "first", "last"]
_RETRACTABLE = ("count", "sum", "avg")


@dataclass(frozen=True)
class Field:
    """One field of an aggregate, over what a function reads from each value. None is left out."""

    kind: FieldKind
    function: Any = None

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


@dataclass(frozen=True)
class Fold:
    kind: Literal["count", "reduce", "aggregate", "fields"]
    init: Function | None = None
    add: Function | None = None
    subtract: Function | None = None
    merge: Function | None = None
    fields: tuple[tuple[str, Field], ...] = ()

    def functions(self) -> list[Function]:
        given = (self.init, self.add, self.subtract, self.merge, *(f.function for _, f in self.fields))
        return [function for function in given if function is not None]

    def check(self, retracts: bool, merges: bool) -> None:
        """Refuse a fold that lacks what its input needs, or has what would never be called."""
        for name, field in self.fields:
            if retracts and field.kind not in _RETRACTABLE:
                raise ValueError(
                    f"the field {name} is a {field.kind}, which cannot take a table's old value back out; "
                    f"use {', '.join(_RETRACTABLE)}, or put toStream before groupBy"
                )
            if retracts and field.function is not None and reads_metadata(field.function):
                raise ValueError(
                    f"the field {name} reads the timestamp or the headers, which a table's old value "
                    f"no longer has; {METADATA_HINT}"
                )
        if retracts and self.add is not None and self.subtract is None:
            raise ValueError("it aggregates a table, so it needs subtract to take out a row's old value")
        if merges and self.kind == "aggregate" and self.merge is None:
            raise ValueError("session windows need merge, to combine acc with other")
        if self.subtract is not None and not retracts:
            raise ValueError("subtract is for a regrouped table, and a stream takes nothing back")
        if self.merge is not None and not merges:
            raise ValueError("merge is for session windows")
