"""Whether a changed topology can carry on with the state that an earlier one stored.

A signature holds only what decides how stored bytes are read. It is a stored format: see docs/formats.md.
What functions compute cannot be compared, so that stays the user's to judge.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Literal

import msgspec

from headrace._api.windows import Window
from headrace._compile.graph import nodes
from headrace._compile.graph.key_groups import placing_serde
from headrace._compile.plan.analysis import source_backed_stores
from headrace._compile.plan.plan import Plan
from headrace.model.durations import format_duration

Traits = dict[str, str | int]
"""A trait that only one of two signatures has is no conflict: that is how a field can be added."""

_STEPS: dict[type[nodes.Node], str] = {
    nodes.ToTable: "table",
    nodes.Complete: "completeOutput",
    nodes.Aggregate: "aggregation",
    nodes.StreamJoin: "streamJoin",
    nodes.TableJoin: "tableJoin",
    nodes.ForeignKeyJoin: "foreignKeyJoin",
    nodes.Subscriptions: "subscriptions",
    nodes.Deduplicate: "dropDuplicates",
    nodes.WithGroupState: "groupState",
    nodes.Process: "process",
}
_CARGO: dict[type[nodes.Node], str] = {
    nodes.Regroup: "tableUpdates",
    nodes.Identify: "identifiedRecords",
    nodes.Subscribe: "foreignKeyRequests",
    nodes.Subscriptions: "foreignKeyAnswers",
}
_UNLESS_GIVEN: Traits = {"envelope": "none"}
_REKEYING = ("select_key", "map", "flat_map")
_FIELD = "field "
_MOST_SHOWN = 5


class Signature(msgspec.Struct, frozen=True):
    kind: Literal["store", "repartition"]
    name: str
    owner: str
    """The name that the user gave. One step may make several stores and topics from it."""
    traits: Traits

    @property
    def key(self) -> tuple[str, str]:
        return self.kind, self.name


def in_brief(refused: list[str]) -> str:
    """One message, short enough for a condition."""
    more = len(refused) - _MOST_SHOWN
    return "; ".join(refused[:_MOST_SHOWN]) + (f"; and {more} more" if more > 0 else "")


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
        traits = _store_traits(name, node) | {"keySerde": key_serdes[plan.feeds(node)[0].id]}
        traits |= _serdes(mirrors[name]) if name in mirrors else {}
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


def misreadings(stored: Mapping[tuple[str, str], Signature], new: list[Signature]) -> Iterator[str]:
    for signature in new:
        old = _UNLESS_GIVEN | stored[signature.key].traits if signature.key in stored else {}
        now = signature.traits | {
            name: signature.traits.get(name, each) for name, each in _UNLESS_GIVEN.items()
        }
        changed = [name for name, value in now.items() if old.get(name, value) != value]
        if changed:
            # The first says the most: the others often follow from it.
            trait = changed[0]
            before, after = (_show(trait, traits[trait]) for traits in (old, now))
            yield (
                f"{_describe(signature)} was written with {trait}: {before}, and would be misread with "
                f"{trait}: {after}. Undo the change, or {_fresh_start(signature, trait)}"
            )


def strandings(old: list[Signature], new: list[Signature], discarded: Collection[str]) -> Iterator[str]:
    kept = {each.key for each in new}
    # A global table is read from the start of its topic, so it holds nothing of its own.
    gone = [each for each in old if each.key not in kept and each.traits.get("step") != "globalTable"]
    told: set[str] = set()
    for each in sorted(gone, key=lambda each: (each.kind != "store", each.name)):
        if each.name not in discarded and each.owner not in discarded and each.owner not in told:
            told.add(each.owner)
            loss = "its state" if each.kind == "store" else "any records still in it"
            yield (
                f"{_describe(each)} is no longer in the topology, which would strand {loss}. "
                f"Put it back, or add {each.owner!r} to spec.discardStores to go on without it"
            )


def _store_traits(name: str, node: nodes.Node) -> Traits:
    traits: Traits = {"step": _STEPS[type(node)]}
    match node:
        case nodes.Aggregate(fold=fold):
            traits |= _window_traits(node.window)
            traits |= {"input": "table" if node.retracts else "stream", "fold": fold.kind}
            traits |= {_FIELD + field_name: field.kind for field_name, field in sorted(fold.fields)}
        case nodes.Join(type=join_type):
            traits["joinType"] = join_type
        case nodes.WithGroupState(timeout=timeout) if timeout != "none":
            traits["timeout"] = timeout
        case nodes.Process(stores=stores):
            return traits | {"storeType": next(store.type for store in stores if store.name == name)}
    return traits | {"keys": _keys(node)}


def _window_traits(window: Window | None) -> Traits:
    if window is None:
        return {"window": "none"}
    match window.type:
        case "session":
            return {"window": "session", "gap": window.size}
        case "sliding":
            return {"window": "sliding", "size": window.size}
        case "count":
            return {"window": "count", "records": window.size, "advanceRecords": window.advance}
    kind = "tumbling" if window.advance == window.size else "hopping"
    return {"window": kind, "size": window.size, "advance": window.advance}


def _repartition_traits(plan: Plan, node: nodes.Repartition) -> Traits:
    (parent,) = plan.graph.parents(node)
    traits: Traits = {"contents": _CARGO.get(type(parent), "records"), "keys": _keys(node)}
    return traits if node.partitions is None else traits | {"partitions": node.partitions}


def _keys(node: nodes.Node) -> str:
    return "windowed" if node.windowed else "plain"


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
        elif not (rekeys or isinstance(parent, (nodes.Process, *_CARGO))):
            yield from _sources_of_keys(plan, parent)


def _owner(plan: Plan, node: nodes.Node, name: str) -> str:
    if isinstance(node, nodes.Process):
        return name
    # The others are the user's name with a suffix.
    of_step = [store for store, other in plan.stores.items() if other.step == node.step]
    return min(of_step, key=len, default=name)


def _describe(signature: Signature) -> str:
    return f"the {'store' if signature.kind == 'store' else 'repartition topic'} {signature.name!r}"


def _show(trait: str, value: str | int) -> str:
    return format_duration(int(value)) if trait in ("size", "advance", "gap") else str(value)


def _fresh_start(signature: Signature, trait: str) -> str:
    if trait.startswith(_FIELD):
        return "give the field a new name"
    if signature.traits.get("step") == "globalTable":
        return "give the store a new name"
    what = "store" if signature.kind == "store" else "step's store, or the step,"
    return f"give the {what} a new name and add {signature.owner!r} to spec.discardStores to start it afresh"
