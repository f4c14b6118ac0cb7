"""Watches the steps of one thread. Make it in the main loop's Python thread, before any task."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from types import CodeType
from typing import get_args

from msgspec.structs import replace

from headrace._compile.plan.plan import Plan
from headrace._engine.insight.counts import step_counts
from headrace._engine.task import Task
from headrace._instance.inspecting.listeners import Listeners
from headrace._instance.inspecting.messages import Insight, Listen
from headrace._instance.inspecting.profiling import Profiling
from headrace._instance.inspecting.sampler import Sampler
from headrace._instance.inspecting.steps import described_steps
from headrace._instance.inspecting.totals import edge_name, largest
from headrace._instance.totals import Rows
from headrace._meters.shown import KEY_LENGTH, shown
from headrace._serdes.stored.keys import AFTER_ALL_KEYS
from headrace._state.row_size import key_in
from headrace.model.inspection import Activity, Clock, LargeRow, Profile, Tail

SAMPLE_PERIOD_S = 0.05
_ACTIVITIES: tuple[str, ...] = get_args(Activity)


class Observer:
    def __init__(
        self,
        plan: Plan,
        thread: int,
        shows_keys: bool,
        activities: Mapping[CodeType, Activity],
        period_s: float = SAMPLE_PERIOD_S,
    ) -> None:
        self._thread = thread
        self._shows_keys = shows_keys
        if shows_keys:
            plan.meters.sketches = {}
        self.listeners = Listeners(plan.steps)
        self._sampler = Sampler(activities, period_s)
        self._changing_observers = threading.Lock()
        self.follow(plan)

    def follow(self, plan: Plan) -> None:
        """The same topology, with the topics that it has now."""
        self.plan, self._has_new_steps = plan, True
        self.steps = described_steps(plan, with_code=self._shows_keys)

    def close(self) -> None:
        self._sampler.close()

    def totals(self) -> Rows:
        """Since the process started."""
        counts = step_counts(self.plan)
        seconds = dict.fromkeys((step.id for step in self.steps), 0.0)
        activities = dict.fromkeys(_ACTIVITIES, 0.0)
        for doing, time_s in self._sampler.seconds.copy().items():
            if (step := self.plan.steps.id_of(doing)) is not None:
                seconds[step] += time_s
            else:
                activities[self._name_of(doing)] += time_s
        return [
            *(("step_in", step.id, counts.records_in[step.id]) for step in self.steps),
            *(("step_out", step.id, counts.records_out[step.id]) for step in self.steps),
            *(("step_seconds", step.id, seconds[step.id]) for step in self.steps),
            *(("edge", edge_name(*edge), records) for edge, records in counts.edges.items()),
            *(("activity_seconds", activity, time_s) for activity, time_s in activities.items()),
        ]

    def insight(self, tasks: Iterable[Task]) -> Insight:
        meters, id_of = self.plan.meters, self.plan.steps.id_of
        clocks: dict[str, list[Clock]] = defaultdict(list)
        senders: dict[str, list[Clock]] = defaultdict(list)
        rows: dict[str, list[LargeRow]] = defaultdict(list)
        for task in tasks:
            for label, clock in task.time.clocks():
                clocks[id_of(label) or label].append(self._named(clock))
            for topic, clock in task.time.senders():
                senders[topic].append(self._named(clock))
            for name, store in task.stores.items() if self._shows_keys else ():
                label = task.context.plan.stores[name].step
                rows[id_of(label) or label] += [
                    LargeRow(name, task.partition, _key_of(row_key), size)
                    for row_key, size in store.largest.sizes.items()
                ]
        steps, self._has_new_steps = self.steps if self._has_new_steps else None, False
        return Insight(
            time.time(),
            clocks,
            senders,
            {step: sketch.hottest(time.monotonic()) for step, sketch in (meters.sketches or {}).items()},
            {step: largest(each) for step, each in rows.items()},
            [replace(it, step=it.step and (id_of(it.step) or it.step)) for it in meters.failures.groups()],
            steps,
        )

    def hear(self, listen: Listen) -> Tail:
        return self.listeners.hear(listen, self.steps)

    def profile(self, seconds: float) -> Profile:
        """It takes that long, so call it in a Python thread of its own."""
        sampler = self._sampler
        profiling = Profiling(self._thread, self.plan.steps, sampler.sampled, self._name_of)
        with self._changing_observers:
            sampler.observers += (profiling.observe,)
        time.sleep(seconds)
        with self._changing_observers:
            sampler.observers = tuple(each for each in sampler.observers if each != profiling.observe)
        return profiling.finish()

    def _name_of(self, doing: str) -> str:
        return self.plan.steps.id_of(doing) or (doing if doing in _ACTIVITIES else "other")

    def _named(self, clock: Clock) -> Clock:
        clock.step = clock.step and self.plan.steps.id_of(clock.step)
        return clock


def _key_of(row_key: bytes) -> str | None:
    key = None if row_key >= AFTER_ALL_KEYS else key_in(row_key)
    return None if key is None else shown(key, KEY_LENGTH)
