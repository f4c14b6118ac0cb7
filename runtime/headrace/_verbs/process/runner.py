"""Calls one user's processor, and is the context that it calls back."""

import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from headrace._api.processors import Processor, Record
from headrace._api.user_code.async_functions import refuse_async, refuse_async_processor
from headrace._api.windows import Duration
from headrace._errors import InvalidTopologyError, StateUnreadableError
from headrace._serdes.records import Headers, headers_from_text
from headrace._serdes.stored.keys import AFTER_ALL_KEYS
from headrace._serdes.values.copying import deep_copy
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME, to_timestamp
from headrace._verbs.kit.base import TaskProcessor
from headrace._verbs.kit.codegen import evaluate_callable
from headrace._verbs.kit.context import Context, Forward
from headrace._verbs.kit.failures import StepError
from headrace._verbs.kit.fan_out import FanOut
from headrace._verbs.process.punctuation import Schedule
from headrace._verbs.process.stores import UserStore, user_store
from headrace._verbs.process.tables import Partitioners, table_readers
from headrace._verbs.process.verb import Process
from headrace.model.durations import parse_duration

_EXPIRING_ROW = AFTER_ALL_KEYS + b"expiring"

log = logging.getLogger(__name__)


class ProcessorRunner(TaskProcessor):
    """`shared` holds the task's user stores, so that processors that name the same one get one object."""

    def __init__(
        self,
        node: Process,
        context: Context,
        shared: dict[str, UserStore],
        partitioners: Partitioners,
    ) -> None:
        self.context = context
        self.step = node.step
        self.children: list[tuple[str | None, Forward]] = []
        """Each with its name, if it has one. The task sets them before it starts."""
        self.stores = {
            spec.name: shared.setdefault(
                spec.name, user_store(spec, context.stores[spec.name], node.step, context)
            )
            for spec in node.stores
        }
        self._time = NO_TIME
        """The event time of the call at hand. Rows are put, and tables are read, as of then."""
        self.tables = table_readers(node, context, lambda: self._time, partitioners)
        self._table_count = len(node.tables)
        self._with_ttl = [self.stores[spec.name] for spec in node.stores if spec.ttl is not None]
        self.schedules: list[Schedule] = []
        self.current: tuple[int, Headers] | None = None
        """The timestamp and headers that forwarded records inherit."""
        self.sent = context.plan.meters.sent[node.id]
        self.fan_out = FanOut(node.step, context)
        self._expiring = {
            spec.name: context.stores[spec.name].get(_EXPIRING_ROW)
            for spec in node.stores
            if spec.retention is not None
        }
        """For each store with a retention, the time that it is still catching up with, if any."""
        self._watermarked = node.delay is not None
        self._windowed = node.windowed
        self._make = evaluate_callable(context, node.step, node.processor)
        self._processor: Processor | None = None

    def inputs(self) -> list[Callable[..., None]]:
        return [self._process, *[lambda *_update: None] * self._table_count]

    def restore_time(self, now: int) -> None:
        self.now = now

    def start(self) -> None:
        try:
            processor = self._make()
            refuse_async_processor(processor)
            processor.context = _UserContext(self)
            self._at(self.now, processor.init, processor.context)
        except Exception as error:
            raise InvalidTopologyError(f"{self.step}: {type(error).__name__}: {error}") from error
        self._processor = processor

    def advance(self, now: int) -> None:
        if now < END_OF_TIME:
            self.now = now
            self._punctuate(now, by_wall_clock=False)
            self._expiring = dict.fromkeys(self._expiring, now)

    def work(self) -> bool:
        for name, now in self._expiring.items():
            if now is not None and self.stores[name].expire(now):
                return True
            self._expiring[name] = None
        return any(store.work(self.now) for store in self.stores.values())

    def flush(self) -> None:
        for name, now in self._expiring.items():
            if (store := self.context.stores[name]).get(_EXPIRING_ROW) != now:
                store.put(_EXPIRING_ROW, now)

    def stream_time(self) -> int | None:
        # Time is passed on after a record, but the record's own timestamp already counts.
        counts = self.current is not None and self.context.record is not None and not self._watermarked
        now = max(self.now, self.current[0]) if counts and self.current else self.now
        return None if now == NO_TIME else now

    def tick(self, wall_clock: int) -> None:
        self._punctuate(wall_clock, by_wall_clock=True)

    @property
    def waits_for_wall_clock(self) -> bool:
        return any(each.by_wall_clock and not each.cancelled for each in self.schedules)

    @property
    def waits_for_event_time(self) -> bool:
        return any(not each.by_wall_clock and not each.cancelled for each in self.schedules)

    def close(self) -> None:
        try:
            if self._processor is not None:
                self._processor.close()
        except Exception:
            log.exception("%s failed to close", self.step)

    def contents(self, store: str) -> Iterator[tuple[Any, Any]]:
        return self.stores[store].items()

    def _process(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        assert self._processor is not None
        for store in self.stores.values():
            store.note_record((key, key.key) if self._windowed and key is not None else (key,))
        record = Record(key, value, **vars(self.context.record_context(timestamp, headers)))
        self._call(self._processor.process, record, timestamp, headers, timestamp)

    def _punctuate(self, now: int, by_wall_clock: bool) -> None:
        for schedule in self.schedules.copy():
            if schedule.cancelled:
                self.schedules.remove(schedule)
            elif schedule.by_wall_clock == by_wall_clock and schedule.take_turn(now):
                self.context.guarded_result(
                    self._call, schedule.callback, now, now, None, self.now, shown=False
                )

    def _call(
        self, function: Callable[[Any], object], argument: Any, timestamp: int, headers: Headers, time: int
    ) -> None:
        self.current = (timestamp, headers)
        try:
            self._at(time, function, argument)
        except (StepError, StateUnreadableError):
            raise
        except Exception as error:
            raise StepError(self.step) from error
        finally:
            self.current = None

    def _at(self, time: int, function: Callable[[Any], object], argument: Any) -> None:
        self._time = time
        if not self._with_ttl:
            function(argument)
            return
        # A processor above may be in a call of its own, and share a store.
        before = [store.time for store in self._with_ttl]
        for store in self._with_ttl:
            store.time = time
        try:
            function(argument)
        finally:
            for store, earlier in zip(self._with_ttl, before, strict=True):
                store.time = earlier


class _UserContext:
    """What users know as ProcessorContext."""

    def __init__(self, runner: ProcessorRunner) -> None:
        self._runner = runner

    @property
    def partition(self) -> int:
        return self._runner.context.partition

    @property
    def stream_time(self) -> int | None:
        return self._runner.stream_time()

    @property
    def wall_clock(self) -> int:
        return self._runner.context.wall_clock

    def store(self, name: str) -> Any:
        stores, tables = self._runner.stores, self._runner.tables
        if (found := stores.get(name) or tables.get(name)) is None:
            raise ValueError(f"the step does not declare the store {name!r}; it has {[*stores, *tables]}")
        return found

    def forward(
        self,
        key: Any,
        value: Any,
        *,
        timestamp: int | None = None,
        headers: Mapping[str, str | bytes | None] | None = None,
        child: str | None = None,
    ) -> None:
        if self._runner.current is None:
            raise ValueError("forward can be called only from process or a punctuation")
        timestamp = self._runner.current[0] if timestamp is None else to_timestamp(timestamp)
        raw_headers = self._runner.current[1] if headers is None else headers_from_text(headers)
        receivers = [forward for name, forward in self._runner.children if child in (None, name)]
        if child is not None and not receivers:
            named = [name for name, _ in self._runner.children if name]
            raise ValueError(f"it has no child named {child!r}; its named children are {named}")
        self._runner.fan_out.count()
        next(self._runner.sent)
        for forward in receivers:
            forward(deep_copy(key), deep_copy(value), timestamp, raw_headers)

    def schedule(
        self, interval: Duration, callback: Callable[[int], object], *, clock: str = "stream_time"
    ) -> Schedule:
        refuse_async(callback)
        if clock not in ("stream_time", "wall_clock"):
            raise ValueError(f"{clock!r} is not a clock: choose stream_time or wall_clock")
        by_wall_clock = clock == "wall_clock"
        now = self.wall_clock if by_wall_clock else self._runner.now
        self._runner.schedules.append(Schedule(parse_duration(interval), callback, by_wall_clock, now))
        return self._runner.schedules[-1]
