"""Records into and out of each step, from what has been counted at the nodes."""

from collections import Counter
from dataclasses import dataclass, field

from headrace._compile.graph import nodes
from headrace._compile.graph.nodes import Node
from headrace._compile.plan.plan import Plan
from headrace._meters.meters import count_of


@dataclass
class StepCounts:
    """By the steps' ids, since the plan was made."""

    records_in: Counter[str] = field(default_factory=Counter)
    records_out: Counter[str] = field(default_factory=Counter)
    edges: Counter[tuple[str, str]] = field(default_factory=Counter)


def step_counts(plan: Plan) -> StepCounts:
    counts, steps, meters = StepCounts(), plan.steps, plan.meters
    sent = _sent_by_node(plan)
    for step in steps:
        taken = 0
        for node in step.nodes:
            taken += meters.taken[node.id] if isinstance(node, nodes.Reader) else 0
            for parent in (each for each in steps.graph.parents(node) if each.step != node.step):
                has_branches = parent.runs_a_processor and (parent.id, node.step) in meters.sent
                records = count_of(meters.sent[parent.id, node.step]) if has_branches else sent[parent.id]
                counts.edges[steps.by_label[parent.step].id, step.id] += records
                # The updates of a table that it only looks up are not its input.
                taken += records if parent.id in node.time_parents else 0
        counts.records_in[step.id] = taken
        exits = (node for node in step.nodes if node.id in steps.exits)
        counts.records_out[step.id] = sum(_out_of(node, plan, taken, sent) for node in exits)
    return counts


def _out_of(node: Node, plan: Plan, taken: int, sent: dict[int, int]) -> int:
    if isinstance(node, nodes.Writer):
        return max(0, taken - plan.meters.failures.by_step[node.step])
    return plan.meters.ended[node.step] if isinstance(node, nodes.Export) else sent[node.id]


def _sent_by_node(plan: Plan) -> dict[int, int]:
    meters, sent = plan.meters, dict[int, int]()
    kept = {each.id for node in plan.graph for each in getattr(node, "transforms", (node,))}
    for node in plan.steps.graph:
        if node.id not in kept:
            # Another step does the same work, and so does it for both.
            sent[node.id] = sent[node.parents[0]]
        elif isinstance(node, nodes.Source):
            sent[node.id] = max(0, meters.taken[node.id] - meters.failures.by_step[node.step])
        elif isinstance(node, nodes.Repartition):
            sent[node.id] = meters.taken[node.id]
        else:
            sent[node.id] = count_of(meters.sent[node.id])
    return sent
