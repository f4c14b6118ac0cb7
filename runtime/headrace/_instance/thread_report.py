"""What a running thread tells its supervisor, and its log."""

import logging
import time
from collections.abc import Iterator
from typing import Literal

from headrace._engine.commit import TopicPartition
from headrace._instance.messages import Heartbeat
from headrace._instance.totals import Rows, outside_steps
from headrace._instance.widening import widenings
from headrace._kafka.ownership.fold import NEVER_OWNED
from headrace._kafka.ownership.planning.planner import moving_slots
from headrace._kafka.tasks.owned_task import OwnedTask
from headrace._kafka.thread import StreamThread
from headrace._kafka.topics.monitor import asking_interval_s
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME, wall_clock
from headrace.model.report import (
    CopyReport,
    InputReport,
    OutsideReport,
    ParkedReport,
    Problem,
    TaskReport,
    ThreadReport,
)

_PROGRESS_LOG_S = 5
_FAILED_COMMITS_WORTH_SAYING = 3
# A service that sheds load for a moment must not make the pod unready.
_OUTAGE_WORTH_SAYING_S = 2

log = logging.getLogger(__name__)


class Reporter:
    def __init__(self, thread: StreamThread) -> None:
        self._thread = thread
        self._user_topics = thread.services.plan.sources.keys()
        self._total_tasks = sum(thread.services.topics.layout.widths)
        plan, partitions = thread.services.plan, thread.services.topics.layout.partitions
        self._total_inputs = sum(partitions[topic] for part in plan.sub_topologies for topic in part.inputs)
        self._stores = sorted(plan.stores)
        self._versions = {name: shape.version for node in plan.graph for name, shape in node.shapes.items()}
        self._outside_steps = outside_steps(plan)
        self._widenings = widenings(plan)
        self._settings = thread.services.settings
        self._progress_logged_at = self._looked_at = self._ends_age_s = 0.0
        self._seen: tuple[list[TaskReport], Rows] = ([], [])
        self._started_at, self._cpu_at_start = time.monotonic(), time.process_time()

    def heartbeat(self) -> Heartbeat:
        thread, sheet = self._thread, self._thread.timesheet
        tasks, levels = self._look_at_tasks()
        copies = [self._copy_report(copy) for copy in thread.tasks.copies()]
        self._log_progress(tasks, copies)
        report = ThreadReport(
            self._settings.thread,
            self._state(tasks),
            tasks,
            self._total_tasks,
            self._problem(tasks),
            uptime_seconds=time.monotonic() - self._started_at,
            busy_seconds=sheet.busy_seconds,
            commits=thread.totals["commits", ""],
            commit_wait_seconds=sheet.at_brokers.seconds,
            cpu_wait_seconds=sheet.cpu_wait_seconds,
            cpu_seconds=time.process_time() - self._cpu_at_start,
            restored_records=thread.totals["restored", ""],
            restore_seconds=sheet.restoring.seconds,
            copies=copies,
            parked=list(self._parked()),
            ends_age_seconds=self._ends_age_s + time.monotonic() - self._looked_at,
            total_inputs=self._total_inputs,
            stores=self._stores,
            store_versions=self._versions or None,
            moving_slots=moving_slots(thread.ownership.table),
            awaits_older_threads=thread.ownership.awaits_older_threads,
            outside={step: self._outside_report(step) for step in self._outside_steps},
            resize=thread.resizer.report(),
            widenings={it.topic: self._widenings[it.topic] for task in tasks for it in task.inputs},
        )
        totals: Rows = [(*name, count) for name, count in thread.totals.items()]
        totals += [
            ("commit_seconds", "", sheet.committing.seconds),
            ("restore_seconds", "", sheet.restoring.seconds),
        ]
        times = {"busy": report.busy_seconds, "cpu": report.cpu_seconds, "cpu_wait": report.cpu_wait_seconds}
        totals += [(f"{kind}_seconds", str(report.number), seconds) for kind, seconds in times.items()]
        totals.append(("rebalances", "", thread.liaison.group.rebalances))
        totals.append(("slots_moved", "", thread.ownership.slots_taken))
        progressed = (
            task.lag == 0 or owned.has_committed_work for owned, task in zip(thread.tasks, tasks, strict=True)
        )
        is_proven = report.state == "running" and not thread.tasks.parking.failures and all(progressed)
        return Heartbeat(report, totals, levels, is_proven)

    def _state(self, tasks: list[TaskReport]) -> Literal["joining", "restoring", "running"]:
        machine, held = self._thread.ownership, self._thread.tasks
        if not machine.is_placed:
            return "joining"
        slots = machine.table.slots.items()
        incoming = {number for number, slot in slots if slot.target == machine.name}
        if machine.awaits_older_threads:
            return "running" if incoming <= held.warm_slots() else "restoring"
        is_due = any(
            number not in held.hold.running and machine.name == (slot.owner or slot.target)
            for number, slot in slots
        )
        is_restoring = is_due or any(task.state != "running" for task in tasks) or (incoming and not tasks)
        return "restoring" if is_restoring else "running"

    def _look_at_tasks(self) -> tuple[list[TaskReport], Rows]:
        """While there is no input, no more often than the brokers are asked."""
        thread, now = self._thread, time.monotonic()
        if not thread.feeder.is_asleep or now - self._looked_at >= asking_interval_s(
            len(self._seen[0]), is_quiet=True
        ):
            self._looked_at, self._ends_age_s = now, thread.monitor.ends_age_s
            thread.tasks.collect_counts()
            self._seen = ([self._task_report(owned) for owned in thread.tasks], [*self._levels()])
        return self._seen

    def _outside_report(self, step: str) -> OutsideReport:
        totals = self._thread.totals
        seconds = totals["outside_microseconds", step] / 1e6
        return OutsideReport(totals["outside_records", step], totals["outside_retries", step], seconds)

    def _copy_report(self, copy: OwnedTask) -> CopyReport:
        machine, following = self._thread.ownership, copy.following
        slot = machine.table.slots.get(copy.partition, NEVER_OWNED)
        return CopyReport(
            copy.id,
            "incoming" if machine.name in (slot.target, slot.owner) else "standby",
            following is not None and following.is_warm,
            following.lag if following else None,
            sum(store.disk.size for store in copy.stores.values()),
        )

    def _parked(self) -> Iterator[ParkedReport]:
        tasks = self._thread.tasks
        parked = tasks.parked()
        inputs = tasks.stopped() if parked else {}
        for name, failure in parked.items():
            lag, known = self._lag(inputs[name], self._thread.stopped_inputs.offsets)
            yield ParkedReport(name, failure.count, failure.problem, lag, known)

    def _lag(
        self, places: list[TopicPartition], offsets: dict[TopicPartition, int]
    ) -> tuple[int | None, list[InputReport]]:
        """The sum, if every input is known, and those that are."""
        inputs, monitor = [], self._thread.monitor
        for place in places:
            if (offset := offsets.get(place)) is not None and (end := monitor.end_of(place)) is not None:
                behind, internal = monitor.seconds_behind(place, offset), place[0] not in self._user_topics
                inputs.append(InputReport(place[0], offset, max(offset, end), behind, internal))
        return (
            sum(each.end - each.offset for each in inputs) if len(inputs) == len(places) else None
        ), inputs

    def _task_report(self, owned: OwnedTask) -> TaskReport:
        if (task := owned.running) is None:
            lag, inputs = self._lag(owned.places, self._thread.stopped_inputs.offsets)
            return TaskReport(
                owned.id, "restoring", lag, owned.restore_remaining, inputs, has_stores=bool(owned.stores)
            )
        offsets = {(topic, owned.partition): source.lag_from for topic, source in task.inputs.items()}
        lag, inputs = self._lag(list(offsets), offsets)
        return TaskReport(
            owned.id,
            "running",
            lag,
            owned.restore_remaining,
            inputs,
            owned.records,
            owned.busy_seconds,
            owned.changelog_records,
            task.is_waiting,
            bool(owned.stores),
            owned.outside_seconds,
        )

    def _levels(self) -> Iterator[tuple[str, str, float]]:
        thread = self._thread
        stores = thread.tasks.stores()
        yield "memory", "cache", sum(store.cache_bytes for store in stores)
        yield "memory", "rocksdb", thread.services.state.disk_memory.used
        yield "memory", "queues", self._settings.queue_bytes
        yield from (("store_size", store.name, store.disk.size) for store in stores)
        for service in thread.services.outside.services.values():
            yield "in_flight", service.node.step, len(service.in_flight)
        for task in thread.tasks.running():
            for topic, source in task.inputs.items():
                if NO_TIME < (event_time := source.clock.read()[0]) < END_OF_TIME:
                    yield "event_time_delay", topic, (wall_clock() - event_time) / 1000

    def _problem(self, tasks: list[TaskReport]) -> Problem | None:
        if self._thread.monitor.unreachable:
            cause = self._settings.connection.why_silent()
            return Problem(cause.reason, str(cause))
        if failures := self._thread.tasks.parking.failures:
            return failures[min(failures)].problem
        if outage := self._thread.services.outside.outage(_OUTAGE_WORTH_SAYING_S):
            return Problem(outage.reason, str(outage))
        if refusal := self._thread.purger.refusal:
            return Problem(refusal.reason, str(refusal))
        causes = self._thread.failed_commits
        if len(causes) >= _FAILED_COMMITS_WORTH_SAYING and any(task.lag != 0 for task in tasks):
            return Problem(
                "CommitsFailing",
                f"commits keep failing: {causes[-1]}. If steps or brokers are slow, raise failoverTimeout",
            )
        return None

    def _log_progress(self, tasks: list[TaskReport], copies: list[CopyReport]) -> None:
        restoring = [f"{task.id}: {task.restore_remaining}" for task in tasks if task.restore_remaining > 1]
        restoring += [f"{copy.id} (a copy): {copy.lag}" for copy in copies if copy.lag and not copy.warm]
        if restoring and time.monotonic() - self._progress_logged_at >= _PROGRESS_LOG_S:
            self._progress_logged_at = time.monotonic()
            log.info("Records left to restore, by task: %s", ", ".join(restoring))
