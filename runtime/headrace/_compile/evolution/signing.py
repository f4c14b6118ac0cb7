"""The signatures of the stores and topics of a plan."""

from collections.abc import Iterable, Iterator

from headrace._compile.graph import nodes
from headrace._compile.graph.key_groups import placing_serde
from headrace._compile.plan.analysis import export_below, source_backed_stores
from headrace._compile.plan.plan import Plan
from headrace.model.signatures import OLDEST, TABLE, TABLE_VERSION, VERSION, Signature, Traits

_REKEYING = ("select_key", "map", "flat_map")


def signatures(plan: Plan) -> list[Signature]:
    """Of what the steps ask for, in an order that does not depend on theirs."""
    plan = plan.written
    found = [
        Signature(
            "store",
            source.store,
            source.store,
            {"step": "globalTable", **_serdes(source), **_envelopes([source])},
        )
        for source in plan.global_sources
    ]
    key_serdes, mirrors = _key_serdes(plan), source_backed_stores(plan)
    for name, node in plan.stores.items():
        traits = node.store_traits(name) | {"keySerde": key_serdes[plan.feeds(node)[0].id]}
        traits |= _serdes(mirrors[name]) if name in mirrors else {}
        if shape := node.shapes.get(name):
            traits |= {VERSION: shape.version, OLDEST: shape.oldest}
        traits |= _grouped_table(plan, node)
        traits |= _envelopes(_sources_of_keys(plan, node))
        found.append(Signature("store", name, _owner(plan, node, name), traits))
    for node in plan.graph.of_type(nodes.Repartition):
        assert node.name is not None
        traits = _repartition_traits(plan, node)
        found.append(Signature("repartition", node.name, _owner(plan, node, node.name), traits))
    return sorted(found, key=lambda each: each.key)


def added_signatures(plan: Plan) -> list[Signature]:
    """Of the stores and topics that the plan added by itself."""
    added = [node for node in plan.graph if node.automatic]
    found = [Signature("store", name, name, {}) for node in added for name in node.store_names]
    names = [node.name for node in added if isinstance(node, nodes.Repartition)]
    found += [Signature("repartition", name, name, {}) for name in filter(None, names)]
    return sorted(found, key=lambda each: each.key)


def _grouped_table(plan: Plan, node: nodes.Node) -> Traits:
    """A step that takes a table's old rows back out must have been given each, and as it is now."""
    if not node.takes_rows_back:
        return {}
    above = plan.graph.ancestors(node, through=lambda other: not other.store_names)
    table = above[-1]
    traits: Traits = {TABLE: table.store_names[0]}
    is_reshaped = any(isinstance(each, nodes.TableTransform) and each.kind != "filter" for each in above)
    if node.keeps_rows_whole and not is_reshaped:
        traits[TABLE_VERSION] = shape.version if (shape := table.shapes.get(table.store_names[0])) else 1
    return traits


def _repartition_traits(plan: Plan, node: nodes.Repartition) -> Traits:
    (parent,) = plan.graph.parents(node)
    traits: Traits = {"contents": parent.cargo or "records", **node.key_traits}
    return traits if node.partitions is None else traits | {"partitions": node.partitions}


def _serdes(reader: nodes.Reader) -> Traits:
    return {"keySerde": str(reader.key_serde), "valueSerde": str(reader.value_serde)}


def _key_serdes(plan: Plan) -> dict[int, str]:
    """By input, the serde that decides which partition a key is in, and so which task has its rows."""
    serdes: dict[int, str] = {}
    for group in plan.key_groups:
        names = {placing_serde(each) if each.envelope else str(each.key_serde) for each in group.sources}
        of_sources = ", ".join(sorted(names))
        serdes |= {feed.id: of_sources or plan.settings.key_serde for feed in group.feeds}
    return serdes


def _envelopes(readers: Iterable[nodes.Reader]) -> Traits:
    used = sorted({reader.envelope for reader in readers if reader.envelope})
    return {"envelope": ", ".join(used)} if used else {}


def _sources_of_keys(plan: Plan, node: nodes.Node) -> Iterator[nodes.Source]:
    """Those whose keys reach a node as they were read."""
    for parent in (plan.graph[each] for each in node.time_parents):
        steps = parent.transforms if isinstance(parent, nodes.Fused) else [parent]
        rekeys = any(isinstance(step, nodes.Transform) and step.kind in _REKEYING for step in steps)
        if isinstance(parent, nodes.Source):
            yield parent
        elif not (rekeys or parent.runs_a_processor or parent.cargo):
            yield from _sources_of_keys(plan, parent)


def _owner(plan: Plan, node: nodes.Node, name: str) -> str:
    if node.runs_a_processor:
        return name
    if export := export_below(plan, node):
        return export.name
    # The others are the user's name with a suffix.
    of_step = [store for store, other in plan.stores.items() if other.step == node.step]
    return min(of_step, key=len, default=name)
