"""What the YAML verbs that keep state ask of the builder."""

import ast
from collections.abc import Callable
from typing import Any, get_args

from headrace._api.dsl.stream import Stream
from headrace._api.dsl.table import GlobalTable, Table
from headrace._api.folds import Field, FieldKind
from headrace._api.processors import StoreSpec
from headrace._api.user_code.expressions import RECORD_VARIABLES, parse_tree
from headrace._compile.yaml.scope import Scope, Verb, as_records
from headrace._errors import BadValueError
from headrace.model import stateful_options as spec


def _aggregation(method: str, functions: Callable[[Scope, Any], dict[str, Any]]) -> Verb:
    def verb(scope: Scope, options: spec.CountOptions) -> Any:
        aggregate = getattr(scope.grouped(), method)
        table = aggregate(**functions(scope, options), store=options.store, output_mode=options.output_mode)
        # Final results never change, so later steps take them as independent records.
        return table.to_stream() if options.output_mode == "append" else table

    return verb


def _reduce(scope: Scope, options: spec.ReduceOptions | spec.AggregateOptions) -> dict[str, Any]:
    return {
        "add": scope.expression(options.add, "acc"),
        "subtract": scope.expression(options.subtract, "acc"),
    }


def _aggregate(scope: Scope, options: spec.AggregateOptions) -> dict[str, Any]:
    return {
        **_reduce(scope, options),
        "init": scope.over(options.init, "key"),
        "merge": scope.over(options.merge, "key", "acc", "other", "value", "left", "right"),
        "fields": {name: _field(scope, name, source) for name, source in (options.fields or {}).items()},
    }


def _field(scope: Scope, name: str, source: str) -> Field:
    kinds = get_args(FieldKind)
    match parse_tree(source):
        case ast.Call(ast.Name("count"), [], []):
            return Field.count()
        case ast.Call(ast.Name(kind), [argument], []) if kind in kinds:
            return getattr(Field, kind)(scope.expression(ast.unparse(argument)))  # type: ignore[no-any-return]
    raise BadValueError(
        f"the field {name} must be count(), or one of {', '.join(kinds)} around one expression; "
        "compute anything else in a select after it",
        source,
    )


def _join(scope: Scope, options: spec.JoinOptions) -> Any:
    left: Any = scope.records()
    right = scope.look_up(options.with_)
    if not isinstance(right, GlobalTable):
        as_records(right)
    variables = [name for name in RECORD_VARIABLES if name != "value"]
    joiner = scope.over(options.value, "left", "right", *variables, *scope.window_variable)
    given = {
        name: getattr(options, name) for name in ("type", "store", "before", "after", "grace", "late_topic")
    }
    foreign_key = scope.expression(options.foreign_key, "left")
    if isinstance(left, Table) and isinstance(right, Table):
        return left._join(right, joiner, foreign_key=foreign_key, **given)
    if isinstance(left, Table):
        kind = "stream" if isinstance(right, Stream) else "global table"
        raise ValueError(
            f"a table cannot be joined with a {kind}: put toStream before the join, or swap the sides"
        )
    return left.join(right, joiner, foreign_key=foreign_key, **given)


def _drop_duplicates(scope: Scope, options: spec.DropDuplicatesOptions) -> Any:
    return scope.stream().drop_duplicates(**dict(options) | {"by": scope.expression(options.by)})


def _group_state(method: str) -> Verb:
    return lambda scope, options: getattr(scope.grouped_stream(), method)(
        **dict(options) | {"function": scope.over(options.function)}
    )


def _process(scope: Scope, options: spec.ProcessOptions) -> Any:
    stores = [StoreSpec(**dict(store)) for store in options.stores]
    return scope.stream().process(scope.over(options.processor), stores=stores)


STATEFUL_VERBS: dict[str, Verb] = {
    "to_table": lambda scope, options: scope.stream().to_table(store=options.store),
    "window": lambda scope, options: scope.grouped_stream().window(**dict(options)),
    "count": _aggregation("count", lambda *_: {}),
    "reduce": _aggregation("reduce", _reduce),
    "aggregate": _aggregation("aggregate", _aggregate),
    "join": _join,
    "drop_duplicates": _drop_duplicates,
    "map_groups_with_state": _group_state("map_groups_with_state"),
    "flat_map_groups_with_state": _group_state("flat_map_groups_with_state"),
    "process": _process,
}
