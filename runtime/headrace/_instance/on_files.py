"""Shows a run on the embedded log as an instance with one thread, so that the same clients can look at it."""

import time
from collections.abc import Iterable, Iterator
from typing import Literal

from headrace._compile.plan.plan import Plan
from headrace._embedded.runner import EmbeddedRunner
from headrace._engine.commit import commit
from headrace._instance.inspecting.kept import KeptTraces
from headrace._instance.inspecting.observer import Observer
from headrace._instance.messages import Heartbeat
from headrace._instance.queries.desk import QueryDesk
from headrace._instance.queries.line import QueryLine
from headrace._instance.queries.messages import GLOBAL
from headrace._instance.queries.open_stores import OpenStores
from headrace._instance.queries.owner import Owner
from headrace._instance.queries.upgraded import committed_rows
from headrace._instance.snapshot import Snapshot
from headrace._instance.totals import Rows
from headrace._kafka.tasks.owned_task import task_id
from headrace._serdes.records import Outgoing
from headrace._state.disk import Disk
from headrace.model.report import InstanceReport, Problem, TaskReport, ThreadReport

_NAME = "files"
_ME = Owner(_NAME, 0, "127.0.0.1", 0)
_SNAPSHOT_S = 0.2
# The run may be short, and its speed matters little.
_SAMPLE_S = 0.005


class _RunnerStores(OpenStores):
    def __init__(self, runner: EmbeddedRunner) -> None:
        super().__init__(runner.plan, runner.layout, _ME)
        self._runner = runner

    def owners(self, partitions: int) -> dict[int, Owner | None]:
        return dict.fromkeys(range(partitions), _ME)

    def disk(self, store: str, partition: int) -> Disk:
        if partition == GLOBAL:
            return self._runner.global_stores[store].disk
        task = next(it for it in self._runner.tasks if it.partition == partition and store in it.stores)
        return committed_rows(task.stores[store])


class InstanceOnFiles:
    """Any Python thread may read `snapshot`. All else is for the one that makes it, and runs the steps."""

    def __init__(self, plan: Plan) -> None:
        self._line = QueryLine(str(_ME))
        self._desk = QueryDesk(self._line.far_end, str(_ME))
        self._observer = Observer(plan, 0, True, {commit.__code__: "committing"}, _SAMPLE_S)
        self._observer.listeners = self._kept = KeptTraces(plan.steps)
        self._desk.observer = self._observer
        self._started_at = time.monotonic()
        self._state: Literal["starting", "running", "failed"] = "starting"
        self._problem: Problem | None = None
        self._take_snapshot(None)

    def watching(self, runner: EmbeddedRunner, records: Iterable[Outgoing]) -> Iterator[Outgoing]:
        """Gives the records, and attends to clients between them."""
        self._state = "running"
        runner.on_open = lambda: self._follow(runner)
        self._follow(runner)
        for record in records:
            yield record
            self.attend(runner)
            if self._kept.is_outdated:
                self._kept.attach(lambda: runner.tasks)

    def end(self, runner: EmbeddedRunner | None, fault: BaseException | None) -> None:
        """The figures stand still from here on."""
        self._observer.close()
        if fault is not None:
            self._observer.plan.meters.failures.note_fault(fault)
            self._state, self._problem = "failed", Problem(getattr(fault, "reason", "RunFailed"), str(fault))
        self._take_snapshot(runner)

    def attend(self, runner: EmbeddedRunner | None) -> None:
        self._desk.serve()
        if time.monotonic() - self.snapshot.taken_at >= _SNAPSHOT_S:
            self._take_snapshot(runner)

    def close(self) -> None:
        self._desk.stores = None
        self._line.close()

    def _follow(self, runner: EmbeddedRunner) -> None:
        self._observer.follow(runner.plan)
        self._kept.attach(lambda: runner.tasks)
        self._desk.stores = _RunnerStores(runner)

    def _take_snapshot(self, runner: EmbeddedRunner | None) -> None:
        tasks, observer = runner.tasks if runner else [], self._observer
        parts = {topic: part for part in observer.plan.sub_topologies for topic in part.inputs}
        reports = [
            TaskReport(task_id(parts[min(it.inputs)], it.partition), "running", 0, has_stores=bool(it.stores))
            for it in tasks
        ]
        uptime = time.monotonic() - self._started_at
        thread = ThreadReport(0, self._state, reports, len(reports), self._problem, uptime)
        counts = [*([runner.counts] if runner else []), *(task.context.counts for task in tasks)]
        totals: Rows = [(*name, count) for each in counts for name, count in each.items()]
        self.snapshot = Snapshot(
            InstanceReport(_NAME, self._state == "running", 1, [thread]),
            [Heartbeat(thread)],
            [totals, observer.totals()],
            application_id=observer.plan.settings.application_id,
            query_lines={0: self._line},
            steps=observer.steps,
            insights=[observer.insight(tasks)],
        )
