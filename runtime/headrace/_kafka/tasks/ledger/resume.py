"""Decides where a task goes on in each of its inputs.

The group's offset comes first, so that one which a user has set counts. Without it the ledger decides,
and for a partition that the app has never committed, the app's first start does.
"""

import hashlib
import logging

from headrace._compile.plan.analysis import is_table_source
from headrace._engine.commit import TopicPartition
from headrace._engine.metadata import read_metadata, write_metadata
from headrace._kafka.client.errors import InputGapError, InputReplacedError
from headrace._kafka.tasks.ledger.log import LedgerCopy
from headrace._kafka.topics.topics import Topics
from headrace._serdes.records import Position

# In an offset's metadata: digests of its topic's id, and of the ids of all the topics that hold state.
_TOPIC, _HOMES = "id", "homes"
_WAY_ON = "stop the app and run `headrace reset --keep-state`, or set its group's offset"

log = logging.getLogger(__name__)


def identity_notes(topics: Topics, topic: str) -> dict[str, str]:
    homes = [topics.info[name].id for name in (*topics.internal, *sorted(topics.layout.reused.values()))]
    return {_TOPIC: _digest(topics.info[topic].id), _HOMES: _digest(" ".join(homes))}


def is_beyond_doubt(topics: Topics, topic: str, committed: Position | None) -> bool:
    """Whether a running task committed it, on the very topics that the app has now."""
    return committed is not None and identity_notes(topics, topic).items() <= read_metadata(committed).items()


def bypassed_ledger(committed: Position) -> bool:
    """Whether a release that kept no ledger committed it."""
    notes = read_metadata(committed)
    return bool(notes) and _TOPIC not in notes


def standing(topics: Topics, topic: str, position: Position) -> Position:
    """To commit for a task that is not running yet, and whose next owner must read the ledger."""
    notes = {**read_metadata(position), _TOPIC: _digest(topics.info[topic].id)}
    notes.pop(_HOMES, None)
    return Position(position.offset, write_metadata(notes))


def resume_at(
    topics: Topics, ledger: LedgerCopy, place: TopicPartition, committed: Position | None, first: int
) -> Position:
    """`first` is the partition's first offset. The ledger must have been read if there is a doubt."""
    topic, partition = place
    position, is_replaced = last_position(ledger, place, topics.info[topic].id, committed, first)
    if is_replaced:
        _check_may_start_over(topics, topic, position)
        log.warning("%s was deleted and made again. Reading partition %d from its start", *place)
        position = Position(0)
    elif committed is None and position.metadata:
        log.info("The group has no offset for %s[%d]. Going on from the last commit", *place)
    if position.offset < first:
        raise InputGapError(
            f"offsets {position.offset} to {first - 1} of topic {topic}, partition {partition} were deleted "
            f"before they were processed; to go on without them, {_WAY_ON} to {first}"
        )
    return position


def last_position(
    ledger: LedgerCopy, place: TopicPartition, topic_id: str, committed: Position | None, first: int
) -> tuple[Position, bool]:
    """Where the app stands in a partition, and whether that was in an earlier topic of the same name."""
    if committed is not None:
        was = read_metadata(committed).get(_TOPIC, _digest(topic_id))
    elif (progress := ledger.progress(place)) is not None:
        committed, was = Position(progress.offset, progress.metadata), _digest(progress.topic_id)
    else:
        pinned = ledger.start.inputs.get(place[0])
        offsets = pinned.offsets if pinned and pinned.topic_id == topic_id else {}
        return Position(offsets.get(place[1], first)), False
    if was in map(_digest, ledger.start.freed):
        return Position(0), False
    return committed, was != _digest(topic_id)


def _check_may_start_over(topics: Topics, topic: str, last: Position) -> None:
    plan = topics.plan
    if topic not in plan.sources:
        loss = "with any records that still waited in it. To go on without them"
    elif last.offset and (
        is_table_source(plan, plan.sources[topic]) or topic in topics.layout.reused.values()
    ):
        loss = "so a table's rows are gone, while what was computed from them is not. To go on like that"
    else:
        return
    raise InputReplacedError(
        f"the topic {topic} was deleted, {loss}, {_WAY_ON} to 0. To start afresh, run `headrace reset`"
    )


def _digest(text: str) -> str:
    return hashlib.blake2s(text.encode(), digest_size=4).hexdigest()
