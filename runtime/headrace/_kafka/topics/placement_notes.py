"""A second copy of an app's placement, in its offsets' metadata, for when its lineage is deleted.

Without it, rows would be looked for in other partitions than those that hold them.
"""

import contextlib
from collections.abc import Mapping
from typing import Any

from headrace._compile.graph.nodes import Repartition, Source
from headrace._compile.plan.placement import Placement
from headrace._compile.plan.plan import Plan
from headrace._engine.metadata import is_of_format_1, read_metadata
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.committed import CommittedOffsets

_PARTITIONER, _OLD, _MOVED = "hash", "old", "moved"


def placement_notes(plan: Plan, feed: Source | Repartition, topic: str) -> dict[str, Any]:
    if feed.automatic or (group := plan.key_group(feed)) is None:
        return {}
    notes = {
        _PARTITIONER: plan.partitioner(group),
        _OLD: plan.has_old_keys(group),
        _MOVED: topic in plan.placement.moved,
    }
    return {name: note for name, note in notes.items() if note}


def noted_placement(plan: Plan, partitions: Mapping[str, int], settings: ClientSettings) -> Placement:
    """Raises KafkaException."""
    stores = {t: group.stores for group in plan.key_groups for f in group.feeds for t in plan.topics_of(f)}
    places = [(topic, number) for topic in stores for number in range(partitions.get(topic, 0))]
    with contextlib.closing(CommittedOffsets(settings, stable=False)) as offsets:
        committed = offsets.ask(places).result() if places else {}
    moved, old_stores, partitioners = set[str](), set[str](), dict[str, str]()
    for (topic, _), position in committed.items():
        notes = read_metadata(position)
        if notes.get(_MOVED):
            moved.add(topic)
        if notes.get(_OLD) or is_of_format_1(notes):
            old_stores |= stores[topic]
        if _PARTITIONER in notes:
            partitioners |= dict.fromkeys(stores[topic], notes[_PARTITIONER])
    return Placement(frozenset(moved), frozenset(old_stores), partitioners=partitioners)
