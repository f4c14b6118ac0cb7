"""`headrace explain`: the plan as text or Mermaid."""

import re
from collections.abc import Iterator

from headrace._cli.files.runs import FileRun
from headrace._cli.savings import compare
from headrace._cli.validate import warn_of_entrypoint
from headrace._compile.graph import nodes
from headrace._compile.plan.analysis import combinable_aggregate, reusable_sources
from headrace._compile.plan.plan import Plan
from headrace._compile.plan.settings import Settings
from headrace._compile.yaml.from_steps import topology_from_steps
from headrace._compile.yaml.loading import load_topology
from headrace._instance.logs import printable
from headrace.model.app import StreamApp


def explain_app(app: StreamApp, mermaid: bool, sample: FileRun | None) -> None:
    # Steps can be shown without running `code`, unless they are to be run on a sample.
    if app.spec.topology is not None and sample is None:
        topology = topology_from_steps(app.spec.topology, app.spec.code)
    else:
        topology = load_topology(app.spec)
    settings = Settings.of(app.application_id, app.spec)
    plan = Plan(topology, settings)
    warn_of_entrypoint(app, plan)
    print(*map(printable, (as_mermaid if mermaid else as_text)(plan)), sep="\n")
    if sample is not None:
        print(*(f"%% {line}" if mermaid else line for line in compare(topology, settings, sample)), sep="\n")


def as_text(plan: Plan) -> Iterator[str]:
    for part in plan.sub_topologies:
        yield f"Sub-topology {part.index}"
        for topic, source in part.inputs.items():
            yield f"  [{source.id}] reads {topic}"
        for node in part.nodes:
            yield f"  [{node.id}] {_describe(plan, node)}  <- {', '.join(map(str, node.parents))}"
    reusable = reusable_sources(plan)
    if plan.stores or plan.global_sources:
        yield "Stores"
    for store, node in plan.stores.items():
        yield f"  {store}: {node.step}"
    for table in plan.global_sources:
        steps = " + ".join([table.step, *(step.step for step in table.steps)])
        yield f"  {table.store}: {steps}, all of {table.topics[0]} in every thread"
    yield "Internal topics"
    yield f"  {plan.slots_topic}"
    yield f"  {plan.positions_topic}"
    yield f"  {plan.control_topic}"
    yield f"  {plan.requests_topic}"
    yield from (f"  {plan.repartition_topic(node)}" for node in plan.graph.of_type(nodes.Repartition))
    for store in plan.stores:
        unless = f" (not needed if {reusable[store]} is compacted)" if store in reusable else ""
        yield f"  {plan.changelog_topic(store)}{unless}"


def as_mermaid(plan: Plan) -> Iterator[str]:
    shapes: dict[str, str] = {}

    def shape(kind: str, name: str) -> str:
        """Topics and stores are drawn once, outside the sub-topologies."""
        left, right = ("[/", "/]") if kind == "topic" else ("[(", ")]")
        identifier = shapes.setdefault(f"{kind} {name}", f"{kind}{len(shapes)}")
        return f"{identifier}{left}{_quoted(name)}{right}"

    def outlet(node: nodes.Node) -> list[str]:
        if isinstance(node, nodes.Source | nodes.Repartition):
            return [shape("topic", topic) for topic in plan.topics_of(node)]
        return [f"n{node.id}"]

    yield "flowchart TD"
    for part in plan.sub_topologies:
        yield f"  subgraph part{part.index} [Sub-topology {part.index}]"
        yield from (f"    n{node.id}[{_quoted(_describe(plan, node))}]" for node in part.nodes)
        yield "  end"
    for node in plan.graph:
        for parent in plan.graph.parents(node):
            yield from (f"  {above} --> n{node.id}" for above in outlet(parent))
        yield from (f"  n{node.id} -.- {shape('store', store)}" for store in node.store_names)
        if isinstance(node, nodes.Sink | nodes.Repartition):
            yield f"  n{node.id} --> {shape('topic', _written_topic(plan, node))}"
        elif isinstance(node, nodes.GlobalSource):
            yield f"  {shape('topic', node.topics[0])} --> {shape('store', node.store)}"
        yield from (f"  {shape('store', store)} -.- n{node.id}" for store in node.global_stores)


def _describe(plan: Plan, node: nodes.Node) -> str:
    if isinstance(node, nodes.Fused):
        return " + ".join(dict.fromkeys(transform.step for transform in node.transforms))
    if isinstance(node, nodes.Repartition) and combinable_aggregate(plan, node):
        return f"{node.step}: combines, and writes {_written_topic(plan, node)}"
    if isinstance(node, nodes.Sink | nodes.Repartition):
        return f"{node.step}: writes {_written_topic(plan, node)}"
    detail = f"store {', '.join(node.store_names)}" if node.store_names else node.shown_as
    return f"{node.step}: {detail}" if detail else node.step


def _written_topic(plan: Plan, node: nodes.Sink | nodes.Repartition) -> str:
    return node.topic if isinstance(node, nodes.Sink) else plan.repartition_topic(node)


def _quoted(text: str) -> str:
    """As entity codes, a name's marks cannot end the label or be taken for markup."""
    return '"' + re.sub(r"[^A-Za-z0-9 ():,.+'-]", lambda mark: f"#{ord(mark[0])};", text) + '"'
