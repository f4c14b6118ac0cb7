"""Counts an app's standbys."""

from collections import Counter
from collections.abc import Sequence

from headrace_operator.observed import Instance
from headrace_operator.status import Standbys


def count_standbys(instances: Sequence[Instance], each_task: int) -> Standbys:
    threads = [thread for each in instances for thread in each.threads]
    tasks = [task for thread in threads for task in thread.tasks]
    copies = [copy for thread in threads for copy in thread.copies]
    standbys = [copy for copy in copies if copy.role == "standby"]
    # Only a task with stores has copies, and the tasks of a sub-topology have the same stores.
    with_stores = {_stage(each.id) for each in copies} | {_stage(t.id) for t in tasks if t.has_stores}
    parked = {task.id for thread in threads for task in thread.parked}
    known = {task.id for task in tasks} | {copy.id for copy in copies} | parked
    warm = Counter(copy.id for copy in standbys if copy.warm)
    lags = [copy.lag for copy in standbys if copy.lag is not None]
    return Standbys(
        wanted=each_task * sum(_stage(task) in with_stores for task in known),
        # A spare copy of one task must not hide that another has none.
        warm=sum(min(count, each_task) for count in warm.values()),
        lag=sum(lags) if len(lags) == len(standbys) else None,
        disk_bytes=sum(copy.disk_bytes for copy in standbys),
    )


def _stage(task_id: str) -> str:
    return task_id.partition("_")[0]
