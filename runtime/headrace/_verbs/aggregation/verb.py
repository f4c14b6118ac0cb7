"""The options of count, reduce and aggregate, and what runs them."""

import ast
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, cast, get_args

from headrace._api.folds import Field, FieldKind
from headrace._api.user_code.expressions import parse_tree
from headrace._api.windows import WindowType
from headrace._compile.graph.nodes import Repartition
from headrace._errors import BadValueError
from headrace._verbs.aggregation.aggregators import TableAggregator
from headrace._verbs.aggregation.combiner import Combiner, KeyCombiner
from headrace._verbs.aggregation.folds import result_function
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.aggregation.returning import ReturningGroups
from headrace._verbs.kit.context import Context, ForwardUpdate
from headrace._verbs.kit.layouts import Layout, layout_of, table_layout
from headrace._verbs.kit.scope import Scope
from headrace._verbs.kit.upgrades import TABLE_VALUES, Places, UpgradeOptions, upgrade_arguments, values_of
from headrace._verbs.kit.verb import Built, StoreOptions, Verb, build
from headrace._verbs.repartition import combiner_for
from headrace._verbs.windows.counting import CountWindows
from headrace._verbs.windows.layouts import window_layout, window_values
from headrace._verbs.windows.merging import MergingWindows
from headrace._verbs.windows.pane_combiner import PaneCombiner
from headrace._verbs.windows.session import SessionWindows
from headrace._verbs.windows.sliding import SlidingWindows
from headrace.model.base import Duration, Expr, FieldExprs

OutputMode = Literal["update", "append", "complete"]

_WITH_BY = ("minBy", "maxBy")

_WINDOWS: dict[WindowType, Callable[[Aggregate, Context, ForwardUpdate], Built]] = {
    "tumbling": MergingWindows,
    "hopping": MergingWindows,
    "sliding": SlidingWindows,
    "session": SessionWindows,
    "count": CountWindows,
}


class CountOptions(StoreOptions):
    output_mode: OutputMode = "update"
    """update writes each changed row; append writes a window once, when it closes; complete writes every row
    at each commit that changed any row."""
    ttl: Duration | None = None
    """With no window: how long after its last record a group's row is deleted, in event time. Later steps get
    a tombstone. The default is never."""


class ReduceOptions(UpgradeOptions, CountOptions):
    add: Expr
    """Expression that folds value into acc. A key's first value becomes acc as it is."""
    subtract: Expr | None = None
    """For a regrouped table: expression that takes a row's old value out of acc."""


class AggregateOptions(UpgradeOptions, CountOptions):
    fields: FieldExprs | None = None
    """The result's fields, each one of count(); count, countDistinct, sum, min, max, avg, first or
    last(EXPR); or minBy or maxBy(EXPR, BY)."""
    init: Expr | None = None
    """In place of fields: expression for a new group's acc."""
    add: Expr | None = None
    """Expression that folds value into acc."""
    subtract: Expr | None = None
    """For a regrouped table: expression that takes a row's old value out of acc."""
    merge: Expr | None = None
    """For session windows: expression that combines acc with other, the result of a later session."""


def aggregation(
    method: str, functions: Callable[[Scope, Any], dict[str, Any]]
) -> Callable[[Scope, Any], Any]:
    def verb(scope: Scope, options: CountOptions) -> Any:
        aggregate = getattr(scope.grouped(), method)
        common = {"store": options.store, "output_mode": options.output_mode, "ttl": options.ttl}
        table = aggregate(**functions(scope, options), **common)
        # Final results never change, so later steps take them as independent records.
        return table.to_stream() if options.output_mode == "append" else table

    return verb


def _reduce(scope: Scope, options: ReduceOptions | AggregateOptions) -> dict[str, Any]:
    return {
        "add": scope.expression(options.add, "acc"),
        "subtract": scope.expression(options.subtract, "acc"),
        **upgrade_arguments(scope, options),
    }


def _aggregate(scope: Scope, options: AggregateOptions) -> dict[str, Any]:
    return {
        **_reduce(scope, options),
        "init": scope.over(options.init, "key"),
        "merge": scope.over(options.merge, "key", "acc", "other", "value", "left", "right"),
        "fields": {name: _field(scope, name, source) for name, source in (options.fields or {}).items()},
    }


def _field(scope: Scope, name: str, source: str) -> Field:
    kinds = [kind for kind in get_args(FieldKind) if kind not in _WITH_BY]
    match parse_tree(source):
        case ast.Call(ast.Name("count"), [], []):
            return Field.count()
        case ast.Call(ast.Name(kind), arguments, []) if kind in get_args(FieldKind) and len(arguments) == (
            2 if kind in _WITH_BY else 1
        ):
            return Field(cast(FieldKind, kind), *(scope.expression(ast.unparse(each)) for each in arguments))
    raise BadValueError(
        f"the field {name} must be count(), or one of {', '.join(kinds)} around one expression, "
        f"or {' or '.join(_WITH_BY)} around two; compute anything else in a select after it",
        source,
    )


@build.register
def _aggregator(node: Aggregate, context: Context, forward: ForwardUpdate) -> Built:
    if node.window is not None:
        return _WINDOWS[node.window.type](node, context, forward)
    return (TableAggregator if node.retracts else ReturningGroups)(node, context, forward)


@combiner_for.register
def _combiner(aggregate: Aggregate, node: Repartition, context: Context) -> Combiner | None:
    if aggregate.window is None:
        return KeyCombiner(aggregate, node, context)
    # There another task's record could close a window at any moment, and a record crosses at little cost.
    return None if context.in_order else PaneCombiner(aggregate, node, context)


@layout_of.register
def _layout(node: Aggregate, store: str) -> Layout:
    layout = table_layout(node, store) if node.window is None else window_layout(node.window)
    return replace(layout, finish=result_function(node))


@values_of.register
def _values(node: Aggregate, store: str) -> Places:
    return TABLE_VALUES if node.window is None else window_values(node.window, node.stores_its_input)


VERBS = [
    Verb(
        "count",
        CountOptions,
        aggregation("count", lambda *_: {}),
        "Counts the records of each group into a table.",
    ),
    Verb(
        "reduce",
        ReduceOptions,
        aggregation("reduce", _reduce),
        "Folds the values of each group into a table.",
    ),
    Verb(
        "aggregate",
        AggregateOptions,
        aggregation("aggregate", _aggregate),
        "Computes fields such as sum and avg for each group, or folds its values from an initial one.",
    ),
]
