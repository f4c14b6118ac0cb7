"""What each YAML verb asks of the builder. Each takes the scope, the step it reads, and its argument."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from headrace._spec import steps
from headrace._topology.builder import Topology
from headrace._topology.expressions import RECORD_VARIABLES, CodeNames, Expression, parse_expression
from headrace._topology.grouped import GroupedStream
from headrace._topology.stream import Stream
from headrace._topology.table import Table

SOURCES = ("stream",)


@dataclass(frozen=True)
class Scope:
    topology: Topology
    code: CodeNames
    look_up: Callable[[str], Any]
    step_name: str | None

    def expression(self, source: str, upstream: Any, *more_variables: str) -> Any:
        """An expression over the records of `upstream`. The builder takes it in place of a function."""
        window = ("window",) if upstream._tip.windowed else ()
        return parse_expression(source, (*RECORD_VARIABLES, *window, *more_variables), self.code)

    def combined(self, template: str, sources: list[str], upstream: Any) -> Any:
        """Several expressions as one, in a template with a %s for each."""
        parts = [self.expression(source, upstream) for source in sources]
        return Expression(
            template % tuple(f"({part.source})" for part in parts),
            frozenset().union(*(part.variables for part in parts)),
            any(part.may_mutate for part in parts),
        )


Verb = Callable[[Scope, Any, Any], Any]


def _records(upstream: Any) -> Stream[Any, Any] | Table[Any, Any]:
    if not isinstance(upstream, Stream | Table):
        raise ValueError("it follows a groupBy, which must be followed by an aggregation such as count")
    return upstream


def _stream(upstream: Any) -> Stream[Any, Any]:
    """A verb that only streams have reads a table's updates."""
    records = _records(upstream)
    return records.to_stream() if isinstance(records, Table) else records


def _grouped(upstream: Any) -> GroupedStream[Any, Any]:
    if not isinstance(upstream, GroupedStream):
        raise ValueError("it needs a groupBy before it; `groupBy: key` keeps the key")
    return upstream


def _with_expression(method: str, reads: Callable[[Any], Any]) -> Verb:
    return lambda scope, upstream, source: getattr(reads(upstream), method)(
        scope.expression(source, upstream)
    )


def _source(scope: Scope, _: None, options: steps.StreamOptions) -> Any:
    return scope.topology.stream(options.topic or options.topics or (), key=options.key, value=options.value)


def _map(scope: Scope, upstream: Any, options: steps.MapOptions) -> Any:
    return _stream(upstream).map(scope.combined("(%s, %s)", [options.key, options.value], upstream))


def _select(scope: Scope, upstream: Any, fields: dict[str, str]) -> Any:
    template = "{" + ", ".join(f"{name!r}: ".replace("%", "%%") + "%s" for name in fields) + "}"
    return _records(upstream).map_values(scope.combined(template, list(fields.values()), upstream))


def _merge(scope: Scope, upstream: Any, names: list[str]) -> Any:
    inputs = [*([upstream] if upstream else []), *map(scope.look_up, names)]
    first, *others = map(_stream, dict.fromkeys(inputs))
    return first.merge(*others)


def _repartition(scope: Scope, upstream: Any, options: steps.RepartitionOptions) -> Any:
    return _stream(upstream).repartition(partitions=options.partitions, name=scope.step_name)


def _count(_: Scope, upstream: Any, options: steps.CountOptions) -> Any:
    return _grouped(upstream).count(store=options.store)


def _reduce(scope: Scope, upstream: Any, options: steps.ReduceOptions) -> Any:
    return _grouped(upstream).reduce(scope.expression(options.add, upstream, "acc"), store=options.store)


def _to(_: Scope, upstream: Any, options: steps.SinkOptions) -> Any:
    _records(upstream).to(options.topic, key=options.key, value=options.value)
    # A step after `to` reads what was written, so two sinks in a row need no names.
    return upstream


VERBS: dict[str, Verb] = {
    "stream": _source,
    **{method: _with_expression(method, _records) for method in ("filter", "map_values")},
    **{
        method: _with_expression(method, _stream)
        for method in ("flat_map_values", "select_key", "flat_map", "peek", "foreach", "group_by")
    },
    "map": _map,
    "select": _select,
    "merge": _merge,
    "repartition": _repartition,
    "count": _count,
    "reduce": _reduce,
    "to_stream": lambda _, upstream, __: _stream(upstream),
    "to": _to,
    "print": lambda _, upstream, __: _records(upstream).print(),
}
