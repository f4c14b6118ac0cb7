"""Tells a hand-over or a rollout that is long from one that is stuck. Belongs to one app."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from headrace_operator.observed import Instance


class Progress:
    """It forgets with the operator, which only makes the next one wait longer."""

    def __init__(self) -> None:
        self._least: dict[tuple[str, ...], int] = {}
        self._made_at: datetime | None = None
        self._rollout: int | None = None

    def note(
        self, instances: Sequence[Instance], now: datetime, rollout: int | None = None
    ) -> datetime | None:
        """Returns when the drains, or the rollout of this number, last came closer to their end."""
        draining = [each.uid for each in instances if each.draining_since]
        if rollout != self._rollout or not (draining or rollout):
            self._least, self._made_at, self._rollout = {}, now if rollout else None, rollout
        for key, left in _work_left(instances, " ".join(draining)) if draining or rollout else ():
            # Only a new low counts, or a copy that cannot keep up would pass for one that gains.
            if key not in self._least or left < self._least[key]:
                self._least[key], self._made_at = left, now
        # A switch first works off the app's backlog, and the pods give it up themselves if that stands still.
        resizes = (thread.resize for each in instances for thread in each.threads if thread.resize)
        if rollout and not draining and any(resize.stage == "switching" for resize in resizes):
            self._made_at = now
        return self._made_at


def _work_left(instances: Sequence[Instance], drain: str) -> Iterator[tuple[tuple[str, ...], int]]:
    for instance in instances:
        if instance.draining_since and instance.report and instance.report.wanted_threads == 0:
            yield (instance.uid,), sum(len(thread.tasks) for thread in instance.threads)
        if instance.ready and not drain:
            yield (instance.name, instance.revision or ""), 0
        for thread in instance.threads:
            place = (drain, instance.uid, str(thread.number))
            yield from (((*place, copy.id), copy.lag) for copy in thread.copies if not copy.warm and copy.lag)
            restoring = (
                task for task in thread.tasks if task.state == "restoring" and task.restore_remaining
            )
            yield from (((*place, task.id, "restore"), task.restore_remaining) for task in restoring)
            if (resize := thread.resize) and not drain:
                yield (*place, "resize", resize.stage), resize.behind - resize.copied_rows
