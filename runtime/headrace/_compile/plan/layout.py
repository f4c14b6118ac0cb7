"""How many partitions each topic has, and so how many tasks each sub-topology."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from headrace._compile.graph.key_groups import (
    KeyGroup,
    has_no_lasting_bytes,
    is_join,
    key_groups,
    keyed_feeds,
    placing_serde,
)
from headrace._compile.graph.nodes import Node, Repartition, Source
from headrace._compile.plan.analysis import feeds_only_tables, is_table_source, reusable_sources
from headrace._compile.plan.plan import Plan, SubTopology
from headrace._errors import TopicMismatchError


@dataclass(frozen=True)
class Layout:
    partitions: dict[str, int]
    """Of every input, repartition and changelog topic."""
    widths: list[int]
    """The number of tasks of each sub-topology."""
    reused: dict[str, str]
    """By store, the source topic that serves as its changelog."""

    @property
    def slots(self) -> int:
        return max(self.widths)


def lay_out(plan: Plan, existing: Mapping[str, int], compacted: Collection[str] = ()) -> Layout:
    """Size the internal topics, given the partition counts of the inputs and of those that exist."""
    partitions = {topic: existing[topic] for topic in plan.sources}
    repartitions = {plan.repartition_topic(node): node for node in plan.graph.of_type(Repartition)}
    for topic, node in repartitions.items():
        # An existing topic keeps its size, so widening an input does not disturb the stores behind it.
        written = plan.key_group(node)
        # Nor does `partitions` disturb them: they are moved to that count while the app runs.
        if (
            count := existing.get(topic)
            or (written and _kept_count(plan, written, existing))
            or node.partitions
        ):
            partitions[topic] = count
        elif node.automatic and written and written.sources:
            partitions[topic] = _group_count(plan, written, existing)
    groups = [[t for feed in group.feeds for t in plan.topics_of(feed)] for group in key_groups(plan.graph)]
    for topic, node in repartitions.items():
        if topic not in partitions:
            group = next((group for group in groups if topic in group), [topic])
            fixed = [partitions[other] for other in group if other in partitions]
            upstream = [partitions[name] for feed in plan.feeds(node) for name in plan.topics_of(feed)]
            partitions[topic] = max(fixed or upstream)
    # A changelog that exists stays in use, whatever has changed since.
    reused = {
        store: topic
        for store, topic in reusable_sources(plan).items()
        if topic in compacted and plan.changelog_topic(store) not in existing
    }
    for keyed, feeds in keyed_feeds(plan.graph):
        count = _common_count(plan, keyed, feeds, partitions)
        partitions |= {
            plan.changelog_topic(store): count for store in keyed.store_names if store not in reused
        }
    _check_existing(plan, partitions, existing)
    return Layout(partitions, [_width(part, partitions) for part in plan.sub_topologies], reused)


def task_part(plan: Plan, layout: Layout, whole: SubTopology, partition: int) -> SubTopology:
    """What one task runs. An input may have fewer partitions than another, and then so have its stores."""
    inputs = {topic: feed for topic, feed in whole.inputs.items() if partition < layout.partitions[topic]}
    if len(inputs) == len(whole.inputs):
        return whole
    fed = {feed.id for feed in inputs.values()}
    nodes = (node for node in whole.nodes if any(feed.id in fed for feed in plan.feeds(node)))
    return SubTopology(whole.index, inputs, tuple(nodes))


def fitted(plan: Plan, existing: Mapping[str, int]) -> Plan:
    """Moves the sources that cannot meet the others as they are, for their partition count or their keys."""
    misfits: list[Source] = []
    widths: list[tuple[str, int]] = []
    measured = {topic for topic, _ in plan.placement.widths}
    for group in plan.key_groups:
        _refuse_unlike_partitioners(plan, group)
        if group.leader is None:
            continue
        count, serde = _group_count(plan, group, existing), placing_serde(group.leader)
        for source in group.sources:
            counts = {existing[topic] for topic in source.topics}
            differs = placing_serde(source) != serde and count > 1
            # No old rows come from a source with an envelope, so that one can always move.
            may_move = source.envelope is not None or not plan.has_old_keys(group)
            # Only what comes through a topic of the app's can change its count.
            is_to_resize = wanted_count(group) not in (None, count)
            has_other_bytes = may_move and (differs or (has_no_lasting_bytes(source) and count > 1))
            if counts != {count} or is_to_resize or has_other_bytes:
                misfits.append(source)
            if source.timestamp is not None:
                widths += [(topic, existing[topic]) for topic in source.topics]
                # An earlier release noted no counts, but ran only while an only input had its store's.
                if plan.has_old_keys(group) and len(group.feeds) == 1:
                    widths += [(topic, count) for topic in source.topics if topic not in measured]
        if plan.has_old_keys(group) and count > 1:
            _refuse_unlike_keys(plan, group)
    moved = plan.placement.moved
    placement = plan.placement.moving(min(s.topics) for s in misfits if moved.isdisjoint(s.topics))
    return plan.placed(placement.measuring(widths))


def why_it_stays(old_stores: Collection[str]) -> str:
    return (
        f"The store {min(old_stores)!r} is from an earlier release, whose rows cannot move. For a stream "
        "that only looks rows up, put `repartition` before its join. Otherwise run `headrace reset`, or take "
        "a new applicationId: Headrace then repartitions what needs it"
    )


def _refuse_unlike_partitioners(plan: Plan, group: KeyGroup) -> None:
    stores = {plan.placement.partitioners.get(store): store for store in sorted(group.stores)}
    if len(stores) > 1:
        (one, first), (other, second) = list(stores.items())[:2]
        raise TopicMismatchError(
            f"the stores {first!r} and {second!r} now need equal keys in equal partitions, but the rows of "
            f"one were placed by {one} and those of the other by {other}. Give one of them a new name and "
            "add its old one to spec.discardStores to start it afresh, or run `headrace reset`"
        )


def _refuse_unlike_keys(plan: Plan, group: KeyGroup) -> None:
    """Old rows cannot move, and the same key is other bytes, and so in another partition, in each serde."""
    for node, feeds in keyed_feeds(plan.graph):
        serdes = {
            feed.key_serde for feed in group.sources if feed in feeds and isinstance(feed.key_serde, str)
        }
        if is_join(node) and len(serdes) > 1 and serdes & {"int", "long", "double"}:
            raise TopicMismatchError(
                f"{node.step} joins keys that are {' and '.join(sorted(map(str, serdes)))}, which are in "
                f"different partitions. {why_it_stays(group.stores & plan.placement.old_stores)}"
            )


def wanted_count(group: KeyGroup) -> int | None:
    """What the group's `repartition` steps ask for."""
    steps = {f.partitions: f.step for f in group.feeds if isinstance(f, Repartition) and f.partitions}
    if len(steps) > 1:
        (one, first), (other, second) = list(steps.items())[:2]
        raise TopicMismatchError(
            f"the records of {first} and {second} need equal keys in equal partitions, but one asks for "
            f"{one} partitions and the other for {other}: give both the same"
        )
    return min(steps, default=None)


def repartitions_of(plan: Plan, group: KeyGroup) -> list[Repartition]:
    """The automatic ones too."""
    return [node for node in plan.graph.of_type(Repartition) if plan.key_group(node) is group]


def _kept_count(plan: Plan, group: KeyGroup, existing: Mapping[str, int]) -> int | None:
    """That of its state, or of the records on their way there. None if it has neither yet."""
    stores, kept = sorted(group.stores), plan.placement.counts
    counts = [existing.get(plan.changelog_topic(store)) or kept.get(store) for store in stores]
    counts += [existing.get(plan.repartition_topic(node)) for node in repartitions_of(plan, group)]
    return next(filter(None, counts), None)


def _group_count(plan: Plan, group: KeyGroup, existing: Mapping[str, int]) -> int:
    """That of its state, or else what the user asked for, or else that of a table, which need not move."""
    if count := _kept_count(plan, group, existing) or wanted_count(group):
        return count
    staying = [source for source in group.sources if plan.placement.moved.isdisjoint(source.topics)]
    counts = [existing[s.topics[0]] for s in staying if is_table_source(plan.written, s)]
    return counts[0] if counts else max(existing[t] for s in staying or group.sources for t in s.topics)


def _common_count(
    plan: Plan, node: Node, feeds: list[Source | Repartition], partitions: Mapping[str, int]
) -> int:
    # Tables first, so that the advice falls on a stream, which one step repartitions.
    feeds = sorted(feeds, key=lambda feed: not feeds_only_tables(plan, feed))
    first, *others = (topic for feed in feeds for topic in plan.topics_of(feed))
    for other in others:
        if partitions[other] != partitions[first]:
            raise TopicMismatchError(
                f"{node.step} needs equal keys in equal partitions, but {first} has {partitions[first]} "
                f"partitions and {other} has {partitions[other]}: put `repartition: {{partitions: "
                f"{partitions[first]}}}` after the step that reads {other} (for a table, read it as a "
                "stream, repartition it and use toTable)"
            )
    return partitions[first]


def _check_existing(plan: Plan, partitions: Mapping[str, int], existing: Mapping[str, int]) -> None:
    changed = [topic for topic, count in partitions.items() if existing.get(topic, count) != count]
    for store in plan.stores:
        if (topic := plan.changelog_topic(store)) in changed:
            raise TopicMismatchError(
                f"the store {store!r} is kept in {existing[topic]} partitions ({topic}), and its input now "
                f"has {partitions[topic]}: keys would be looked for in the wrong ones. Put `repartition: "
                f"{{partitions: {existing[topic]}}}` before its step to keep the state, or give the store a "
                f"new name and add {store!r} to spec.discardStores to start it afresh"
            )
    if changed:
        topic = changed[0]
        raise TopicMismatchError(
            f"{topic} has {existing[topic]} partitions, and the topology now asks for {partitions[topic]}. "
            "Give the repartition step a new name"
        )


def _width(sub_topology: SubTopology, partitions: Mapping[str, int]) -> int:
    return max(partitions[topic] for topic in sub_topology.inputs)
