"""What one YAML step can see: the step that it reads, and the names that its expressions may use."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from headrace._api.user_code.expressions import RECORD_VARIABLES, CodeNames, Expression, parse_expression

if TYPE_CHECKING:
    from headrace._api.dsl.grouped import Grouped, GroupedStream
    from headrace._api.dsl.stream import Stream
    from headrace._api.dsl.table import Table
    from headrace._api.dsl.topology import Topology


@dataclass(frozen=True)
class Scope:
    """The builder takes an Expression wherever it takes a function, hence Any."""

    topology: Topology
    code: CodeNames
    step_name: str | None
    upstream: Any

    def over(self, source: str | None, *variables: str) -> Any:
        """An expression over just these variables, or None if the manifest gives none."""
        return None if source is None else parse_expression(source, variables, self.code)

    def expression(self, source: str | None, *more_variables: str) -> Any:
        """An expression over the records that the step reads."""
        return self.over(source, *RECORD_VARIABLES, *self.window_variable, *more_variables)

    @property
    def window_variable(self) -> tuple[str, ...]:
        return ("window",) if self.upstream is not None and self.upstream._tip.windowed else ()

    def combined(self, template: str, sources: list[str]) -> Any:
        """Several expressions as one, in a template with a %s for each."""
        parts = [self.expression(source) for source in sources]
        return Expression(
            template % tuple(f"({part.source})" for part in parts),
            frozenset().union(*(part.variables for part in parts)),
            any(part.may_mutate for part in parts),
        )

    def look_up(self, name: str) -> Any:
        return self.topology._draft.look_up(name)

    def records(self) -> Stream[Any, Any] | Table[Any, Any]:
        return as_records(self.upstream)

    def stream(self) -> Stream[Any, Any]:
        return as_stream(self.upstream)

    def rows(self) -> Any:
        """For a verb that a global table has too."""
        return self.upstream if self.is_global else self.records()

    def rekeyable(self) -> Any:
        """For a verb that a stream and a global table have."""
        return self.upstream if self.is_global else self.stream()

    @property
    def is_global(self) -> bool:
        return bool(self.upstream._kind == "global table")

    def grouped(self) -> Grouped[Any, Any]:
        if self.upstream._kind not in ("grouped", "grouped stream"):
            raise ValueError("it needs a groupBy before it; `groupBy: key` keeps the key")
        return self.upstream  # type: ignore[no-any-return]

    def grouped_stream(self) -> GroupedStream[Any, Any]:
        if self.grouped()._kind != "grouped stream":
            raise ValueError(
                "it must come straight after the groupBy of a stream; for a table, use toStream first"
            )
        return self.upstream  # type: ignore[no-any-return]


def as_records(upstream: Any) -> Stream[Any, Any] | Table[Any, Any]:
    """The builder imports the verbs, so they tell its classes apart by `_kind`."""
    if upstream._kind == "global table":
        raise ValueError(
            "a global table can only be the `with` of a join, "
            "or be reshaped by filter, mapValues, select, selectKey and map"
        )
    if upstream._kind not in ("stream", "table"):
        raise ValueError("it follows a groupBy, which must be followed by an aggregation such as count")
    return upstream  # type: ignore[no-any-return]


def as_stream(upstream: Any) -> Stream[Any, Any]:
    """A verb that only streams have reads a table's updates."""
    return upstream.to_stream() if as_records(upstream)._kind == "table" else upstream  # type: ignore[no-any-return]
