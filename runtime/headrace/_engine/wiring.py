"""Builds the processors of one task, and connects them."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from headrace._processors import sinks, stateless, tables
from headrace._processors.aggregation import Aggregation
from headrace._processors.base import StatefulProcessor
from headrace._processors.context import Context
from headrace._topology import nodes
from headrace._topology.plan import SubTopology

Receiver = Callable[..., None]


class Wiring:
    def __init__(self, sub_topology: SubTopology, context: Context) -> None:
        self._context = context
        self._receivers: dict[int, list[Receiver]] = defaultdict(list)
        processors = {}
        # Children first, so that each node is built around the calls that follow it.
        for node in reversed(sub_topology.nodes):
            built = self._build(node)
            if isinstance(built, StatefulProcessor):
                processors[node.id] = built
            receivers = (
                built.inputs() if isinstance(built, StatefulProcessor) else [built] * len(node.parents)
            )
            for parent, receiver in reversed(list(zip(node.parents, receivers, strict=True))):
                self._receivers[parent].insert(0, receiver)
        self.processors: dict[int, StatefulProcessor] = dict(reversed(processors.items()))
        """By node, parents first."""

    def below(self, node: nodes.Node) -> Receiver:
        """One call that takes a record through each of a node's children in turn, depth first."""
        receivers = self._receivers[node.id]
        if len(receivers) == 1:
            return receivers[0]
        branches = [*map(self._context.isolated, receivers[:-1]), *receivers[-1:]]

        def fan_out(*record: Any) -> None:
            for branch in branches:
                branch(*record)

        return fan_out

    def _build(self, node: nodes.Node) -> Receiver | StatefulProcessor:
        context = self._context
        match node:
            case nodes.Sink():
                return sinks.topic_sink(node, context)
            case nodes.Repartition():
                return sinks.repartition_sink(node, context)
            case nodes.Transform():
                return stateless.chain([node], context, self.below(node))
            case nodes.Fused():
                return stateless.chain(node.transforms, context, self.below(node))
            case nodes.Merge():
                return self.below(node)
            case nodes.ToStream():
                return tables.to_stream(self.below(node))
            case nodes.TableTransform():
                return tables.table_transform(node, context, self.below(node))
            case nodes.Aggregate():
                return Aggregation(node, context, self.below(node))
        raise AssertionError(f"no processor for {node}")
