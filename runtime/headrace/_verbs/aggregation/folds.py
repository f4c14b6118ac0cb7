"""Turns an aggregation's functions into calls on an accumulator, which is None for a new group."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from headrace._api.folds import Top
from headrace._api.user_code.functions import Function
from headrace._compile.plan.analysis import needs_old_values
from headrace._serdes.records import Headers
from headrace._serdes.values.copying import deep_copy
from headrace._verbs.aggregation import field_folds, rankings
from headrace._verbs.aggregation.members import Distinct
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.kit.codegen import RECORD, FunctionWriter
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.failures import StepError

Step = Callable[[Any, Any, Any, int, Headers], Any]
"""Takes the accumulator and a record, and returns the new accumulator."""


@dataclass(frozen=True)
class Folder:
    add: Step
    subtract: Step
    merge: Callable[[Any, Any, Any, int, Headers], Any]
    """Like add, with another accumulator in place of the value."""


def compile_fold(
    node: Aggregate, context: Context, members: Distinct | None = None, in_place: bool = False
) -> Folder:
    """`in_place` is for a caller whose accumulators all come from `add`, and are held by nothing else."""
    fold = node.fold
    if fold.top is not None:
        return _compile_top(node, fold.top, context, members)
    if fold.kind == "count":
        return Folder(
            lambda acc, _key, _value, _timestamp, _headers: 1 if acc is None else acc + 1,
            lambda acc, *_: acc - 1,
            lambda acc, _key, other, *_: (acc or 0) + other,
        )
    if fold.kind == "fields":
        add = field_folds.compile_step(node, context, members, "+", in_place)
        subtract = field_folds.compile_step(node, context, members, "-") if node.retracts else add
        return Folder(add, subtract, field_folds.compile_merge(node, context))
    assert fold.add is not None
    add = _compile(node, fold.add, context)
    subtract, merge = (_compile(node, f, context) if f else add for f in (fold.subtract, fold.merge))
    return Folder(add, subtract, merge)


def write_add(node: Aggregate, folder: Folder, context: Context, writer: FunctionWriter) -> None:
    """Adds the record to `_hr_acc`, which is not None. A simple fold needs no call for it."""
    fold, writer.step = node.fold, node.step
    if fold.kind == "count":
        return writer.line("_hr_acc += 1")
    if fold.add is None or fold.add is fold.merge or context.isolates:
        return writer.line(f"_hr_acc = {writer.bind(folder.add)}(_hr_acc, {', '.join(RECORD)})")
    with writer.blaming(node.step):
        return writer.line(f"_hr_acc = {writer.call(fold.add, names={'acc': '_hr_acc'})}")


def result_function(node: Aggregate) -> Callable[[Any], Any] | None:
    """What turns an accumulator into the table's value, or None if it already is that."""
    if node.fold.top is not None:
        return rankings.ranked_values
    return field_folds.finisher(node) if node.fold.kind == "fields" else None


def _compile_top(node: Aggregate, top: Top, context: Context, members: Distinct | None) -> Folder:
    ranking = rankings.ranking_for(node, context, members, "", top.limit, top.order == "descending")

    def compile_step(change: Callable[..., Any]) -> Step:
        writer = FunctionWriter(context, ("acc", *RECORD))
        writer.line(f"if acc is None: acc = {writer.bind(rankings.EMPTY)}")
        with writer.blaming(node.step):
            writer.line(
                f"if value is not None: acc = {writer.bind(change)}(acc, value, {writer.call(top.by)})"
            )
        # A table's group goes with its last row.
        writer.line("return acc if acc[0] else None" if node.retracts else "return acc")
        return writer.finish()

    def merge(acc: Any, _key: Any, other: Any, *_: Any) -> Any:
        try:
            return rankings.merge_rankings(top.limit, acc or rankings.EMPTY, other)
        except TypeError as error:
            raise StepError(node.step) from error

    add = compile_step(ranking.add)
    subtract = compile_step(ranking.subtract) if isinstance(ranking, rankings.TableRanking) else add
    return Folder(add, subtract, merge)


def _compile(node: Aggregate, function: Function, context: Context) -> Step:
    writer = FunctionWriter(context, ("acc", *RECORD))
    copy = writer.bind(deep_copy) if context.isolates else ""
    with writer.blaming(node.step):
        if node.fold.init is None:
            writer.line(f"if acc is None: return {copy}(value)")
        else:
            writer.line(f"if acc is None: acc = {copy}({writer.call(node.fold.init)})")
        if function.may_mutate and context.isolates:
            # The old accumulator must survive a change in place if it may be put back or retracted.
            if context.journal is not None or needs_old_values(context.plan, node):
                writer.line(f"acc = {copy}(acc)")
            # One value may go into many windows, and a function may keep it or change it.
            if node.window is not None and node.window.type != "tumbling":
                writer.line(f"value = {copy}(value)")
        if function is node.fold.merge:
            writer.line("left = acc; right = other = value")
        writer.line(f"return {writer.call(function)}")
    return writer.finish()
