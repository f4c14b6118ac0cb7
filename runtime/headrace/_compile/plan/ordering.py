"""Which repartition topics must be read in order of time, because an answer below them depends on it."""

import functools
from dataclasses import dataclass

from headrace._compile.graph import nodes
from headrace._compile.graph.parts import looping_repartitions
from headrace._compile.graph.sensitivity import order_sensitive
from headrace._compile.plan.plan import Plan, SubTopology


@dataclass(frozen=True)
class Ordering:
    """Repartitions are given by their nodes' ids."""

    writers: dict[int, SubTopology]
    ordered: frozenset[int]
    """Those whose readers merge the records of the tasks above by time, and wait for those tasks."""

    def runs_in_order(self, part: SubTopology) -> bool:
        """Whether its tasks take their own records in order of time, and so can say how far they are."""
        return all(isinstance(feed, nodes.Source) or feed.id in self.ordered for feed in part.inputs.values())

    def is_waited_for(self, part: SubTopology) -> bool:
        return any(self.writers[repartition].index == part.index for repartition in self.ordered)


@functools.lru_cache(maxsize=4)
def ordering_of(plan: Plan) -> Ordering:
    writers = {
        node.id: part
        for part in plan.sub_topologies
        for node in part.nodes
        if isinstance(node, nodes.Repartition)
    }
    sensitive = order_sensitive(plan.graph)
    # A task that waited for its own output would move on by one record in each round trip.
    return Ordering(
        writers, frozenset(sensitive.intersection(writers).difference(looping_repartitions(plan.graph)))
    )
