"""Gives a task its turn in slices, so that neither its time nor its output grows without bound."""

import time
from collections.abc import Callable

from headrace._engine.task import Task
from headrace._verbs.kit.base import StatefulProcessor

_LARGEST_SLICE = 128
# How long it may take, at a commit, to send the updates that all of a thread's tasks hold back.
_HELD_WORK_S = 2.0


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


def keep_in_bounds(task: Task, send: Callable[[], None], slots: int) -> bool:
    """Send what a slice has piled up, if it is much. Returns whether the task has work left."""
    if _held_work_s(task) * slots > _HELD_WORK_S:
        task.flush()
    if task.context.outbox_is_full():
        send()
    return task.context.unfinished


def _held_work_s(task: Task) -> float:
    # One step's updates may become the next one's, so each is taken to pass all of them.
    held = [p.updates for p in task.processors.values() if isinstance(p, StatefulProcessor) and p.updates]
    seconds = sum(updates.cost.seconds for updates in held)
    return seconds and seconds * sum(updates.waiting for updates in held)
