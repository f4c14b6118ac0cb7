"""Keeps a step that takes its records in lists from passing for full while its lists are short.

A sink writes whatever has gathered as soon as its last write ends, so it is never idle under any steady
input. What a thread has got through it before is the better measure, for as long as the app keeps up.
"""

from msgspec.structs import replace

from headrace.model.report import ThreadReport

Pair = tuple[ThreadReport, ThreadReport]


class Pace:
    def __init__(self) -> None:
        self._best: dict[str, float] = {}
        """By step, the most records a second that one thread has done since the app was last behind."""

    def discounted(self, pairs: list[Pair], behind_from: float) -> list[Pair]:
        """The same reports, in which no step has taken longer than it would have at its best pace."""
        inputs = (each for _, new in pairs for task in new.tasks for each in task.inputs)
        if is_behind := any(each.seconds_behind > behind_from for each in inputs):
            self._best.clear()
        for old, new in pairs:
            for step in old.outside.keys() & new.outside.keys():
                records = new.outside[step].records - old.outside[step].records
                rate = records / (new.uptime_seconds - old.uptime_seconds)
                self._best[step] = max(rate, self._best.get(step, 0))
        return pairs if is_behind else [(old, self._at_best(old, new)) for old, new in pairs]

    def _at_best(self, old: ThreadReport, new: ThreadReport) -> ThreadReport:
        outside = dict(new.outside)
        for step, now in new.outside.items():
            if (was := old.outside.get(step)) and (best := self._best[step]):
                most = was.seconds + (now.records - was.records) / best
                outside[step] = replace(now, seconds=min(now.seconds, most))
        return replace(new, outside=outside)
