"""The view of where tasks and their copies are."""

from collections.abc import Iterator
from statistics import fmean

from headrace._cli.ui.reading.answers import Answer
from headrace._cli.ui.reading.source import AppState
from headrace._cli.ui.shaping.head import head_of
from headrace._cli.ui.views import Move, Notice, PlacedInstance, PlacedTask, PlacedThread, PlacementView
from headrace.model.report import InstanceReport, ParkedReport, TaskReport, ThreadReport


def placement_view(app: AppState) -> PlacementView:
    answers, sight = app.watch.answers, app.watch.sight
    earlier = {each.name: each.report for each in sight.before.answers} if sight else {}
    reports = {each.name: each.report for each in answers if each.report}
    return PlacementView(
        head=head_of(app),
        instances=[_instance(each, earlier.get(each.name)) for each in answers],
        moves=list(_moves(reports)),
        notices=list(_notices([thread for report in reports.values() for thread in report.threads])),
    )


def _instance(answer: Answer, before: InstanceReport | None) -> PlacedInstance:
    placed = PlacedInstance(name=answer.name, node=answer.node, revision=answer.revision)
    if not (report := answer.report):
        placed.silence, placed.restarts = answer.why, answer.container_restarts or None
        return placed
    earlier = {thread.number: thread for thread in before.threads} if before else {}
    placed.ready, placed.restarts = report.ready, report.restarts + answer.container_restarts
    placed.threads = [_thread(thread, earlier.get(thread.number)) for thread in report.threads]
    if loads := [thread.load for thread in placed.threads if thread.load is not None]:
        placed.load = fmean(loads)
    lags = [task.lag for thread in report.threads for task in _own_tasks(thread)]
    placed.lag = None if None in lags else sum(filter(None, lags))
    return placed


def _own_tasks(thread: ThreadReport) -> list[TaskReport | ParkedReport]:
    return [*thread.tasks, *thread.parked]


def _thread(thread: ThreadReport, before: ThreadReport | None) -> PlacedThread:
    seconds = thread.uptime_seconds - before.uptime_seconds if before else 0
    earlier = {task.id: task for task in before.tasks} if before and seconds > 0 else {}
    tasks = [_task(task, earlier.get(task.id), seconds) for task in thread.tasks]
    for task in thread.parked:
        note = f"Failed {task.failures} in a row. {task.problem.reason}: {task.problem.message}"
        tasks.append(
            PlacedTask(id=task.id, role="parked", lag=task.lag, seconds_behind=_behind(task), note=note)
        )
    copies = [PlacedTask(id=c.id, role=c.role, lag=c.lag, is_warm=c.warm) for c in thread.copies]
    return PlacedThread(
        number=thread.number,
        state=thread.state,
        load=_share(thread.busy_seconds - before.busy_seconds, seconds) if before else None,
        problem=f"{thread.problem.reason}: {thread.problem.message}" if thread.problem else None,
        tasks=sorted(tasks, key=_by_id) + sorted(copies, key=_by_id),
    )


def _task(task: TaskReport, before: TaskReport | None, seconds: float) -> PlacedTask:
    if task.state == "restoring":
        return PlacedTask(id=task.id, role="restoring", lag=task.restore_remaining)
    placed = PlacedTask(id=task.id, role="running", lag=task.lag, seconds_behind=_behind(task))
    if before and before.records <= task.records:
        placed.rate = (task.records - before.records) / seconds
        placed.load = _share(task.busy_seconds - before.busy_seconds, seconds)
    return placed


def _behind(task: TaskReport | ParkedReport) -> float | None:
    return max((each.seconds_behind for each in task.inputs), default=None)


def _share(spent: float, seconds: float) -> float | None:
    # A batch is counted when it ends, so one interval can get more than its share.
    return min(1, spent / seconds) if seconds > 0 and spent >= 0 else None


def _by_id(task: PlacedTask) -> list[tuple[int, str]]:
    return [(len(part), part) for part in task.id.split("_")]


def _moves(reports: dict[str, InstanceReport]) -> Iterator[Move]:
    threads = [(name, thread) for name, report in reports.items() for thread in report.threads]
    owners = {task.id: name for name, thread in threads for task in _own_tasks(thread)}
    for name, thread in threads:
        for copy in (copy for copy in thread.copies if copy.role == "incoming"):
            left = _to_go(copy.lag)
            text = (
                "Its copy is warm, so it moves now." if copy.warm else f"Its stores are being copied{left}."
            )
            yield Move(task=copy.id, source=owners.get(copy.id), target=name, text=text)
        for task in (task for task in thread.tasks if task.state == "restoring"):
            text = f"It stands still while it restores{_to_go(task.restore_remaining)}."
            yield Move(task=task.id, source=None, target=name, text=text)


def _to_go(records: int | None) -> str:
    return f", with {records:,} records to go" if records else ""


def _notices(threads: list[ThreadReport]) -> Iterator[Notice]:
    if moving := max((thread.moving_slots for thread in threads), default=0):
        slots = "1 partition" if moving == 1 else f"{moving} partitions"
        yield Notice(
            level="info", text=f"The tasks of {slots} have no owner, or are on their way to another."
        )
    if resize := next((thread.resize for thread in threads if thread.resize), None):
        changes = ", ".join(f"{each.name} from {each.before} to {each.after}" for each in resize.changes)
        text = f"Partitions are changing ({resize.stage}): {changes}. {resize.blocked or ''}"
        yield Notice(level="warning" if resize.blocked else "info", text=text.strip())
