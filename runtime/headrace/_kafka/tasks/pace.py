"""Keeps each pass of the loop short, so that slow steps do not delay commits, rebalances and reports."""

import time
from collections.abc import Callable

from headrace._engine.commit import Writer
from headrace._engine.task import Task
from headrace._verbs.base import StatefulProcessor

_AIM_S = 0.1
LONGEST_PASS_S = 2 * _AIM_S
_FIRST_BATCH, _LARGEST_BATCH = 10, 5000
_LARGEST_SLICE = 128
# How long it may take, at a commit, to send the updates that all of a thread's tasks hold back.
_HELD_WORK_S = 2.0


class Pace:
    def __init__(self) -> None:
        self.batch = _FIRST_BATCH
        """How many records to fetch, and at most to give each task. A piece of work counts as a record."""

    def note(self, done: int, elapsed: float) -> None:
        """A pass that was cut short always shrinks the batch, so the records left waiting stay few."""
        if elapsed >= LONGEST_PASS_S:
            self.batch = max(1, int(self.batch * _AIM_S / elapsed))
        elif elapsed < _AIM_S / 2 and done >= self.batch:
            self.batch = min(_LARGEST_BATCH, self.batch * 2)


def in_slices(
    process: Callable[[int], int],
    limit: int,
    deadline: float,
    after_slice: Callable[[], bool] = bool,
) -> tuple[int, bool]:
    """Process up to `limit` records, and at least one. Returns how many, and whether more may be waiting.

    The batch fits the records before it. These may cost far more: they may be another task's, or pass a
    filter that those did not. `after_slice` says whether a short slice has left work.
    """
    done = 0
    while True:
        size = min(3 * done + 1, _LARGEST_SLICE, limit - done)
        done += (count := process(size))
        more = count > 0 and (after_slice() or count == size)
        if not more or done >= limit or time.monotonic() >= deadline:
            return done, more


def keep_in_bounds(task: Task, writer: Writer, slots: int) -> bool:
    """Send what a slice has piled up, if it is much. Returns whether the task has work left."""
    if _held_work_s(task) * slots > _HELD_WORK_S:
        task.flush()
    if task.context.outbox_is_full():
        writer.send(task.take_output())
    return task.context.unfinished


def _held_work_s(task: Task) -> float:
    # One step's updates may become the next one's, so each is taken to pass all of them.
    held = [p.updates for p in task.processors.values() if isinstance(p, StatefulProcessor) and p.updates]
    seconds = sum(updates.cost.seconds for updates in held)
    return seconds and seconds * sum(updates.waiting for updates in held)
