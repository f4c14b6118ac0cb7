"""Which inputs of a graph must have equal keys in equal partitions."""

from dataclasses import dataclass

from headrace._compile.graph.graph import Graph
from headrace._compile.graph.nodes import Node, Repartition, Source
from headrace._serdes.serde_choices import RegistrySerde

Feed = Source | Repartition


@dataclass(frozen=True)
class KeyGroup:
    feeds: list[Feed]
    stores: frozenset[str]

    @property
    def sources(self) -> list[Source]:
        return [feed for feed in self.feeds if isinstance(feed, Source)]

    @property
    def leader(self) -> Source | None:
        """The source whose key serde places the group's keys. The order of the steps has no say in it."""
        return min(self.sources, key=placing_serde, default=None)


def has_no_lasting_bytes(source: Source) -> bool:
    """Whether its keys are written with something else that may change: an envelope, or a schema's id."""
    return source.envelope is not None or isinstance(source.key_serde, RegistrySerde)


def placing_serde(source: Source) -> str:
    is_text = has_no_lasting_bytes(source) and not isinstance(source.key_serde, str)
    return "string" if is_text else str(source.key_serde)


def key_groups(graph: Graph) -> list[KeyGroup]:
    groups: list[tuple[dict[int, Feed], set[str]]] = []
    for node, feeds in keyed_feeds(graph):
        by_id, stores = {feed.id: feed for feed in feeds}, set(node.store_names)
        for other in [other for other in groups if other[0].keys() & by_id.keys()]:
            groups.remove(other)
            by_id, stores = by_id | other[0], stores | other[1]
        groups.append((by_id, stores))
    return [KeyGroup([by_id[each] for each in sorted(by_id)], frozenset(stores)) for by_id, stores in groups]


def is_keyed(node: Node) -> bool:
    return bool(node.store_names) or node.looks_up


def is_join(keyed: Node) -> bool:
    """Whether the keys of its parents meet as users wrote them. Requests are routed to the rows they want."""
    return len(keyed.parents) > 1 and keyed.round_trip != "answers"


def keyed_feeds(graph: Graph) -> list[tuple[Node, list[Feed]]]:
    """Each node that looks things up by key, with the inputs of all who share its stores."""
    keyed = [node for node in graph if is_keyed(node)]
    feeds = {node.id: graph.feeds(node) for node in keyed}
    return [
        (node, [feed for other in keyed if _share(node, other) for feed in feeds[other.id]]) for node in keyed
    ]


def needs_equal_keys_together(graph: Graph, node: Node) -> bool:
    """Whether the node, or one below it in its sub-topology, keeps or looks up rows by these keys."""
    if (needs := node.needs_keys_together) is not None:
        return needs
    return any(needs_equal_keys_together(graph, child) for child in graph.children(node))


def _share(one: Node, other: Node) -> bool:
    return one is other or not set(one.store_names).isdisjoint(other.store_names)
