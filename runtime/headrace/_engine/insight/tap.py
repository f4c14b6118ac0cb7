"""Shows one task's records to one listener.

A trace begins where a wanted record enters or leaves a step, and takes in all that happens until that call
returns. Steps call each other, so that is everything which the record causes in the task.
"""

import contextlib
import time
from collections.abc import Callable
from typing import Any, Literal

from headrace._compile.graph.nodes import Node, Repartition, Source
from headrace._engine.insight.listener import Listener
from headrace._engine.insight.state_changes import changes_in
from headrace._meters.code import working_for
from headrace._meters.shown import KEY_LENGTH, shown
from headrace._serdes.records import headers_as_text
from headrace._serdes.values.windowed import Windowed
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.failures import StepError
from headrace._verbs.kit.verb import Receiver
from headrace.model.inspection import Sighting, Trace

_MOST_CHARACTERS, _CHARACTERS_OF_A_SIGHTING = 64_000, 100
_EVENTS: dict[str, Literal["dropped", "late", "duplicate"]] = {
    "dropped": "dropped",
    "late": "late",
    "duplicates": "duplicate",
}

Record = tuple[Any, ...]
"""A key, a value, a timestamp and headers. A table's update also has its old value."""


class Tap:
    def __init__(self, listener: Listener, context: Context) -> None:
        self._listener = listener
        self._context = context
        self._steps = context.plan.steps
        self._trace: Trace | None = None
        self._room = 0
        self._inside: str | None = None
        """The step that the trace has got to."""
        self._is_muted = False
        """While a record that came too soon is on its way, so that no trace begins half way along it."""
        self._last_failure: StepError | None = None

    def watches(self, node: Node) -> bool:
        listener = self._listener
        is_finished = {(node.id, "in"), (node.id, "out")} <= listener.finished
        return self._steps.id_of(node.step) in listener.steps and not is_finished

    def entering(self, node: Node, receiver: Receiver, is_partial: bool) -> Receiver:
        """A partial result of a combiner is no record of the user's, so only what it changes is shown."""
        if not self.watches(node):
            return receiver
        mapped = self._steps.by_label[node.step]
        # The plan puts a source's repartition further down, and no record goes back into the source there.
        if isinstance(node, Repartition) and isinstance(mapped.nodes[0], Source):
            return receiver
        step = mapped.id

        def follow(trace: Trace, record: Record) -> None:
            if self._inside != step and not is_partial:
                self._note(trace, _sighting(step, "in", record))
            self._through(trace, node, step, lambda: receiver(*record))

        return self._tapped(node, "in", receiver, follow)

    def leaving(self, node: Node, receiver: Receiver) -> Receiver:
        if not self.watches(node) or node.id not in self._steps.exits:
            return receiver
        step = self._steps.by_label[node.step].id

        def follow(trace: Trace, record: Record) -> None:
            self._note(trace, _sighting(step, "out", record))
            receiver(*record)

        return self._tapped(node, "out", receiver, follow)

    def hear_of(self, error: StepError) -> None:
        """A record that could not be decoded, or whose call failed, is in no trace when that is found."""
        step, listener = self._steps.id_of(error.step), self._listener
        is_news = error is not self._last_failure and step in listener.steps and not listener.has_key
        if step and is_news and listener.has_room((step, "failed")):
            listener.add(self._new_trace([Sighting(step, "failed", cause=error.cause)]))
        self._last_failure = None

    def _tapped(
        self, node: Node, side: str, receiver: Receiver, follow: Callable[[Trace, Record], None]
    ) -> Receiver:
        listener, context, place = self._listener, self._context, (node.id, side)
        if place in listener.finished:
            return receiver

        def tapped(*record: Any) -> None:
            if self._is_muted or context.is_rehearsing:
                return receiver(*record)
            if self._trace is not None:
                return receiver(*record) if self._trace.cut else follow(self._trace, record)
            if not listener.wants(record[0]):
                return receiver(*record)
            if listener.has_room(place):
                return self._begin(follow, record)
            self._is_muted = listener.skips_whole_ways
            try:
                return receiver(*record)
            finally:
                self._is_muted = False

        return working_for(node.step if side == "in" else None, tapped)

    def _begin(self, follow: Callable[[Trace, Record], None], record: Record) -> None:
        self._trace = trace = self._new_trace([])
        self._room = _MOST_CHARACTERS
        try:
            follow(trace, record)
        except StepError as error:
            self._last_failure = error
            # Whatever onError is, nothing that the record changed is kept.
            trace.sightings = [each for each in trace.sightings if each.event != "state"]
            if (step := self._steps.id_of(error.step)) in self._listener.steps:
                trace.sightings.append(Sighting(step or "", "failed", cause=error.cause))
            raise
        finally:
            self._trace = None
            if trace.sightings:
                self._listener.add(trace)

    def _through(self, trace: Trace, node: Node, step: str, process: Callable[[], None]) -> None:
        """What the node itself did is known only afterwards, and is put before what it sent on."""
        context, at, outside = self._context, len(trace.sightings), self._inside
        counted = {kind: context.counts[kind, node.step] for kind in node.counted_events}
        with contextlib.ExitStack() as stack:
            recordings = {it: stack.enter_context(context.stores[it].recording()) for it in node.store_names}
            self._inside = step
            stack.callback(setattr, self, "_inside", outside)
            process()
        own = [Sighting(step, _EVENTS[it]) for it in counted if context.counts[it, node.step] > counted[it]]
        own += [each for store, rows in recordings.items() for each in changes_in(rows, node, store, step)]
        trace.sightings[at:at] = [each for each in own if self._fits(trace, each)]

    def _new_trace(self, sightings: list[Sighting]) -> Trace:
        record = self._context.record
        topic, offset = (None, None) if record is None else (record.topic(), record.offset())
        return Trace(time.time(), self._context.partition, topic, offset, sightings)

    def _note(self, trace: Trace, sighting: Sighting) -> None:
        if self._fits(trace, sighting):
            trace.sightings.append(sighting)

    def _fits(self, trace: Trace, sighting: Sighting) -> bool:
        texts = (sighting.key, sighting.value, sighting.before, sighting.headers)
        self._room -= _CHARACTERS_OF_A_SIGHTING + sum(map(len, filter(None, texts)))
        trace.cut |= self._room < 0
        return self._room >= 0


def _sighting(step: str, event: Literal["in", "out"], record: Record) -> Sighting:
    key, value, timestamp, headers = record[:4]
    window = (key.start, key.end) if type(key) is Windowed else None
    shown_headers = shown(dict(headers_as_text(headers))) if headers else None
    shown_key = shown(key.key if window else key, KEY_LENGTH)
    return Sighting(step, event, shown_key, shown(value), timestamp, shown_headers, window)
