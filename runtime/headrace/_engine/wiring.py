"""Builds the processors of one task, and connects them.

Processors are built once, each in front of a gate. What lies between them holds no state, and so can be made
again whenever a listener comes or goes. While there is none, no record meets any code for listeners.
"""

import sys
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from headrace._compile.graph import nodes
from headrace._compile.plan.plan import SubTopology
from headrace._engine.entrances import entrances
from headrace._engine.gates import Gate, fan_out
from headrace._engine.homes import PARTITIONERS
from headrace._engine.insight.tap import Tap
from headrace._engine.outward.lookahead import Lookahead
from headrace._verbs.aggregation.aggregators import Aggregator
from headrace._verbs.kit.base import TaskProcessor
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.upgrades import set_upgraders, upgrading
from headrace._verbs.kit.verb import Built, Receiver, build
from headrace._verbs.process.runner import ProcessorRunner
from headrace._verbs.process.stores import UserStore
from headrace._verbs.process.verb import Process
from headrace._verbs.stateless import chain

# A record's way is one stack of calls, which must fit beside the user's own.
_FRAMES_PER_STEP, _FRAMES_PER_TAP, _OTHER_FRAMES = 4, 8, 500


class _Child(NamedTuple):
    node: nodes.Node
    receiver: Receiver


class Wiring:
    def __init__(self, sub_topology: SubTopology, context: Context) -> None:
        self._nodes = sub_topology.nodes
        self._context = context
        self._children: dict[int, list[_Child]] = {}
        self._taps: Sequence[Tap] = ()
        self._inputs: dict[int, list[Receiver]] = {}
        self._gates: dict[int, Gate] = {}
        self._user_stores: dict[str, UserStore] = {}
        self.lookahead = Lookahead(sub_topology, context) if sub_topology.calls else None
        self.merges: dict[str, Receiver] = {}
        """By store, what takes the partial results of combiners."""
        set_upgraders(sub_topology.nodes, context)
        processors = {}
        for node in (each for each in reversed(self._nodes) if not _transforms(each)):
            built = self._build(node)
            if isinstance(built, TaskProcessor):
                processors[node.id] = built
            self._inputs[node.id] = entrances(node, built, context)
        self.processors: dict[int, TaskProcessor] = dict(reversed(processors.items()))
        """By node, parents first."""
        self.connect(())

    def connect(self, taps: Sequence[Tap]) -> None:
        """The task must then ask for its entrances again."""
        self._taps, self._children = taps, defaultdict(list)
        tapped = sum(tap.watches(each) for tap in taps for node in self._nodes for each in _steps(node))
        frames = _FRAMES_PER_STEP * len(self._nodes) + _FRAMES_PER_TAP * tapped
        sys.setrecursionlimit(max(sys.getrecursionlimit(), frames + _OTHER_FRAMES))
        context, lookahead = self._context, self.lookahead
        # Children first, so that each run of stateless steps is built around the calls that follow it.
        for node in reversed(self._nodes):
            receivers = [self._chain(node)] if _transforms(node) else self._attach(node)
            for parent, receiver in reversed(list(zip(node.parents, receivers, strict=True))):
                receiver = upgrading(context.plan.graph[parent], node, context, receiver)
                # Here a repartition is the end that is written, though its other end may feed a call.
                is_ahead = (
                    lookahead and node.id in lookahead.ahead and not isinstance(node, nodes.Repartition)
                )
                if lookahead and parent in lookahead.ahead and not is_ahead:
                    receiver = lookahead.noting(fan_out([(node.step, receiver)], context))
                self._children[parent].insert(0, _Child(node, receiver))

    def entrance(self, topic: str, feed: nodes.Node) -> Receiver:
        receiver = self._leaving(feed, self._below(feed))
        if isinstance(feed, nodes.Source):
            receiver = self._entering(feed, receiver)
        if self.lookahead is not None and feed.id in self.lookahead.ahead:
            return self.lookahead.entrance(topic, receiver)
        return receiver

    def _build(self, node: nodes.Node) -> Built:
        context = self._context
        if isinstance(node, Process):
            return ProcessorRunner(node, context, self._user_stores, PARTITIONERS)
        match context.plan.graph.children(node):
            case [nodes.Sink() as sink] if sink.step == node.step and isinstance(node, nodes.ToStream):
                # Between a table's updates and their writing there is nothing to count or to show.
                return build(node, context, self._inputs[sink.id][0])
        gate = self._gates[node.id] = Gate(context, context.plan.meters.sent[node.id], self._step_below(node))
        if isinstance(node, nodes.Call) and self.lookahead is not None:
            return self.lookahead.calling(node, gate.send)
        return build(node, context, gate.send)

    def _attach(self, node: nodes.Node) -> list[Receiver]:
        """Give a node that has been built its children, and return what takes its parents' records."""
        processor = self.processors.get(node.id)
        if isinstance(processor, ProcessorRunner):
            processor.children = [self._branch(node, child) for child in self._children[node.id]]
        elif node.id in self._gates:
            self._gates[node.id].forward = self._leaving(node, self._below(node))
        if isinstance(processor, Aggregator) and processor.merge:
            self.merges[processor.store.name] = self._entering(node, processor.merge, is_partial=True)
        return [
            self._entering(node, receiver) if parent in node.time_parents else receiver
            for parent, receiver in zip(node.parents, self._inputs[node.id], strict=True)
        ]

    def _branch(self, node: nodes.Node, child: _Child) -> tuple[str | None, Receiver]:
        step = child.node.step
        gate = Gate(self._context, self._context.plan.meters.sent[node.id, step], step)
        gate.forward = self._leaving(node, child.receiver)
        return child.node.step_name, gate.send

    def _chain(self, node: nodes.Node) -> Receiver:
        transforms, receiver, below = _transforms(node), self._below(node), self._step_below(node)
        if not any(tap.watches(each) for tap in self._taps for each in transforms):
            return chain(transforms, self._context, receiver, below)
        for each in reversed(transforms):
            receiver = self._entering(
                each, chain([each], self._context, self._leaving(each, receiver), below)
            )
            below = each.step
        return receiver

    def _below(self, node: nodes.Node) -> Receiver:
        children = self._children[node.id]
        if len(children) == 1:
            return children[0].receiver
        return fan_out([(child.node.step, child.receiver) for child in children], self._context)

    def _step_below(self, node: nodes.Node) -> str:
        children = self._context.plan.graph.children(node)
        return children[0].step if len(children) == 1 else _steps(node)[-1].step

    def _entering(self, node: nodes.Node, receiver: Receiver, is_partial: bool = False) -> Receiver:
        for tap in self._taps:
            receiver = tap.entering(node, receiver, is_partial)
        return receiver

    def _leaving(self, node: nodes.Node, receiver: Receiver) -> Receiver:
        for tap in self._taps:
            receiver = tap.leaving(node, receiver)
        return receiver


def _transforms(node: nodes.Node) -> Sequence[nodes.Transform]:
    if isinstance(node, nodes.Fused):
        return node.transforms
    return [node] if isinstance(node, nodes.Transform) else []


def _steps(node: nodes.Node) -> Sequence[nodes.Node]:
    return _transforms(node) or [node]
