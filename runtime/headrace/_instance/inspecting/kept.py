"""For a run on files, which is over before anyone listens: the first records of each step are kept."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import msgspec
from msgspec.structs import replace

from headrace._compile.plan.step_map import StepMap
from headrace._engine.insight.listener import Listener
from headrace._engine.task import Task
from headrace._instance.inspecting.listeners import Listeners, listener_for
from headrace._instance.inspecting.messages import Listen
from headrace.model.inspection import Sighting, Step, Tail, Trace

_KEPT_AT_A_PLACE, _KEPT_IN_ALL = 200, 5000
_TRACES_AT_ONCE, _MOST_READERS = 200, 100


class _Keeper(Listener):
    # A step below a strict filter would otherwise be left with nothing.
    skips_whole_ways = False

    def __init__(self, steps: StepMap) -> None:
        super().__init__({step.id for step in steps}, None, 1)
        self.kept: list[Trace] = []
        self._begun: Counter[object] = Counter()
        self._most = min(_KEPT_AT_A_PLACE, max(10, _KEPT_IN_ALL // (2 * len(self.steps) or 1)))

    def has_room(self, place: object) -> bool:
        if self._begun[place] >= self._most:
            self.finished.add(place)
            return False
        self._begun[place] += 1
        return True

    def add(self, trace: Trace) -> None:
        self.kept.append(trace)


class KeptTraces(Listeners):
    def __init__(self, steps: StepMap) -> None:
        super().__init__(steps)
        self._keeper = _Keeper(steps)
        self._finished = 0
        self._read_to: dict[str, tuple[Listen, int]] = {}

    def hear(self, listen: Listen, described: list[Step]) -> Tail:
        wanted, kept, tail = listener_for(listen, self.steps, described), self._keeper.kept, Tail([])
        earlier, number = self._read_to.pop(listen.listener, (None, 0))
        number = number if earlier == listen else 0
        while number < len(kept) and len(tail.traces) < _TRACES_AT_ONCE:
            if sightings := [*_selected(kept[number], wanted)]:
                tail.traces.append(replace(kept[number], sightings=sightings))
            number += 1
        self._read_to = dict([*self._read_to.items(), (listen.listener, (listen, number))][-_MOST_READERS:])
        if wanted.has_key and self._keeper.finished:
            tail.silent.append("a run on files keeps only its first records, so this key may have had more")
        return tail

    @property
    def is_outdated(self) -> bool:
        return self._finished < len(self._keeper.finished)

    def attach(self, tasks: Callable[[], Iterable[Task]]) -> None:
        self._finished = len(self._keeper.finished)
        for task in tasks():
            # Connected anew, the steps that have given enough run at their usual speed.
            task.watch(())
            task.watch((self._keeper,))


def _selected(trace: Trace, wanted: Listener) -> Iterator[Sighting]:
    is_wanted = not wanted.has_key
    for sighting in trace.sightings:
        # What befell a record has no key of its own, and follows that record.
        if wanted.has_key and sighting.key is not None:
            is_wanted = False
            with contextlib.suppress(msgspec.DecodeError):
                is_wanted = wanted.wants(msgspec.json.decode(sighting.key))
        if is_wanted and sighting.step in wanted.steps:
            yield sighting
