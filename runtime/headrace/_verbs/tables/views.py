"""The steps on a table that keep no state."""

from dataclasses import dataclass
from typing import Any

from headrace._api.user_code.functions import Function
from headrace._compile.graph.nodes import Node, TableTransform, ToStream, ToTable
from headrace._compile.graph.old_values import is_looked_up, view_reads_metadata
from headrace._compile.plan.analysis import needs_old_values
from headrace._serdes.identity.equality import same_key
from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import encode_key
from headrace._verbs.kit.codegen import compile_function
from headrace._verbs.kit.context import Context, Forward, ForwardUpdate
from headrace._verbs.kit.lookups import row_function
from headrace._verbs.kit.verb import NoOptions, Verb, build


@dataclass(frozen=True, kw_only=True)
class Regroup(Node):
    """Turns a table's update into [value to add, value to take out] under each new key."""

    function: Function

    shown_as = "old and new rows under their new keys"
    cargo = "tableUpdates"
    reads_old_values = True


@build.register
def to_stream(node: ToStream, context: Context, forward: Forward) -> ForwardUpdate:
    if node.automatic:
        graph = context.plan.graph
        copy = next(each for each in graph.descendants(node) if isinstance(each, ToTable))
        if copy.history is not None:
            context.copies[graph[node.parents[0]].store_names[0]].append(forward)
    return lambda key, value, timestamp, headers, _old: forward(key, value, timestamp, headers)


@build.register
def table_transform(node: TableTransform, context: Context, forward: ForwardUpdate) -> ForwardUpdate:
    apply = row_function(node, context)
    graph = context.plan.graph
    unsure = view_reads_metadata(graph, node) or (context.cached and is_looked_up(graph, node))
    filters = node.kind == "filter" and not unsure
    needs_old = filters or needs_old_values(context.plan, node)

    def update(key: Any, new: Any, timestamp: int, headers: Headers, old: Any) -> None:
        old = apply(key, old, timestamp, headers) if needs_old else None
        new = apply(key, new, timestamp, headers)
        # A row that never passed the filter needs no tombstone.
        if not (filters and new is None and old is None):
            forward(key, new, timestamp, headers, old)

    return update


@build.register
def regroup(node: Regroup, context: Context, forward: Forward) -> ForwardUpdate:
    group_of = compile_function(context, node.step, node.function, node.windowed)
    below = context.plan.graph.descendants(node, through=lambda other: not other.store_names)
    # In such a store, each spelling may be a group of its own.
    is_old = any(context.plan.placement.old_stores.intersection(other.store_names) for other in below)

    def same_group(one: Any, other: Any) -> bool:
        return encode_key(one) == encode_key(other) or (not is_old and same_key(one, other))

    def update(key: Any, new: Any, timestamp: int, headers: Headers, old: Any) -> None:
        old_group, new_group = (
            None if v is None else group_of(key, v, timestamp, headers) for v in (old, new)
        )
        # Within one group, both halves travel together, so that no half-done result is seen.
        if old_group is not None and same_group(old_group, new_group):
            return forward(new_group, [new, old], timestamp, headers)
        if old_group is not None:
            forward(old_group, [None, old], timestamp, headers)
        return None if new_group is None else forward(new_group, [new, None], timestamp, headers)

    return update


VERBS = [
    Verb(
        "toStream",
        NoOptions,
        lambda scope, _: scope.stream(),
        "Turns a table into the stream of its updates.",
    )
]
