"""Where a final result depends on the order in which records arrive."""

from headrace._compile.graph import nodes
from headrace._compile.graph.graph import Graph
from headrace._compile.graph.nodes import Node

_ALWAYS_SEE_ORDER = (nodes.StreamTableJoin, nodes.Deduplicate, nodes.ToTable)
_KEEP_EVERY_KEY = ("map_values", "peek", "print")


def order_sensitive(graph: Graph) -> set[int]:
    """The nodes at or below which that order can be told."""
    sensitive: set[int] = set()
    for node in reversed([*graph]):
        if _sees_order(graph, node, any(child.id in sensitive for child in graph.children(node))):
            sensitive.add(node.id)
    return sensitive


def only_shows_rows(node: Node) -> bool:
    if isinstance(node, nodes.Fused):
        return all(map(only_shows_rows, node.transforms))
    if isinstance(node, nodes.Repartition):
        return node.relays
    return isinstance(node, nodes.Sink | nodes.Export | nodes.Call) or (
        isinstance(node, nodes.Transform) and node.kind in _KEEP_EVERY_KEY
    )


def follows_time(node: Node) -> bool:
    """Whether anything in the node closes, expires or fires as event time passes."""
    match node:
        case nodes.Aggregate(window=window):
            return window is not None and (window.grace is not None or window.type == "count")
        case nodes.StreamJoin(grace=grace, type=type):
            return grace is not None or type != "inner"
        case nodes.Deduplicate(within=within, delay=delay):
            return within is not None or delay is not None
    return isinstance(node, nodes.WithGroupState | nodes.Process)


def _sees_order(graph: Graph, node: Node, seen_below: bool) -> bool:
    """Whether a final result can tell in which order the records of different tasks reach a node."""
    if follows_time(node):
        # Whether a record is late depends on those before it.
        return True
    match node:
        case nodes.Aggregate(retracts=False, fold=fold):
            return seen_below or fold.kind not in ("count", "fields")
        case nodes.ToStream(rebuilt=False):
            # As a stream, each passing value of a row counts, and not only its last.
            return not all(map(only_shows_rows, graph.descendants(node)))
    return seen_below or isinstance(node, _ALWAYS_SEE_ORDER)
