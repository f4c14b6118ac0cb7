"""Gathers records before tasks that make calls, so that many are in flight, and keeps their order.

A task's stage is the number of tasks with calls on the way to it. Stages run one after another. Each takes
its records in the order of the input records that caused them, as if each had gone through at once.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Generator
from operator import itemgetter

from headrace._compile.graph.nodes import Call, Repartition
from headrace._compile.graph.parts import looping_repartitions
from headrace._compile.plan.ordering import ordering_of
from headrace._compile.plan.plan import Plan
from headrace._embedded.topics import LogRecord
from headrace._engine.outward.lookahead import window_of

_WINDOWS = 2


class Stages:
    def __init__(self, plan: Plan) -> None:
        self.cause = 0
        """Counts the input records."""
        self._stage_of = _stages(plan)
        self._most = _WINDOWS * window_of(plan.graph.of_type(Call))
        self._held: dict[int, deque[tuple[int, LogRecord]]] = defaultdict(deque)
        self._count = self._running = 0

    def __bool__(self) -> bool:
        return self._count > 0

    @property
    def is_full(self) -> bool:
        return self._count >= self._most

    def holds(self, record: LogRecord) -> bool:
        """Keeps the record if its stage is still to come."""
        if (stage := self._stage_of[record.topic()]) <= self._running:
            return False
        self._held[stage].append((self.cause, record))
        self._count += 1
        return True

    def release(self, foresee: Callable[[list[LogRecord]], None]) -> Generator[list[LogRecord]]:
        """The records of each cause in turn. `foresee` sees all of a stage's before the first is given."""
        if self._running or not self._count:
            return
        latest = self.cause
        try:
            while self._count:
                self._running = min(stage for stage, held in self._held.items() if held)
                held = self._held[self._running] = deque(sorted(self._held[self._running], key=itemgetter(0)))
                foresee([record for _, record in held])
                while held:
                    self.cause, records = held[0][0], []
                    while held and held[0][0] == self.cause:
                        records.append(held.popleft()[1])
                    self._count -= len(records)
                    yield records
        finally:
            self._running, self.cause = 0, latest + 1


def _stages(plan: Plan) -> dict[str, int]:
    """By input topic. The parts of a loop share a stage."""
    parts, writers, looping = plan.sub_topologies, ordering_of(plan).writers, looping_repartitions(plan.graph)
    stages = [int(bool(part.calls)) for part in parts]
    for _ in parts if any(stages) else ():
        for part in parts:
            for feed in (feed for feed in part.inputs.values() if isinstance(feed, Repartition)):
                step = bool(part.calls) and feed.id not in looping
                stages[part.index] = max(stages[part.index], stages[writers[feed.id].index] + step)
    return {topic: stages[part.index] for part in parts for topic in part.inputs}
