"""Questions about what lies around a node, which decide how much work it can leave out."""

from headrace._compile.graph import nodes
from headrace._compile.graph.nodes import Node
from headrace._compile.graph.sensitivity import only_shows_rows
from headrace._compile.plan.plan import Plan
from headrace.model.sink_options import PostgresOptions


def may_coalesce(plan: Plan, table: Node) -> bool:
    """Whether a key's last update can stand for the earlier ones, with no change to a final result.

    It cannot where the updates are counted, filtered or rekeyed as a stream, or fill a store that a
    stream looks up. Nor where a later step may fail and be skipped, since that must take back the very
    record that caused it.
    """
    graph = plan.graph
    below = graph.descendants(table, through=lambda node: not node.looks_up)
    if plan.settings.on_error != "fail":
        harmless = nodes.ToStream | nodes.Sink | nodes.Export
        if not all(isinstance(node, harmless) or node.looks_up or export_below(plan, node) for node in below):
            return False
    if any(node.holds_updates for node in below):
        # Each update's time counts.
        return False
    views = {node.id for node in _views(plan, table)}
    if any(node.looks_up and node.id not in views for node in below):
        return False
    streams = [node for node in below if isinstance(node, nodes.ToStream) and not node.rebuilt]
    return all(only_shows_rows(node) for stream in streams for node in graph.descendants(stream))


def export_below(plan: Plan, node: Node) -> nodes.Export | None:
    """The sink whose own topic this node is, if it is one."""
    return next((child for child in plan.graph.children(node) if isinstance(child, nodes.Export)), None)


def replaces_rows(plan: Plan, feed: Node) -> bool:
    """Whether a record of this input can take the place of its key's row, in a table or in a database."""
    graph = plan.graph
    return any(
        node.replaces_rows or (isinstance(node, nodes.Export) and upserts(node))
        for node in graph.descendants(feed, through=lambda node: not node.folds)
    )


def upserts(export: nodes.Export) -> bool:
    mode = export.target.mode if isinstance(export.target, PostgresOptions) else None
    return export.of_table if mode is None else mode == "upsert"


def combinable_aggregate(plan: Plan, repartition: nodes.Repartition) -> nodes.Stateful | None:
    """The aggregation below a repartition, if the tasks above can do part of it with the same result."""
    children = plan.graph.children(repartition)
    if not (plan.settings.optimize and plan.settings.on_error == "fail" and repartition.shareable):
        return None
    match children:
        case [nodes.Stateful(combines=True) as aggregate]:
            looked_up = any(node.looks_up for node in _views(plan, aggregate))
            hides_updates = aggregate.gives_only_final_results or may_coalesce(plan, aggregate)
            if hides_updates and not looked_up and not _shares_its_time(plan, aggregate):
                return aggregate
    return None


def _shares_its_time(plan: Plan, node: Node) -> bool:
    """Whether its task could tell at which record, or at which watermark, one of its windows closes."""
    if not node.follows_time:
        return False
    part = next(part for part in plan.sub_topologies if any(each.id == node.id for each in part.nodes))
    return len(part.inputs) > 1 or sum(each.follows_time for each in part.nodes) > 1


def needs_old_values(plan: Plan, table: Node) -> bool:
    """Whether a step below reads the value that an update replaces."""
    return any(
        node.reads_old_values or (isinstance(node, nodes.TableTransform) and node.kind == "filter")
        for node in _views(plan, table)
    )


def source_backed_stores(plan: Plan) -> dict[str, nodes.Source]:
    """The stores that mirror one topic, and so could be restored from it in place of a changelog."""
    mirrors = {}
    for table in plan.graph.of_type(nodes.ToTable):
        (parent,) = plan.graph.parents(table)
        if isinstance(parent, nodes.Source) and len(parent.topics) == 1:
            mirrors[table.store] = parent
    return mirrors


def reusable_sources(plan: Plan) -> dict[str, str]:
    """By store, the topic that can be its changelog if it is compacted.

    Compaction may drop the value that a row had at the committed offset, and a skipped record is still
    in the topic. So it is only for tables whose old values nobody reads, where nothing is skipped.
    The topic also says nothing of rows that have expired, of earlier versions, or of its values' shape.
    """
    if not plan.settings.optimize or plan.settings.on_error != "fail":
        return {}
    mirrors = source_backed_stores(plan).items()
    return {
        store: source.topics[0]
        for store, source in mirrors
        if not ((table := plan.stores[store]).follows_time or table.shapes or needs_old_values(plan, table))
    }


def carries_watermarks(plan: Plan, repartition: nodes.Repartition) -> bool:
    return repartition.delay is not None and any(
        node.follows_time for node in plan.graph.descendants(repartition)
    )


def feeds_only_tables(plan: Plan, node: Node) -> bool:
    """Whether an input's records only update tables, with no stream among them that looks one up."""
    streams = plan.graph.descendants(node, through=lambda other: not _ends_a_stream(other))
    return not any(other.looks_up for other in streams)


def is_table_source(plan: Plan, source: nodes.Source) -> bool:
    return any(
        isinstance(child, nodes.ToTable) and child.step == source.step
        for child in plan.written.graph.children(source)
    )


def time_ancestors(plan: Plan, node: Node) -> list[Node]:
    """The nodes of its own sub-topology whose records reach a node, up to and including its inputs."""
    found: dict[int, Node] = {}
    frontier = [node]
    for current in frontier:
        for parent in (plan.graph[parent] for parent in current.time_parents if parent not in found):
            found[parent.id] = parent
            if not isinstance(parent, nodes.Repartition):
                frontier.append(parent)
    return list(found.values())


def _ends_a_stream(node: Node) -> bool:
    return node.folds or isinstance(node, nodes.ToTable | nodes.Repartition)


def _views(plan: Plan, table: Node) -> list[Node]:
    """The steps that read a table itself, or through stateless steps."""
    return plan.graph.descendants(table, through=lambda node: isinstance(node, nodes.TableTransform))
