"""Builds the processors of one task, and connects them."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from headrace._compile.graph import nodes
from headrace._compile.plan.analysis import combinable_aggregate
from headrace._compile.plan.plan import SubTopology
from headrace._engine.entrances import respelled_inputs
from headrace._engine.outward.lookahead import Lookahead
from headrace._verbs import deduplication, sinks, stateless, table_views, tables
from headrace._verbs.aggregation import StreamAggregator, TableAggregator
from headrace._verbs.api.runner import ProcessorRunner
from headrace._verbs.api.stores import UserStore
from headrace._verbs.base import TaskProcessor
from headrace._verbs.combiner import Combiner
from headrace._verbs.context import Context
from headrace._verbs.group_state import GroupStateProcessor
from headrace._verbs.joins import foreign_key, lookups
from headrace._verbs.joins.streams import StreamJoiner
from headrace._verbs.joins.tables import TableJoiner
from headrace._verbs.repartition import repartition_sink
from headrace._verbs.routing import with_old_answers
from headrace._verbs.windows.counting import CountWindows
from headrace._verbs.windows.hopping import HoppingWindows
from headrace._verbs.windows.session import SessionWindows
from headrace._verbs.windows.sliding import SlidingWindows

Receiver = Callable[..., None]
Built = TaskProcessor | Receiver | list[Receiver]

_WINDOWS = {
    "tumbling": HoppingWindows,
    "hopping": HoppingWindows,
    "sliding": SlidingWindows,
    "session": SessionWindows,
    "count": CountWindows,
}


def _nothing(*_record: Any) -> None:
    """A sink takes its records from its task's Outlet."""


def _aggregator(node: nodes.Aggregate, context: Context, forward: Receiver) -> Built:
    if node.window is not None:
        return _WINDOWS[node.window.type](node, context, forward)
    return (TableAggregator if node.retracts else StreamAggregator)(node, context, forward)


def _repartition(node: nodes.Repartition, context: Context) -> Built:
    aggregate = combinable_aggregate(context.plan, node) if context.cached else None
    if aggregate:
        return Combiner(node, aggregate, context)
    return with_old_answers(node, context.plan, repartition_sink(node, context))


# Each takes the node, the task's context, and the call that reaches the node's children.
_BUILDERS: dict[type[nodes.Node], Callable[[Any, Context, Any], Built]] = {
    nodes.Export: lambda *_: _nothing,
    nodes.Sink: lambda node, context, _: sinks.topic_sink(node, context),
    nodes.Repartition: lambda node, context, _: _repartition(node, context),
    nodes.Transform: lambda node, context, forward: stateless.chain([node], context, forward),
    nodes.Fused: lambda node, context, forward: stateless.chain(node.transforms, context, forward),
    nodes.Merge: lambda node, _, forward: [forward] * len(node.parents),
    nodes.ToStream: lambda _node, _, forward: table_views.to_stream(forward),
    nodes.TableTransform: table_views.table_transform,
    nodes.Regroup: table_views.regroup,
    nodes.ToTable: tables.StoredTable,
    nodes.Complete: tables.CompleteTable,
    nodes.Aggregate: _aggregator,
    nodes.StreamTableJoin: lookups.join_with_table,
    nodes.GlobalJoin: lookups.join_with_global_table,
    nodes.StreamJoin: StreamJoiner,
    nodes.TableJoin: TableJoiner,
    nodes.Subscribe: foreign_key.subscribe,
    nodes.Subscriptions: foreign_key.Subscribers,
    nodes.ForeignKeyJoin: foreign_key.ForeignKeyJoiner,
    nodes.Identify: deduplication.identify,
    nodes.Deduplicate: deduplication.Deduplicator,
    nodes.WithGroupState: GroupStateProcessor,
}


class Wiring:
    def __init__(self, sub_topology: SubTopology, context: Context) -> None:
        self._context = context
        self._children: dict[int, list[tuple[str | None, Receiver]]] = defaultdict(list)
        self._user_stores: dict[str, UserStore] = {}
        self.lookahead = lookahead = Lookahead(sub_topology, context) if sub_topology.calls else None
        processors = {}
        # Children first, so that each node is built around the calls that follow it.
        for node in reversed(sub_topology.nodes):
            built = self._build(node)
            if isinstance(built, TaskProcessor):
                processors[node.id], built = built, respelled_inputs(node, built, context)
            receivers = built if isinstance(built, list) else [built]
            for parent, receiver in reversed(list(zip(node.parents, receivers, strict=True))):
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
        if isinstance(node, nodes.Process):
            return ProcessorRunner(node, self._context, self._children[node.id], self._user_stores)
        return _BUILDERS[type(node)](node, self._context, self.below(node))
