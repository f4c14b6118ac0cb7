"""The nodes that a plan adds by itself, so that keys meet and no join waits for its own results."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

from headrace._compile.graph.graph import Graph
from headrace._compile.graph.key_groups import key_groups, needs_equal_keys_together
from headrace._compile.graph.nodes import (
    Node,
    Repartition,
    Source,
    Stateful,
    TableTransform,
    ToStream,
    ToTable,
)
from headrace._compile.graph.parts import looping_repartitions
from headrace._compile.graph.sensitivity import order_sensitive
from headrace.model.signatures import BY_KEY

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
    partitioners: Mapping[str, str] = field(default_factory=dict)
    """By store, the hash that places its keys. A store has none until a record or a repartition needs one."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """By store, how many partitions it is kept in. A new store has none."""
    generations: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """By the key of a signature, the resize that gave it its topic. The first topic is of generation 0."""
    widths: frozenset[tuple[str, int]] = frozenset()
    """Each partition count that a topic has had, of those whose keys and own event times reach a store."""

    def measuring(self, widths: Iterable[tuple[str, int]]) -> "Placement":
        return replace(self, widths=self.widths.union(widths))

    def is_widened(self, source: Source) -> bool:
        return any(count > 1 for count in Counter(t for t, _ in self.widths if t in source.topics).values())

    def moving(self, topics: Iterable[str]) -> "Placement":
        return replace(self, moved=self.moved.union(topics))

    def following(self, partitioner: str, stores: Iterable[str]) -> "Placement":
        """A store that has a partitioner keeps it."""
        return replace(self, partitioners={**dict.fromkeys(stores, partitioner), **self.partitioners})

    def partitioner(self, stores: Iterable[str]) -> str | None:
        return min((self.partitioners[store] for store in stores if store in self.partitioners), default=None)


def place(graph: Graph, placement: Placement) -> Graph:
    if _has_avoidable_loops(graph):
        groups = [group for group in key_groups(graph) if group.stores & placement.old_stores]
        old = {feed.id for group in groups for feed in group.feeds}
        meetings = [node for node in graph if len(node.parents) > 1 and node.round_trip != "answers"]
        for meeting in [node for node in meetings if old.isdisjoint(feed.id for feed in graph.feeds(node))]:
            graph = _out_of_its_loop(graph, meeting.id, placement.missed_copies)
    for source in graph.of_type(Source):
        if moved := placement.moved.intersection(source.topics):
            name = f"{min(moved)[:_LONGEST_STEM]}{BY_KEY}"
            if needs_equal_keys_together(graph, source):
                graph = _repartitioned(graph, source, name, placement.is_widened(source))
            elif placement.is_widened(source):
                graph = Graph(_taking_over(graph, node, source, name) for node in graph)
    return graph


def free_name(name: str, taken: Iterable[str | None]) -> str:
    taken = set(taken)
    return next(each for n in count(1) if (each := name if n == 1 else f"{name}-{n}") not in taken)


def copied_tables(graph: Graph) -> dict[str, str]:
    """By the store of each copy, that of its table."""
    copies = [node for node in graph.of_type(ToTable) if node.automatic]
    return {
        copy.store: next(
            n for n in graph.ancestors(copy) if n.store_names and not n.holds_updates
        ).store_names[0]
        for copy in copies
    }


def _stored_table(graph: Graph, table: Node) -> tuple[Stateful, list[TableTransform]]:
    """The store behind a table, and the steps between the two."""
    views: list[TableTransform] = []
    while isinstance(table, TableTransform):
        views.insert(0, table)
        table = graph[table.parents[0]]
    assert isinstance(table, Stateful)
    return table, views


def _taking_over(graph: Graph, node: Node, source: Source, name: str) -> Node:
    """A step with the name of a widened source's topic keeps that topic's order too."""
    if isinstance(node, Repartition) and node.name == name and graph.feeds(node) == [source]:
        return replace(node, by_write_time=True)
    return node


def _repartitioned(graph: Graph, source: Source, name: str, is_widened: bool) -> Graph:
    """As late as can be, so that filters spare the topic, and other branches do not go through it."""
    above: Node = source
    while True:
        keyed = [child for child in graph.children(above) if needs_equal_keys_together(graph, child)]
        if len(keyed) > 1 or not keyed[0].passes_by:
            break
        above = keyed[0]
    node = Repartition(
        name=_free(graph, name), keeps_null_keys=True, step=source.step, by_write_time=is_widened
    )
    late = _inserted(graph, above, [node], {(child.id, above.id) for child in keyed})
    if _last_id(late) not in looping_repartitions(late):
        return late
    # Another branch meets the keyed steps' results.
    return _inserted(graph, source, [node], {(child.id, source.id) for child in graph.children(source)})


def _has_avoidable_loops(graph: Graph) -> bool:
    """Finding the step that closes each loop takes long in a large topology, and most have none."""
    looping = looping_repartitions(graph)
    own = {node.id for join in graph for node in _round_trip(graph, join)}
    looked_up = (feed.id for join in graph if join.looks_up for feed in graph.feeds(join))
    return bool(looping - own) or not looping.isdisjoint(looked_up)


def _out_of_its_loop(graph: Graph, meeting_id: int, missed_copies: frozenset[str]) -> Graph:
    """A task cannot wait for records that it has yet to write.

    So where a join or a merge would close such a loop, as few of its sides as will do come by a topic.
    """
    if not (loop := _loop_closed_by(graph, meeting_id)):
        return graph
    sides = range(len(graph[meeting_id].parents))
    for apart in (*([side] for side in sides), sides):
        way = graph
        for side in apart:
            way = _with_a_side_apart(way, meeting_id, side, min(loop), missed_copies)
        if not _loop_closed_by(way, meeting_id):
            return way
    return graph


def _loop_closed_by(graph: Graph, meeting_id: int) -> set[str]:
    """The repartitions that must be read in order, and that cannot be because of this node."""
    nodes, meeting = [*graph], graph[meeting_id]
    end = [node.id for node in nodes].index(meeting_id)
    if not (looping := looping_repartitions(Graph(nodes[: end + 1]))):
        return set()
    # A foreign-key join is a loop of its own, and starts a few nodes before its last.
    own = _round_trip(graph, meeting)
    before = looping_repartitions(Graph(node for node in nodes[:end] if node not in own))
    closed = looping - before - {node.id for node in own}
    if meeting.looks_up:
        closed |= looping.intersection(feed.id for feed in graph.feeds(meeting))
    closed &= order_sensitive(graph)
    return {node.name or "" for node in graph.of_type(Repartition) if node.id in closed}


def _round_trip(graph: Graph, join: Node) -> list[Node]:
    """A foreign-key join's other nodes, from its answers back to where its left rows ask."""
    trip = [graph[join.parents[1]]] if join.round_trip == "joins" else []
    while trip and trip[-1].round_trip != "asks":
        trip.append(graph[trip[-1].parents[0]])
    return trip


def _with_a_side_apart(
    graph: Graph, meeting_id: int, side: int, loop: str, missed_copies: frozenset[str]
) -> Graph:
    meeting = graph[meeting_id]
    readers = [meeting]
    if trip := _round_trip(graph, meeting):
        readers = [node for node in trip if node.round_trip == "answers"] if side else [meeting, trip[-1]]
    above = graph[readers[0].parents[side]]
    edges = {(reader.id, above.id) for reader in readers}
    is_lookup = meeting.looks_up
    if meeting.joins_tables or (is_lookup and side):
        return _with_a_copy(graph, above, edges, meeting, missed_copies)
    if isinstance(above, Repartition) and len(graph.children(above)) == 1:
        return graph
    stem = f"{_stored_table(graph, graph[meeting.parents[1]])[0].store}-lookups" if is_lookup else None
    name = _free(graph, stem or f"{loop[:_LONGEST_STEM]}-bypass")
    node = Repartition(name=name, keeps_null_keys=True, step=meeting.step, windowed=meeting.windowed)
    return _inserted(graph, above, [node], edges)


def _with_a_copy(
    graph: Graph, view: Node, edges: set[tuple[int, int]], meeting: Node, missed_copies: frozenset[str]
) -> Graph:
    # The copy is of the stored rows, so that an edit to a filter between them leaves it true.
    table, views = _stored_table(graph, view)
    if (name := _free(graph, f"{table.store}-copy")) in missed_copies:
        return graph
    # A record meets the row as of its own time, in the copy as in the table.
    ttl, history = (table.ttl, table.history) if meeting.looks_up else (None, None)
    copy = [
        ToStream(step=meeting.step, rebuilt=True),
        Repartition(step=meeting.step, name=name),
        ToTable(step=meeting.step, store=name, ttl=ttl, history=history, shape=table.shape),
    ]
    return _inserted(graph, table, [*copy, *views], edges)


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
