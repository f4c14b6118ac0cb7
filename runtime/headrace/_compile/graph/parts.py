"""Where a graph falls apart at its repartition topics, and which of the parts feed themselves."""

import functools
from collections import defaultdict

from headrace._compile.graph.graph import Graph
from headrace._compile.graph.nodes import GlobalSource, Repartition

End = tuple[int, bool]
"""A node's id. A repartition has two ends, which may be in different parts: False writes, and True reads."""


def cut(graph: Graph) -> list[set[End]]:
    part: dict[End, set[End]] = {}
    first_users: dict[str, int] = {}
    for node in graph:
        if isinstance(node, GlobalSource):
            continue
        ends = [(parent.id, isinstance(parent, Repartition)) for parent in graph.parents(node)]
        ends += [(first_users.setdefault(store, node.id), False) for store in node.store_names]
        # Smaller parts move into the largest, so that a long topology is not copied for each node.
        *others, joined = sorted([set(), *(part[end] for end in ends if end in part)], key=len)
        for other in [{(node.id, False)}, *(each for each in others if each is not joined)]:
            joined |= other
            part.update(dict.fromkeys(other, joined))
        if isinstance(node, Repartition):
            part[node.id, True] = {(node.id, True)}
    return sorted({id(ends): ends for ends in part.values()}.values(), key=min)


def looping_repartitions(graph: Graph) -> set[int]:
    """Those that are read by a part which feeds them, directly or through other parts."""
    part_of = {end: number for number, ends in enumerate(cut(graph)) for end in ends}
    links = {
        node.id: (part_of[node.id, False], part_of[node.id, True]) for node in graph.of_type(Repartition)
    }

    readers: dict[int, set[int]] = defaultdict(set)
    for writer, reader in links.values():
        readers[writer].add(reader)

    @functools.cache
    def reached_from(start: int) -> set[int]:
        reached, frontier = {start}, [start]
        for part in frontier:
            frontier += readers[part] - reached
            reached |= readers[part]
        return reached

    return {node_id for node_id, (writer, reader) in links.items() if writer in reached_from(reader)}
