"""Rewrites of the graph that leave every final result as it was."""

from dataclasses import replace

from headrace._topology.expressions import Expression
from headrace._topology.graph import Graph
from headrace._topology.nodes import Fused, Node, Repartition, Transform

# Python compiles at most 20 nested blocks, and a step in a fused function may open one.
_MAX_FUSED = 16


def optimize(graph: Graph) -> Graph:
    return _fuse(_share_repartitions(graph))


def _share_repartitions(graph: Graph) -> Graph:
    """Steps that need the same records under the same key read one topic."""
    first_of_kind: dict[object, int] = {}
    replaced: dict[int, int] = {}
    kept = []
    for original in graph:
        node = replace(original, parents=tuple(replaced.get(parent, parent) for parent in original.parents))
        kind = _shareable_kind(node, graph)
        if kind is not None and first_of_kind.setdefault(kind, node.id) != node.id:
            replaced[node.id] = first_of_kind[kind]
        else:
            kept.append(node)
    return Graph(kept)


def _shareable_kind(node: Node, graph: Graph) -> object:
    if isinstance(node, Repartition) and node.shareable:
        return (node.parents, node.partitions)
    if (
        isinstance(node, Transform)
        and node.kind == "select_key"
        and isinstance(node.function, Expression)
        and not node.function.may_mutate
        and all(isinstance(child, Repartition) for child in graph.children(node))
    ):
        return (node.parents, node.function)
    return None


def _fuse(graph: Graph) -> Graph:
    nodes: dict[int, Node] = {}
    for node in graph:
        if isinstance(node, Transform):
            parent = nodes[node.parents[0]]
            if isinstance(parent, Fused) and len(graph.children(parent)) == 1 and _has_room(parent):
                del nodes[parent.id]
                node = replace(parent, id=node.id, transforms=(*parent.transforms, node))
            else:
                node = Fused(id=node.id, step=node.step, parents=node.parents, transforms=(node,))
        nodes[node.id] = node
    return Graph(nodes.values())


def _has_room(fused: Fused) -> bool:
    return len(fused.transforms) < _MAX_FUSED
