"""Puts `repartition` steps that a later topology added into an earlier one that runs again.

Records may wait in such a step's topic, and the stores behind it may have another count than their source.
"""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import msgspec

from headrace._compile.graph.graph import Graph
from headrace._compile.graph.nodes import Node, Repartition


class KeptStep(msgspec.Struct, frozen=True):
    """Where a `repartition` step is. Nodes are numbered in their order, leaving out all such steps."""

    name: str
    parent: int
    children: tuple[int, ...]
    windowed: bool


class Outline:
    """A topology's nodes as they are written, apart from its `repartition` steps."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._graph = Graph(nodes)
        self._others = [node for node in nodes if not _is_step(node)]
        self._numbers = {node.id: number for number, node in enumerate(self._others)}
        for node in filter(_is_step, nodes):
            self._numbers[node.id] = self._numbers[node.parents[0]]

    @property
    def digest(self) -> str:
        """Functions are left out. As after any edit, a record that waits meets the new ones."""
        shape = [
            (type(node).__name__, getattr(node, "kind", ""), node.store_names, self._parents(node))
            for node in self._others
        ]
        return hashlib.blake2s(msgspec.json.encode(shape), digest_size=8).hexdigest()

    def steps(self, named: Graph) -> list[KeptStep]:
        """`named` has the same ids, and the names that the plan has given."""
        names = {node.id: node.name or "" for node in named.of_type(Repartition)}
        return [
            KeptStep(names[node.id], self._numbers[node.id], self._children(node), node.windowed)
            for node in filter(_is_step, self._graph)
        ]

    def with_steps(self, steps: Iterable[KeptStep]) -> list[Node]:
        nodes = [*self._graph]
        for step in steps:
            nodes = Outline(nodes)._with_step(step)
        return nodes

    def _with_step(self, step: KeptStep) -> list[Node]:
        nodes, children = [*self._graph], [self._others[number] for number in step.children]
        if not children:
            return nodes
        above = self._graph[next(each for each in children[0].parents if self._numbers[each] == step.parent)]
        added = Repartition(
            id=max(node.id for node in nodes) + 1,
            step=f"the repartition {step.name!r}",
            # A processor may forward to its child by name.
            step_name=children[0].step_name if above.runs_a_processor else None,
            parents=(above.id,),
            delay=above.delay,
            windowed=step.windowed,
            name=step.name,
            keeps_null_keys=True,
        )
        ids = [node.id for node in nodes]
        nodes.insert(ids.index(children[0].id), added)
        return [_below(node, above, added, {child.id for child in children}) for node in nodes]

    def _parents(self, node: Node) -> list[int]:
        return [self._numbers[parent] for parent in node.parents]

    def _children(self, step: Node) -> tuple[int, ...]:
        below = self._graph.descendants(step, through=_is_step)
        return tuple(sorted(self._numbers[node.id] for node in below if not _is_step(node)))


def _is_step(node: Node) -> bool:
    return isinstance(node, Repartition) and node.keeps_null_keys and not (node.shareable or node.relays)


def _below(node: Node, above: Node, added: Node, children: Collection[int]) -> Node:
    if node.id not in children:
        return node
    return replace(node, parents=tuple(added.id if each == above.id else each for each in node.parents))
