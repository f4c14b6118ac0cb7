"""Counters as threads send them, and the ones that a topology has from its start."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from headrace._compile.graph import nodes
from headrace._compile.plan.plan import Plan

Rows = list[tuple[str, str, float]]
"""Each a kind, the step, store or topic that it is about, and a value."""


def added(*parts: Iterable[tuple[str, str, float]]) -> Rows:
    sums: dict[tuple[str, str], float] = {}
    for part in parts:
        for kind, subject, value in part:
            sums[kind, subject] = sums.get((kind, subject), 0) + value
    return [(*name, value) for name, value in sums.items()]


def by_kind(rows: Rows) -> defaultdict[str, dict[str, float]]:
    kinds: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for kind, subject, value in rows:
        kinds[kind][subject] = value
    return kinds


def zeros(plan: Plan) -> Rows:
    """Prometheus sees no increase in a series whose first value is already above 0."""
    return [(kind, subject, 0) for kind, subject in dict.fromkeys(_subjects(plan))]


def outside_steps(plan: Plan) -> list[str]:
    return [node.step for node in plan.graph if isinstance(node, nodes.Call | nodes.Export)]


def _subjects(plan: Plan) -> Iterator[tuple[str, str]]:
    repartitions = [plan.repartition_topic(node) for node in plan.graph.of_type(nodes.Repartition)]
    yield from (("records_in", topic) for topic in (*plan.sources, *repartitions))
    yield from (("records_out", topic) for topic in (*plan.output_topics, *repartitions))
    yield from ((kind, store) for store in plan.stores for kind in ("cache_hits", "cache_misses"))
    for kind in ("outside_records", "outside_retries", "outside_microseconds"):
        yield from ((kind, step) for step in outside_steps(plan))
    for node in plan.graph:
        steps = node.transforms if isinstance(node, nodes.Fused) else (node,)
        yield from (("errors", each.step) for each in steps)
        yield from ((kind, node.step) for kind in node.counted_events)
