"""When the value that a table's update replaces cannot be relied on."""

from collections.abc import Sequence

from headrace._api.user_code.functions import reads_metadata
from headrace._compile.graph.graph import Graph
from headrace._compile.graph.nodes import Node, TableTransform


def view_reads_metadata(nodes: Graph | Sequence[Node], table: Node) -> bool:
    """An old value is computed again with the new record's timestamp and headers, and so may differ."""
    while isinstance(table, TableTransform) or table.holds_updates:
        if any(map(reads_metadata, table.functions())):
            return True
        table = nodes[table.parents[0]]
    return False


def is_looked_up(graph: Graph, table: Node) -> bool:
    """Such a join reads the store, so it may have seen a value whose update was held back and replaced."""
    readers = graph.descendants(table, through=lambda node: isinstance(node, TableTransform))
    return any(node.joins_tables for node in readers)
