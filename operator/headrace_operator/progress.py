"""Tells a hand-over that is long from one that is stuck. Belongs to one app."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from headrace_operator.observed import Instance


class Progress:
    """It forgets with the operator, which only makes the next one wait longer."""

    def __init__(self) -> None:
        self._least: dict[tuple[str, ...], int] = {}
        self._made_at: datetime | None = None

    def note(self, instances: Sequence[Instance], now: datetime) -> datetime | None:
        """Returns when the drains under way last came closer to their end."""
        if not any(each.draining_since for each in instances):
            self._least, self._made_at = {}, None
            return None
        for key, left in _work_left(instances):
            # Only a new low counts, or a copy that cannot keep up would pass for one that gains.
            if key not in self._least or left < self._least[key]:
                self._least[key], self._made_at = left, now
        return self._made_at


def _work_left(instances: Sequence[Instance]) -> Iterator[tuple[tuple[str, ...], int]]:
    for instance in instances:
        if instance.draining_since and instance.report and instance.report.wanted_threads == 0:
            yield (instance.uid,), sum(len(thread.tasks) for thread in instance.threads)
        for thread in instance.threads:
            for copy in thread.copies:
                if not copy.warm and copy.lag:
                    yield (instance.uid, str(thread.number), copy.id), copy.lag
