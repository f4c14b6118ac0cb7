"""A task's answer to a resize's steps, in the metadata of its offsets. See docs/formats.md."""

from collections.abc import Mapping, Sequence
from typing import Any

from headrace._engine.bequest import forebears
from headrace._engine.metadata import REPLAYED, RESIZE, SETTLED, read_metadata
from headrace._kafka.resizing.rules import Mark
from headrace._serdes.records import Position

_CLOCKS = ("t", "wm")


def mark_of(position: Position | None) -> Mark:
    if position is None:
        return Mark()
    said = read_metadata(position)
    step, is_done = said.get(RESIZE, (0, False))
    return Mark(
        step, bool(is_done), position.offset, SETTLED in said, max(said.get(REPLAYED, {}).values(), default=0)
    )


def inherited_notes(old: Sequence[Position], count: int) -> list[dict[str, Any]]:
    """For each partition of a new repartition topic. Its time is the latest of any that had its keys."""
    said = [read_metadata(position) for position in old]
    # A switch waits until these are all the same.
    replayed = said[0].get(REPLAYED)
    return [
        _latest([said[number] for number in forebears(partition, len(old), count)])
        | ({REPLAYED: replayed} if replayed else {})
        for partition in range(count)
    ]


def _latest(said: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    times = {name: [each[name] for each in said if name in each] for name in _CLOCKS}
    return {name: max(found) for name, found in times.items() if found}
