"""What one YAML step can see: the step that it reads, and the names that its expressions may use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from headrace._api.dsl.grouped import Grouped, GroupedStream
from headrace._api.dsl.stream import Stream
from headrace._api.dsl.table import GlobalTable, Table
from headrace._api.dsl.topology import Topology
from headrace._api.user_code.expressions import RECORD_VARIABLES, CodeNames, Expression, parse_expression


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

    def grouped(self) -> Grouped[Any, Any]:
        if not isinstance(self.upstream, Grouped):
            raise ValueError("it needs a groupBy before it; `groupBy: key` keeps the key")
        return self.upstream

    def grouped_stream(self) -> GroupedStream[Any, Any]:
        if not isinstance(grouped := self.grouped(), GroupedStream):
            raise ValueError(
                "it must come straight after the groupBy of a stream; for a table, use toStream first"
            )
        return grouped


Verb = Callable[[Scope, Any], Any]
"""Takes a step's scope and its argument, calls the builder, and returns what the next step reads."""


def as_records(upstream: Any) -> Stream[Any, Any] | Table[Any, Any]:
    if isinstance(upstream, GlobalTable):
        raise ValueError("a global table can only be the `with` of a join")
    if not isinstance(upstream, Stream | Table):
        raise ValueError("it follows a groupBy, which must be followed by an aggregation such as count")
    return upstream


def as_stream(upstream: Any) -> Stream[Any, Any]:
    """A verb that only streams have reads a table's updates."""
    records = as_records(upstream)
    return records.to_stream() if isinstance(records, Table) else records
