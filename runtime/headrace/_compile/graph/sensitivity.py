"""Where a final result depends on the order in which records arrive."""

from headrace._compile.graph import nodes
from headrace._compile.graph.graph import Graph
from headrace._compile.graph.nodes import Node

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


def _sees_order(graph: Graph, node: Node, seen_below: bool) -> bool:
    """Whether a final result can tell in which order the records of different tasks reach a node."""
    if isinstance(node, nodes.ToStream) and not node.rebuilt:
        # As a stream, each passing value of a row counts, and not only its last.
        return not all(map(only_shows_rows, graph.descendants(node)))
    return seen_below or node.sees_order
