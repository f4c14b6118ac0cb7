"""What a running thread tells its supervisor, and its log."""

import logging
import time
from collections.abc import Iterator
from typing import Literal

from headrace._compile.plan.plan import Plan
from headrace._instance.messages import Heartbeat
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.tasks.owned_task import OwnedTask
from headrace._kafka.thread import StreamThread
from headrace._kafka.topics.monitor import asking_interval_s
from headrace._kafka.topics.topics import Topics
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME, wall_clock
from headrace.model.report import InputReport, Problem, TaskReport, ThreadReport

_PROGRESS_LOG_S = 5
_FAILED_COMMITS_WORTH_SAYING = 3

log = logging.getLogger(__name__)


class Reporter:
    def __init__(self, thread: StreamThread, plan: Plan, topics: Topics, settings: ClientSettings) -> None:
        self._thread = thread
        self._user_topics = plan.sources.keys()
        self._total_tasks = sum(topics.layout.widths)
        self._settings = settings
        self._progress_logged_at = self._looked_at = 0.0
        self._seen: tuple[list[TaskReport], list[tuple[str, str, float]]] = ([], [])
        self._started_at, self._cpu_at_start = time.monotonic(), time.process_time()

    def heartbeat(self) -> Heartbeat:
        thread = self._thread
        tasks, levels = self._look_at_tasks()
        self._log_progress(tasks)
        state: Literal["joining", "restoring", "running"] = "joining"
        if thread.active:
            state = "running" if all(task.state == "running" for task in tasks) else "restoring"
        report = ThreadReport(
            self._settings.thread,
            state,
            tasks,
            self._total_tasks,
            self._problem(tasks),
            uptime_seconds=time.monotonic() - self._started_at,
            busy_seconds=thread.seconds["process"] + thread.seconds["commit"],
            cpu_seconds=time.process_time() - self._cpu_at_start,
            restored_records=thread.totals["restored", ""],
            restore_seconds=thread.seconds["restore"],
        )
        totals: list[tuple[str, str, float]] = [(*name, count) for name, count in thread.totals.items()]
        totals += [(f"{kind}_seconds", "", seconds) for kind, seconds in thread.seconds.items()]
        totals.append(("rebalances", "", thread.membership.rebalances))
        progressed = (
            task.lag == 0 or owned.has_committed_work for owned, task in zip(thread.tasks, tasks, strict=True)
        )
        return Heartbeat(report, totals, levels, proven=state == "running" and all(progressed))

    def _look_at_tasks(self) -> tuple[list[TaskReport], list[tuple[str, str, float]]]:
        """While there is no input, no more often than the brokers are asked."""
        tasks, now = self._thread.tasks, time.monotonic()
        if not tasks.is_asleep or now - self._looked_at >= asking_interval_s(
            len(self._seen[0]), is_quiet=True
        ):
            self._looked_at, self._seen = (
                now,
                ([self._task_report(owned) for owned in tasks], [*self._levels()]),
            )
        return self._seen

    def _task_report(self, owned: OwnedTask) -> TaskReport:
        if (task := owned.running) is None:
            return TaskReport(owned.id, "restoring", restore_remaining=owned.restore_remaining)
        inputs, monitor = [], self._thread.monitor
        for topic, source in task.inputs.items():
            place, offset = (topic, owned.partition), source.offset
            if (end := monitor.end_of(place)) is not None:
                behind, internal = monitor.seconds_behind(place, offset), topic not in self._user_topics
                inputs.append(InputReport(topic, offset, max(offset, end), behind, internal))
        return TaskReport(
            owned.id,
            "running",
            sum(each.end - each.offset for each in inputs) if len(inputs) == len(owned.places) else None,
            owned.restore_remaining,
            inputs,
            owned.records,
            owned.busy_seconds,
            owned.changelog_records,
            task.is_waiting,
        )

    def _levels(self) -> Iterator[tuple[str, str, float]]:
        thread = self._thread
        stores = thread.tasks.stores()
        yield "memory", "cache", sum(store.cache_bytes for store in stores)
        yield "memory", "rocksdb", thread.state.disk_memory.used
        yield "memory", "queues", self._settings.queue_bytes
        yield from (("store_size", store.name, store.disk.size) for store in stores)
        for task in thread.tasks.running():
            for topic, source in task.inputs.items():
                if NO_TIME < (event_time := source.clock.read()[0]) < END_OF_TIME:
                    yield "event_time_delay", topic, (wall_clock() - event_time) / 1000

    def _problem(self, tasks: list[TaskReport]) -> Problem | None:
        if self._thread.monitor.unreachable:
            cause = self._settings.connection.why_silent()
            return Problem(cause.reason, str(cause))
        if refusal := self._thread.purger.refusal:
            return Problem(refusal.reason, str(refusal))
        failures = self._thread.failed_commits
        if len(failures) >= _FAILED_COMMITS_WORTH_SAYING and any(task.lag != 0 for task in tasks):
            return Problem(
                "CommitsFailing",
                f"commits keep failing: {failures[-1]}. If steps or brokers are slow, raise failoverTimeout",
            )
        return None

    def _log_progress(self, tasks: list[TaskReport]) -> None:
        restoring = [f"{task.id}: {task.restore_remaining}" for task in tasks if task.restore_remaining > 1]
        if restoring and time.monotonic() - self._progress_logged_at >= _PROGRESS_LOG_S:
            self._progress_logged_at = time.monotonic()
            log.info("Records left to restore, by task: %s", ", ".join(restoring))
