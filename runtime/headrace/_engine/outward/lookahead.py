"""Makes a task's calls ahead of their records' turns.

No step above a call keeps state, so those steps and the call can run while a record still waits in its input.
What they hand to other steps is noted down. The task takes the record, in its usual order, once its calls
have ended, and only then do those other steps get it. So offsets, watermarks and onError need not know of
calls, and a commit need not wait for one.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import msgspec

from headrace._compile.graph import nodes
from headrace._compile.plan.plan import SubTopology
from headrace._engine.decoding import Decoded
from headrace._engine.inputs import Input
from headrace._outside.calls import Call, Line
from headrace._serdes.records import Headers
from headrace._serdes.stored.envelope import NOT_A_RECORD
from headrace._verbs.calls.functions import call_functions
from headrace._verbs.kit.context import Context, Forward
from headrace._verbs.kit.failures import StepError, too_deep

_LEAST_WINDOW = 256
# Calls go on while the main loop commits, and while the first record's is slower than the others.
_WINDOWS_IN_FLIGHT = 4

Stop = tuple[Forward, Any, Any] | Call | StepError
"""A step to hand a key and a value to; a call, whose own stops follow; or the failure that ends the way."""


def window_of(calls: Iterable[nodes.Call]) -> int:
    """How many records of one input may be ahead."""
    return max([_LEAST_WINDOW, *(_WINDOWS_IN_FLIGHT * each.concurrency * (each.size or 1) for each in calls)])


class _Journey(msgspec.Struct, gc=False):
    stops: list[Stop]
    open_calls: int = 0
    weight: int = 1


@dataclass(eq=False)
class _Window:
    """The records of one input that have begun."""

    weight: int = 0
    records: int = 0


@dataclass(frozen=True)
class _CallStep:
    node: nodes.Call
    line: Line
    forward: Forward


class Lookahead:
    def __init__(self, sub_topology: SubTopology, context: Context) -> None:
        calls, graph = sub_topology.calls, context.plan.graph
        above = (
            n for call in calls for n in graph.ancestors(call, lambda n: not isinstance(n, nodes.Repartition))
        )
        self.ahead = {node.id for node in (*calls, *above)}
        """The nodes that run ahead, and the inputs that feed them."""
        self.is_blocked = False
        """Whether the record whose turn it is waits for a call."""
        self._context = context
        self._window = window_of(calls)
        self._steps: list[_CallStep] = []
        self._entrances: dict[str, Forward] = {}
        self._windows: dict[Input, _Window] = defaultdict(_Window)
        # By the id of the raw record, which its input keeps alive.
        self._journeys: dict[int, _Journey] = {}
        self._journey = _Journey([])
        self._stops: list[Stop] = []

    @property
    def is_busy(self) -> bool:
        return bool(self._journeys)

    def noting(self, receiver: Forward) -> Forward:
        """Stands for a step that does not run ahead, below one that does."""
        return lambda key, value, _timestamp, _headers: self._stops.append((receiver, key, value))

    def calling(self, node: nodes.Call, forward: Forward) -> Forward:
        context = self._context
        line = context.outside.open_line(node, partial(call_functions, node, context))
        self._steps.append(_CallStep(node, line, forward))
        wants_context, passes_nulls = node.function.reads("context"), node.of_table

        def start(key: Any, value: Any, timestamp: int, headers: Headers) -> None:
            if value is None and passes_nulls:
                return forward(key, value, timestamp, headers)
            known = context.record_context(timestamp, headers) if wants_context else None
            call = Call(key, value, timestamp, headers, context.record, known)  # type: ignore[arg-type]
            self._journey.open_calls += 1
            self._stops.append(call)
            return line.unsent.append(call)

        return start

    def entrance(self, topic: str, forward: Forward) -> Forward:
        """What an input calls when a record's turn has come, in place of the steps that ran ahead."""
        self._entrances[topic] = forward
        return lambda _key, _value, timestamp, headers: _deliver(self._journey.stops, timestamp, headers)

    def advance(self, sources: Iterable[Input]) -> None:
        """Take in the calls that have ended, and start more."""
        self.is_blocked = False
        self._collect()
        for source in sources:
            if source.topic in self._entrances:
                window = self._windows[source]
                # Finding the records that have not begun takes a walk past those that have.
                room, others = self._window - window.weight, source.waiting - window.records
                if others > 0 and room >= min(others, self._window // _WINDOWS_IN_FLIGHT):
                    self.begin(source, islice(source.upcoming(), self._window), self._window)
        self._context.outside.send_calls()

    def begin(self, source: Input, records: Iterable[Decoded], most: float = float("inf")) -> None:
        if (forward := self._entrances.get(source.topic)) is None:
            return
        context, journeys, window = self._context, self._journeys, self._windows[source]
        for key, value, timestamp, record in records:
            if id(record) in journeys or timestamp == NOT_A_RECORD:
                continue
            if window.weight >= most:
                break
            stops: list[Stop] = []
            self._stops = stops
            journeys[id(record)] = self._journey = journey = _Journey(stops)
            context.record = record
            try:
                forward(
                    key, value, timestamp if timestamp >= 0 else max(source.clock.latest, 0), record.headers()
                )
            except (StepError, RecursionError) as error:
                stops.append(error if isinstance(error, StepError) else too_deep())
            journey.weight = journey.open_calls or 1
            window.weight += journey.weight
            window.records += 1

    def when_ready(self, source: Input, records: Iterator[Decoded]) -> Iterator[Decoded]:
        """A run of an input's records, cut short before the first whose calls have not ended."""
        self.is_blocked = False
        if source.topic not in self._entrances:
            yield from records
            return
        journeys, window = self._journeys, self._windows[source]
        while (head := source.next_record()) is not None:
            journey = journeys.get(id(head[3]))
            if head[2] != NOT_A_RECORD and (journey is None or journey.open_calls):
                if journey is None:
                    self.begin(source, [head])
                    self._context.outside.send_calls()
                    continue
                self.is_blocked = True
                return
            if (taken := next(records, None)) is None:
                return
            if taken is head and journey is not None and head[2] != NOT_A_RECORD:
                self._journey = journeys.pop(id(head[3]))
                window.weight -= journey.weight
                window.records -= 1
            yield taken

    def close(self) -> None:
        for step in self._steps:
            self._context.outside.close_line(step.line)

    def _collect(self) -> None:
        context = self._context
        for step in self._steps:
            node, finished = step.node, step.line.finished
            while finished:
                calls, retries, seconds = finished.popleft()
                context.count_outside(node.step, len(calls), retries, seconds / node.concurrency)
                self._go_on(calls, node.step, step.forward)

    def _go_on(self, calls: list[Call], step: str, forward: Callable[..., None]) -> None:
        context, journeys = self._context, self._journeys
        for call in calls:
            self._journey = journey = journeys[id(call.record)]
            self._stops = call.stops = []
            context.record, context.piece = call.record, journey
            journey.open_calls -= 1
            try:
                if call.error is not None:
                    raise StepError(step) from call.error
                forward(call.key, call.value, call.timestamp, call.headers)
            except (StepError, RecursionError) as error:
                call.stops.append(error if isinstance(error, StepError) else too_deep())


def _deliver(stops: list[Stop], timestamp: int, headers: Headers) -> None:
    """No step that runs ahead changes a record's timestamp or headers."""
    for stop in stops:
        if isinstance(stop, tuple):
            stop[0](stop[1], stop[2], timestamp, headers)
        elif isinstance(stop, Call):
            _deliver(stop.stops or [], timestamp, headers)
        else:
            raise stop
