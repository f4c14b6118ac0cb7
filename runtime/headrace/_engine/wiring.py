"""Builds the processors of one task, and connects them."""

from collections import defaultdict
from typing import Any

from headrace._compile.graph import nodes
from headrace._compile.plan.plan import SubTopology
from headrace._engine.entrances import respelled_inputs
from headrace._engine.homes import PARTITIONERS
from headrace._engine.outward.lookahead import Lookahead
from headrace._verbs.kit.base import TaskProcessor
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.upgrades import set_upgraders, upgrading
from headrace._verbs.kit.verb import Built, Receiver, build
from headrace._verbs.process.runner import ProcessorRunner
from headrace._verbs.process.stores import UserStore
from headrace._verbs.process.verb import Process


class Wiring:
    def __init__(self, sub_topology: SubTopology, context: Context) -> None:
        self._context = context
        self._children: dict[int, list[tuple[str | None, Receiver]]] = defaultdict(list)
        self._user_stores: dict[str, UserStore] = {}
        self.lookahead = lookahead = Lookahead(sub_topology, context) if sub_topology.calls else None
        set_upgraders(sub_topology.nodes, context)
        processors = {}
        # Children first, so that each node is built around the calls that follow it.
        for node in reversed(sub_topology.nodes):
            built = self._build(node)
            if isinstance(built, TaskProcessor):
                processors[node.id], built = built, respelled_inputs(node, built, context)
            receivers = built if isinstance(built, list) else [built]
            for parent, receiver in reversed(list(zip(node.parents, receivers, strict=True))):
                receiver = upgrading(context.plan.graph[parent], node, context, receiver)
                # Here a repartition is the end that is written, though its other end may feed a call.
                is_ahead = (
                    lookahead and node.id in lookahead.ahead and not isinstance(node, nodes.Repartition)
                )
                if lookahead and parent in lookahead.ahead and not is_ahead:
                    receiver = lookahead.noting(receiver)
                self._children[parent].insert(0, (node.step_name, receiver))
        self.processors: dict[int, TaskProcessor] = dict(reversed(processors.items()))
        """By node, parents first."""

    def entrance(self, topic: str, feed: nodes.Node) -> Receiver:
        if self.lookahead is not None and feed.id in self.lookahead.ahead:
            return self.lookahead.entrance(topic, self.below(feed))
        return self.below(feed)

    def below(self, node: nodes.Node) -> Receiver:
        """One call that takes a record through each of a node's children in turn, depth first."""
        receivers = [receiver for _, receiver in self._children[node.id]]
        if len(receivers) == 1:
            return receivers[0]
        branches = [*map(self._context.isolated, receivers[:-1]), *receivers[-1:]]

        def fan_out(*record: Any) -> None:
            for branch in branches:
                branch(*record)

        return fan_out

    def _build(self, node: nodes.Node) -> Built:
        if isinstance(node, nodes.Call) and self.lookahead is not None:
            return self.lookahead.calling(node, self.below(node))
        if isinstance(node, Process):
            children = self._children[node.id]
            return ProcessorRunner(node, self._context, children, self._user_stores, PARTITIONERS)
        return build(node, self._context, self.below(node))
