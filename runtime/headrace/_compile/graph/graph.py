"""A topology's nodes, in an order in which parents come first."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from headrace._compile.graph.nodes import Node, Repartition, Source

N = TypeVar("N", bound=Node)


class Graph:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self._nodes = {node.id: node for node in nodes}
        self._children: dict[int, list[Node]] = defaultdict(list)
        for node in self:
            for parent in dict.fromkeys(node.parents):
                self._children[parent].append(node)

    def __iter__(self) -> Iterator[Node]:
        return iter(self._nodes.values())

    def __getitem__(self, node_id: int) -> Node:
        return self._nodes[node_id]

    def of_type(self, kind: type[N]) -> list[N]:
        return [node for node in self if isinstance(node, kind)]

    def parents(self, node: Node) -> list[Node]:
        return [self._nodes[parent] for parent in node.parents]

    def children(self, node: Node) -> list[Node]:
        return self._children[node.id]

    def descendants(self, node: Node, through: Callable[[Node], bool] = lambda _: True) -> list[Node]:
        """Nodes below this one, nearest first, not looking past those that `through` refuses."""
        return _reach(node, self.children, through)

    def ancestors(self, node: Node, through: Callable[[Node], bool] = lambda _: True) -> list[Node]:
        return _reach(node, self.parents, through)

    def feeds(self, node: Node) -> list[Source | Repartition]:
        """The inputs of a node's own sub-topology from which records reach it."""
        above = self.ancestors(node, through=lambda other: not isinstance(other, Repartition))
        return [other for other in above if isinstance(other, Source | Repartition)]


def _reach(
    start: Node, neighbours: Callable[[Node], list[Node]], through: Callable[[Node], bool]
) -> list[Node]:
    found: dict[int, Node] = {}
    frontier = [start]
    for node in frontier:
        for neighbour in neighbours(node):
            if neighbour.id not in found:
                found[neighbour.id] = neighbour
                if through(neighbour):
                    frontier.append(neighbour)
    return list(found.values())
