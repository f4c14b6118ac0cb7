"""Rewrites of the graph that leave every final result as it was."""

from dataclasses import replace

from headrace._api.user_code.expressions import Expression
from headrace._compile.graph.graph import Graph
from headrace._compile.graph.nodes import Fused, Node, Repartition, Transform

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
    if any(graph[parent].runs_a_processor for parent in node.parents):
        # A processor may forward to just one of them, by name.
        return None
    if isinstance(node, Repartition) and node.shareable:
        return (node.parents, node.keeps_null_keys, node.relays)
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
    # A run stays where its first step was, which keeps the order of branches, and takes its last step's id.
    nodes: list[Node] = []
    open_runs: dict[int, int] = {}
    for node in graph:
        if not isinstance(node, Transform):
            nodes.append(node)
            continue
        if (place := open_runs.get(node.parents[0])) is None:
            place = len(nodes)
            nodes.append(Fused(step=node.step, step_name=node.step_name, parents=node.parents, transforms=()))
        run = nodes[place]
        assert isinstance(run, Fused)
        nodes[place] = replace(run, id=node.id, delay=node.delay, transforms=(*run.transforms, node))
        if len(graph.children(node)) == 1 and len(run.transforms) + 1 < _MAX_FUSED:
            open_runs[node.id] = place
    return Graph(nodes)
