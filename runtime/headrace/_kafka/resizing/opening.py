"""What resizes ask of a task as it is opened."""

from collections.abc import Generator, Mapping
from typing import TYPE_CHECKING

from headrace._engine.bequest import forebears, legacies_in, take_legacies
from headrace._engine.metadata import write_metadata
from headrace._kafka.client.errors import StateLostError
from headrace._kafka.client.offsets import OffsetQuery, answer, pause
from headrace._kafka.resizing.marks import mark_of, with_step
from headrace._kafka.resizing.rules import must_stay_closed
from headrace._serdes.records import Position
from headrace._state.store import Store

if TYPE_CHECKING:
    from headrace._kafka.tasks.services import TaskServices


def await_turn(
    services: "TaskServices", positions: Mapping[str, Position], partition: int
) -> Generator[None]:
    """Ends once the task may run. If the thread's topics are no longer the app's, that is never."""
    watch, plan = services.watch, services.plan
    marks = {(topic, partition): mark_of(position) for topic, position in positions.items()}
    internal = [place for place in marks if place[0] not in plan.sources]
    yield from watch.confirm()
    if any(mark.step > watch.resizes.last.number for mark in marks.values()):
        raise StateLostError(
            f"{plan.slots_topic} was deleted, and only it said which topics hold the app's stores since "
            "their partitions were changed. Run `headrace reset` to compute the state again"
        )
    answered = 0
    while watch.resizes.is_frozen and watch.wish.drained.issuperset(positions):
        ends = yield from answer(OffsetQuery.ends, services.admin, internal)
        if not must_stay_closed(watch.resizes, marks, ends):
            return
        step = watch.resizes.last
        if step.stage == "vetting" and answered != step.number:
            # Its answer is that it takes no record, which holds all the more while it is closed.
            answered = step.number
            watch.answers |= {(t, partition): with_step(at, answered) for t, at in positions.items()}
        yield from pause()


def inherit(
    services: "TaskServices", stores: Mapping[str, Store], positions: Mapping[str, Position], partition: int
) -> dict[str, Position]:
    """A new partition takes over the time and the task-wide rows of the old. Gives where it starts."""
    plan, resizes = services.plan, services.watch.resizes
    notes = resizes.last.notes
    firsts = {
        topic: Position(at.offset, write_metadata(notes[topic][partition]))
        for topic, at in positions.items()
        if topic in notes and not at.metadata
    }
    for change in resizes.changes if firsts else ():
        if change.kind == "store" and (store := stores.get(change.name)) is not None:
            if [*legacies_in(store)] != [*forebears(partition, change.before, change.after)]:
                raise StateLostError(
                    f"{plan.changelog_topic(store.name)} has lost records since the store {store.name!r} was "
                    "moved there. Run `headrace reset` to compute the state again"
                )
            take_legacies(plan, store)
    return {**positions, **firsts}
