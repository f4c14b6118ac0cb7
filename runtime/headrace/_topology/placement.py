"""The nodes that a plan adds by itself, so that keys meet and no join waits for its own results."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count

from headrace._topology.graph import Graph
from headrace._topology.key_groups import key_groups, needs_equal_keys_together
from headrace._topology.nodes import (
    Fused,
    GlobalJoin,
    Node,
    Repartition,
    Source,
    Stateful,
    StreamTableJoin,
    TableTransform,
    ToStream,
    ToTable,
    Transform,
)
from headrace._topology.parts import looping_repartitions

# A topic's own name may take all the length that Kafka allows.
_LONGEST_STEM = 80


@dataclass(frozen=True)
class Placement:
    """What an app's past and its topics decide about its plan."""

    moved: frozenset[str] = frozenset()
    """Topics whose source is repartitioned, since their records are not where we would put them."""
    old_stores: frozenset[str] = frozenset()
    """Those that began before keys had one identity. Their rows stay where and as they are."""
    missed_copies: frozenset[str] = frozenset()
    """Copies of tables that cannot be made, since the table has rows that they would lack."""
    scattered: frozenset[tuple[str, int]] = frozenset()
    """Topics of old stores that were seen to be partitioned otherwise, each with its partition count."""

    def moving(self, topics: Iterable[str]) -> "Placement":
        return replace(self, moved=self.moved.union(topics))


def place(graph: Graph, placement: Placement) -> Graph:
    old = {
        feed.id for group in key_groups(graph) if group.stores & placement.old_stores for feed in group.feeds
    }
    joins = [join for join in graph.of_type(StreamTableJoin) if graph.feeds(join)[0].id not in old]
    for join in joins if graph.of_type(Repartition) else ():
        graph = _out_of_its_loop(graph, join.id, placement.missed_copies)
    for source in graph.of_type(Source):
        if (moved := placement.moved.intersection(source.topics)) and needs_equal_keys_together(
            graph, source
        ):
            graph = _repartitioned(graph, source, f"{min(moved)[:_LONGEST_STEM]}-by-key")
    return graph


def free_name(name: str, taken: Iterable[str | None]) -> str:
    taken = set(taken)
    return next(each for n in count(1) if (each := name if n == 1 else f"{name}-{n}") not in taken)


def copied_tables(graph: Graph) -> dict[str, str]:
    """By the store of each copy, that of its table."""
    copies = [node for node in graph.of_type(ToTable) if node.automatic]
    return {
        copy.store: next(n for n in graph.ancestors(copy) if n.store_names).store_names[0] for copy in copies
    }


def _stored_table(graph: Graph, table: Node) -> tuple[Stateful, list[TableTransform]]:
    """The store behind a table, and the steps between the two."""
    views: list[TableTransform] = []
    while isinstance(table, TableTransform):
        views.insert(0, table)
        table = graph[table.parents[0]]
    assert isinstance(table, Stateful)
    return table, views


def _repartitioned(graph: Graph, source: Source, name: str) -> Graph:
    """As late as can be, so that filters spare the topic, and other branches do not go through it."""
    above: Node = source
    while True:
        keyed = [child for child in graph.children(above) if needs_equal_keys_together(graph, child)]
        if len(keyed) > 1 or not isinstance(keyed[0], Transform | Fused | GlobalJoin):
            break
        above = keyed[0]
    node = Repartition(name=_free(graph, name), keeps_null_keys=True, step=source.step)
    late = _inserted(graph, above, [node], {(child.id, above.id) for child in keyed})
    if _last_id(late) not in looping_repartitions(late):
        return late
    # Another branch meets the keyed steps' results.
    return _inserted(graph, source, [node], {(child.id, source.id) for child in graph.children(source)})


def _out_of_its_loop(graph: Graph, join_id: int, missed_copies: frozenset[str]) -> Graph:
    """A task cannot wait for records that it has yet to write, so such a join gets its own sub-topology."""
    if not _loops(graph, join_id):
        return graph
    copied = _with_a_copy(graph, join_id, missed_copies)
    ways = [
        _with_the_stream_apart(graph, join_id),
        copied,
        copied and _with_the_stream_apart(copied, join_id),
    ]
    return next((way for way in ways if way and not _loops(way, join_id)), graph)


def _loops(graph: Graph, join_id: int) -> bool:
    return not looping_repartitions(graph).isdisjoint(feed.id for feed in graph.feeds(graph[join_id]))


def _with_the_stream_apart(graph: Graph, join_id: int) -> Graph | None:
    join = graph[join_id]
    stream, table = graph.parents(join)
    if isinstance(stream, Repartition):
        return None
    name = _free(graph, f"{_stored_table(graph, table)[0].store}-lookups")
    node = Repartition(name=name, keeps_null_keys=True, step=join.step, windowed=join.windowed)
    return _inserted(graph, stream, [node], {(join.id, stream.id)})


def _with_a_copy(graph: Graph, join_id: int, missed_copies: frozenset[str]) -> Graph | None:
    join = graph[join_id]
    # The copy is of the stored rows, so that an edit to a filter between them leaves it true.
    table, views = _stored_table(graph, graph[join.parents[1]])
    if (name := _free(graph, f"{table.store}-copy")) in missed_copies:
        return None
    copy = [
        ToStream(step=join.step, rebuilt=True),
        Repartition(step=join.step, name=name),
        ToTable(step=join.step, store=name),
    ]
    return _inserted(graph, table, [*copy, *views], {(join.id, join.parents[1])})


def _inserted(graph: Graph, above: Node, chain: list[Node], edges: set[tuple[int, int]]) -> Graph:
    """Hangs a chain below a node. Each edge, a child and its parent, then starts at the chain's end."""
    added, parent = [], above.id
    for node_id, node in enumerate(chain, _last_id(graph) + 1):
        added.append(replace(node, id=node_id, parents=(parent,), delay=above.delay, automatic=True))
        parent = node_id
    nodes: list[Node] = []
    for node in graph:
        parents = tuple(parent if (node.id, each) in edges else each for each in node.parents)
        if parents != node.parents:
            nodes, added = nodes + added, []
        nodes.append(replace(node, parents=parents))
    return Graph(nodes)


def _last_id(graph: Graph) -> int:
    return max(node.id for node in graph)


def _free(graph: Graph, name: str) -> str:
    stores = [store for node in graph for store in node.store_names]
    return free_name(name, [*stores, *(node.name for node in graph.of_type(Repartition))])
