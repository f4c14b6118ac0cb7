"""globalTable. Each thread loads it, outside any task, through the steps that reshape it."""

import functools
import hashlib
import uuid
from dataclasses import replace
from typing import Any

from headrace._api.user_code.expressions import Expression
from headrace._api.user_code.functions import KEY_AND_VALUE, VALUE, as_function
from headrace._compile.graph.draft import Tip
from headrace._compile.graph.nodes import GlobalSource, Transform, TransformKind
from headrace._verbs.kit.scope import Scope
from headrace._verbs.kit.sources import SourceOptions, source_arguments
from headrace._verbs.kit.verb import Verb
from headrace.model.base import Name, TopicName


class GlobalTableOptions(SourceOptions):
    topic: TopicName
    """The topic to read."""
    store: Name
    """The name of the store that holds the rows."""


def _global_table(scope: Scope, options: GlobalTableOptions) -> Any:
    return scope.topology.global_table(options.topic, store=options.store, **source_arguments(scope, options))


def stored_table(tip: Tip) -> GlobalSource:
    """A global table has one store, and so one shape: that of its last step."""
    table = tip.draft.nodes[tip.node.id]
    assert isinstance(table, GlobalSource)
    if table is not tip.node:
        raise ValueError(
            f"the global table {table.store!r} is stored only as {table.steps[-1].step} leaves it: "
            "use the result of that step"
        )
    return table


def reshape(tip: Tip, kind: TransformKind, function: object) -> Tip:
    draft, table = tip.draft, stored_table(tip)
    if reader := next((node for node in draft.nodes if table.store in node.global_stores), None):
        raise ValueError(
            f"the global table {table.store!r} has one shape, which {reader.step} already reads: "
            "reshape it before that step"
        )
    checked = as_function(function, VALUE if kind == "map_values" else KEY_AND_VALUE)
    step = Transform(kind=kind, function=checked, step=draft.label)
    draft.nodes[table.id] = reshaped = replace(table, steps=(*table.steps, step))
    return replace(tip, node=reshaped)


def shape_mark(table: GlobalSource) -> str:
    """Files that were written under another mark may hold rows of another shape."""
    if not table.steps:
        return ""
    functions = [table.timestamp, *(step.function for step in table.steps)]
    if not all(each is None or (isinstance(each, Expression) and not each.may_mutate) for each in functions):
        # What the user's own code computes cannot be compared.
        return _this_process()
    sources = [each.source if isinstance(each, Expression) else None for each in functions]
    described = repr([sources, [step.kind for step in table.steps], table.timestamp_unit])
    return f" {hashlib.sha256(described.encode()).hexdigest()}"


@functools.cache
def _this_process() -> str:
    return f" {uuid.uuid4()}"


VERBS = [
    Verb(
        "globalTable",
        GlobalTableOptions,
        _global_table,
        "Reads a whole topic into every thread before processing starts, for joins by any key.",
        is_source=True,
    )
]
