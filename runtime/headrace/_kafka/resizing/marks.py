"""A task's answer to a resize's steps, in the metadata of its offsets. See docs/formats.md."""

from collections.abc import Mapping, Sequence
from typing import Any

from headrace._engine.bequest import forebears
from headrace._engine.metadata import REPLAYED, RESIZE, SETTLED, read_metadata, short_name, write_metadata
from headrace._kafka.resizing.rules import Mark
from headrace._kafka.topics.topics import Topics
from headrace._serdes.records import Position

_CLOCKS = ("t", "wm")


def digest_of(after: Topics | None) -> str:
    """Of the topics that a task copies to."""
    return short_name(" ".join(after.info[topic].id for topic in after.internal)) if after else ""


def mark_of(position: Position, digest: str | None = None) -> Mark:
    """With a digest, a copy to other topics does not count. They have been deleted since."""
    said = read_metadata(position)
    step, is_done, copies_to = said.get(RESIZE, (0, False, ""))
    is_done = is_done and digest in (None, copies_to)
    return Mark(
        step, bool(is_done), position.offset, SETTLED in said, max(said.get(REPLAYED, {}).values(), default=0)
    )


def with_step(position: Position, step: int) -> Position:
    """The same answer, to a later step."""
    said = read_metadata(position)
    if RESIZE not in said:
        return position
    return Position(position.offset, write_metadata(said | {RESIZE: [step, *said[RESIZE][1:]]}))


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
