"""Questions about what lies below a table, which decide how much work it can leave out."""

from headrace._topology.nodes import Fused, Node, Sink, TableTransform, ToStream, Transform
from headrace._topology.plan import Plan

_KEEP_EVERY_KEY = ("map_values", "peek", "print")


def may_coalesce(plan: Plan, table: Node) -> bool:
    """Whether a key's last update can stand for the earlier ones, with no change to a final result.

    It cannot where the updates are counted, filtered or rekeyed as a stream. Nor where a later step
    may fail and be skipped, since that must take back the very record that caused it.
    """
    if plan.settings.on_error != "fail":
        return all(isinstance(node, ToStream | Sink) for node in plan.graph.descendants(table))
    streams = [node for node in plan.graph.descendants(table) if isinstance(node, ToStream)]
    return all(_only_shows_rows(node) for stream in streams for node in plan.graph.descendants(stream))


def _only_shows_rows(node: Node) -> bool:
    if isinstance(node, Fused):
        return all(map(_only_shows_rows, node.transforms))
    return isinstance(node, Sink) or (isinstance(node, Transform) and node.kind in _KEEP_EVERY_KEY)


def needs_old_values(plan: Plan, table: Node) -> bool:
    """Whether a step below reads the value that an update replaces."""
    below = plan.graph.descendants(table, through=lambda node: isinstance(node, TableTransform))
    return any(isinstance(node, TableTransform) and node.kind == "filter" for node in below)
