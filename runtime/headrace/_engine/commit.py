"""The order of a commit, on which exactly-once rests."""

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Protocol

from headrace._engine.task import Task
from headrace._errors import RecordFailedError
from headrace._serdes.records import Outgoing, Position
from headrace._serdes.stored.codec import UNSTORABLE
from headrace._state.disk import Row
from headrace._state.row_size import check_rows
from headrace._state.store import Store

TopicPartition = tuple[str, int]


class Writer(Protocol):
    """The writing half of a log. What is sent between two commits takes effect together."""

    def send(self, records: Sequence[Outgoing]) -> None: ...

    def send_changes(self, changelog: TopicPartition, rows: Sequence[Row]) -> None: ...

    def commit(self, positions: Mapping[TopicPartition, Position]) -> Mapping[TopicPartition, int]:
        """Commit, and return the offset after the last row of each changelog that was written."""


def commit(
    tasks: Sequence[Task],
    writer: Writer,
    around: Callable[[Task], AbstractContextManager[object]] = nullcontext,
) -> None:
    """If this raises, close the tasks: their disks hold nothing that the log has not committed."""
    changelogs: list[tuple[Store, TopicPartition]] = []
    positions: dict[TopicPartition, Position] = {}

    # 1. Held-back updates go downstream, and changed rows to the changelogs.
    for task in tasks:
        with around(task):
            task.flush()
            writer.send(task.take_output())
            for store in task.stores.values():
                rows = _changes(store)
                check_rows(store.name, rows, task.context.plan.settings.max_record_bytes)
                topic = task.reused.get(store.name) or task.context.plan.changelog_topic(store.name)
                if store.name not in task.reused:
                    writer.send_changes((topic, task.partition), rows)
                if task.bequest is not None:
                    task.bequest.mirror(store.name, rows, writer)
                changelogs.append((store, (topic, task.partition)))
            if task.bequest is not None and not task.context.unfinished:
                task.bequest.send_legacies(writer, is_final=task.is_frozen)
        positions |= {(topic, task.partition): position for topic, position in task.positions().items()}

    # 2. The log commits all of that together with the input offsets.
    ends = {**writer.commit(positions), **{place: at.offset for place, at in positions.items()}}

    # 3. Only now the disk, each store atomically with its changelog offset. A crash before this
    #    leaves a store behind its changelog, and restore reads the rest.
    for store, changelog in changelogs:
        store.persist({changelog[1]: ends[changelog]} if changelog in ends else {})
    for task in tasks:
        task.note_commit()


@contextmanager
def without_collections() -> Iterator[None]:
    """A commit makes objects for each row and frees them all, so the garbage collector would find nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def cache_is_full(tasks: Sequence[Task], stores: Sequence[Store], limit: int) -> bool:
    return sum(task.held_bytes for task in tasks) + sum(store.cache_bytes for store in stores) > limit


def trim_caches(stores: Sequence[Store], limit: int) -> None:
    """After a commit, leave room for the next one's writes."""
    used = sum(store.cache_bytes for store in stores)
    if used > limit * 3 // 4:
        for store in stores:
            store.shrink(limit / 2 / used)


def _changes(store: Store) -> list[Row]:
    try:
        return store.changes()
    except UNSTORABLE as error:
        raise RecordFailedError(f"the store {store.name} cannot take a value: {error}") from error
