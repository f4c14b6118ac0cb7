"""Prometheus metrics, made from the threads' last heartbeats. A scrape never waits for a thread.

Counters are the whole instance's, so they carry on when a thread is replaced or retired. Label values come
from the topology and from partition numbers, never from records.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, get_args, get_type_hints

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from headrace._instance.snapshot import Snapshot
from headrace._instance.totals import added, by_kind
from headrace.model.report import ParkedReport, ResizeReport, TaskReport, ThreadReport

# By the kind that threads count: the metric's name, its label, and its help.
_COUNTERS = {
    "records_in": ("records_consumed", "topic", "Records fetched from input and repartition topics."),
    "records_out": ("records_produced", "topic", "Records sent to output and internal topics."),
    "bytes_in": ("consumed_bytes", None, "Bytes in the values of fetched records."),
    "bytes_out": ("produced_bytes", None, "Bytes in the values of sent records, before compression."),
    "errors": ("record_errors", "step", "Records that could not be decoded or made a step fail."),
    "dead_letters": ("dead_letters", None, "Failed records sent to the dead-letter topic."),
    "replayed": ("records_replayed", None, "Dead letters of sources and windows that were taken again."),
    "outside_records": (
        "outside_records",
        "step",
        "Records whose call has ended, or that a sink has written.",
    ),
    "outside_retries": ("outside_retries", "step", "Calls and writes that were tried again."),
    "outside_seconds": ("outside_busy_seconds", "step", "Time of calls and writes, over their concurrency."),
    "dropped": ("records_dropped", "step", "Records that a step ignored for a null key or value."),
    "late": ("late_records", "step", "Records that came after their windows had closed."),
    "duplicates": ("duplicate_records", "step", "Records that dropDuplicates dropped."),
    "step_in": ("step_records_in", "step", "Records that a step took."),
    "step_out": ("step_records_out", "step", "Records that a step passed on or wrote."),
    "step_seconds": ("step_seconds", "step", "Time that threads spent in a step, by sampling."),
    "activity_seconds": ("activity_seconds", "activity", "Time that threads spent in no step, by sampling."),
    "cache_hits": ("cache_hits", "store", "Reads of a store that its cache answered."),
    "cache_misses": ("cache_misses", "store", "Reads of a store that went to RocksDB."),
    "restored": ("records_restored", None, "Changelog records read to restore stores."),
    "resize_copied": ("resize_copied_rows", None, "Rows copied to another number of partitions."),
    "restore_seconds": ("restore_seconds", None, "Time spent restoring stores."),
    "busy_seconds": ("busy_seconds", "thread", "Time that a thread spent processing and committing."),
    "cpu_seconds": ("cpu_seconds", "thread", "CPU time that a thread's process used."),
    "cpu_wait_seconds": ("cpu_wait_seconds", "thread", "Time that a thread's work waited for a CPU."),
    "commits": ("commits", None, "Commits that succeeded."),
    "aborts": ("aborts", None, "Times that a thread went back to its last commit."),
    "rebalances": ("rebalances", None, "Assignments received from the consumer group."),
    "slots_moved": ("slots_moved", None, "Slots that the instance's threads have taken over from others."),
    "restarts": ("thread_restarts", None, "Threads replaced after they failed or hung."),
    "out_of_memory": ("out_of_memory_kills", None, "Threads that the kernel killed for want of memory."),
}
# Threads count each commit under the next power of two.
_COMMIT_BOUNDS_S = [2.0**power for power in range(-8, 6)]

_ByKind = dict[str, dict[str, float]]


class InstanceCollector(Collector):
    def __init__(self, snapshot: Callable[[], Snapshot]) -> None:
        self._snapshot = snapshot
        self._started_at = time.time()

    def collect(self) -> Iterator[Metric]:
        snapshot = self._snapshot()
        yield from _counters(snapshot)
        yield from _health(snapshot)
        yield from _steps(snapshot)
        yield from _copies(snapshot)
        yield from _resize(snapshot)
        yield from _lag(snapshot)
        yield from _levels(snapshot)
        yield _gauge("start_time_seconds", "When the instance started, in Unix time.", self._started_at)


def _counters(snapshot: Snapshot) -> Iterator[Metric]:
    totals = by_kind(added(*snapshot.totals))
    if snapshot.has_dead_letter_topic:
        totals["dead_letters"][""] = sum(totals["errors"].values())
    totals["outside_seconds"] = {step: n / 1e6 for step, n in totals["outside_microseconds"].items()}
    for kind, (name, label, description) in _COUNTERS.items():
        family = CounterMetricFamily(f"headrace_{name}", description)
        for subject, value in (totals[kind] if label else {"": totals[kind].get("", 0)}).items():
            labels = _of_topic(subject, snapshot) if label == "topic" else {label: subject} if label else {}
            family.add_sample(f"headrace_{name}_total", labels, value)
        yield family
    commits = {float(bound): count for bound, count in totals["commits_within"].items()}
    buckets = [
        (floatToGoString(most), sum(count for bound, count in commits.items() if bound <= most))  # type: ignore[no-untyped-call]
        for most in (*_COMMIT_BOUNDS_S, float("inf"))
    ]
    yield HistogramMetricFamily(
        "headrace_commit_duration_seconds",
        "How long commits took, from flushing caches to writing RocksDB.",
        buckets,
        totals["commit_seconds"].get("", 0),
    )


def _of_topic(topic: str, snapshot: Snapshot) -> dict[str, str]:
    suffix = topic.rstrip("-0123456789").rpartition("-")[2]
    is_internal = topic.startswith(f"{snapshot.application_id}-") and suffix in ("repartition", "changelog")
    return {"topic": topic, "role": suffix} if is_internal else {"topic": topic}


def _health(snapshot: Snapshot) -> Iterator[Metric]:
    report = snapshot.report
    tasks = [task for thread in report.threads for task in thread.tasks]
    parked = sum(len(thread.parked) for thread in report.threads)
    problems = Counter(thread.problem.reason for thread in report.threads if thread.problem)
    yield _gauge("ready", "1 if every wanted thread is running.", int(report.ready))
    yield _gauge("wanted_threads", "Threads that should run.", report.wanted_threads)
    yield _gauge("threads", "Threads, by state.", _by_state(ThreadReport, report.threads), "state")
    yield _gauge("tasks", "Tasks, by state.", _by_state(TaskReport, tasks) | {"parked": parked}, "state")
    yield _gauge("thread_problems", "Threads that report a problem, by its reason.", problems, "reason")
    yield _gauge(
        "restore_remaining_records",
        "Changelog records still to be read before tasks can run.",
        sum(task.restore_remaining for task in tasks),
    )


def _steps(snapshot: Snapshot) -> Iterator[Metric]:
    info = GaugeMetricFamily(
        "headrace_step_info", "1 for each step, with its label and verb.", labels=["step", "label", "verb"]
    )
    for step in snapshot.steps:
        info.add_metric([step.id, step.label, step.verb], 1)
    yield info
    delays: dict[str, float] = {}
    for insight in snapshot.insights:
        for step_id, clocks in insight.clocks.items():
            for delay in (insight.taken_at - each.time / 1000 for each in clocks if each.time is not None):
                delays[step_id] = max(delay, delays.get(step_id, delay))
    yield _gauge(
        "step_time_delay_seconds", "How far a step's event time is behind the clock, at most.", delays, "step"
    )


def _copies(snapshot: Snapshot) -> Iterator[Metric]:
    copies = [copy for thread in snapshot.report.threads for copy in thread.copies]
    standbys = [copy for copy in copies if copy.role == "standby"]
    warm = sum(copy.warm for copy in standbys)
    by_state = {"warm": warm, "cold": len(standbys) - warm}
    yield _gauge("standby_tasks", "Standby copies of tasks, by whether they keep up.", by_state, "state")
    lags = [copy.lag for copy in standbys if copy.lag is not None]
    yield _gauge(
        "standby_lag_records",
        "Committed records that standbys have yet to read. Absent while unknown.",
        sum(lags) if len(lags) == len(standbys) else None,
    )
    yield _gauge(
        "standby_disk_bytes", "What standbys take in RocksDB.", sum(it.disk_bytes for it in standbys)
    )
    yield _gauge("incoming_tasks", "Tasks that move here once they are warm.", len(copies) - len(standbys))


def _resize(snapshot: Snapshot) -> Iterator[Metric]:
    reports = [thread.resize for thread in snapshot.report.threads if thread.resize]
    stages = get_args(get_type_hints(ResizeReport)["stage"])
    current = {stage: int(bool(reports) and reports[0].stage == stage) for stage in stages}
    yield _gauge("resize_stage", "1 for the stage that a change of partitions is at.", current, "stage")
    yield _gauge(
        "resize_remaining_rows",
        "About how many rows are still to be copied to another number of partitions.",
        sum(report.total_rows - report.copied_rows for report in reports),
    )


def _by_state(kind: type, reports: list[Any]) -> dict[str, int]:
    states = get_args(get_type_hints(kind)["state"])
    return {state: sum(report.state == state for report in reports) for state in states}


def _lag(snapshot: Snapshot) -> Iterator[Metric]:
    labels = ["topic", "partition"]
    records = GaugeMetricFamily(
        "headrace_lag_records", "Records not yet processed. Absent while unknown.", labels=labels
    )
    seconds = GaugeMetricFamily(
        "headrace_lag_seconds", "How long the next record has waited. Absent while unknown.", labels=labels
    )
    threads = snapshot.report.threads
    tasks: list[TaskReport | ParkedReport] = [task for each in threads for task in each.parked]
    tasks += [task for each in threads for task in each.tasks]
    # For a moment after a task moves, two threads' heartbeats may both name its partitions.
    inputs = {(each.topic, task.id.partition("_")[2]): each for task in tasks for each in task.inputs}
    for place, each in inputs.items():
        records.add_metric(place, each.end - each.offset)
        seconds.add_metric(place, each.seconds_behind)
    yield from (records, seconds)
    total = max((each.total_inputs for each in threads if each.total_inputs is not None), default=None)
    yield _gauge("input_partitions", "Partitions that the whole app reads, and should have a lag for.", total)


def _levels(snapshot: Snapshot) -> Iterator[Metric]:
    levels: _ByKind = defaultdict(dict)
    for kind, subject, value in (level for beat in snapshot.heartbeats for level in beat.levels):
        so_far = levels[kind].get(subject)
        combine = max if kind == "event_time_delay" else sum
        levels[kind][subject] = value if so_far is None else combine((so_far, value))
    yield _gauge("store_size_bytes", "What a store's rows take in RocksDB.", levels["store_size"], "store")
    yield _gauge(
        "event_time_delay_seconds",
        "How far event time is behind the clock, in the topic's slowest partition.",
        levels["event_time_delay"],
        "topic",
    )
    yield _gauge("calls_in_flight", "Calls, or lists of a mapBatch, under way.", levels["in_flight"], "step")
    yield _gauge("memory_budget_bytes", "What caches and queues may take.", snapshot.memory_budget)
    yield _gauge("memory_limit_bytes", "The memory that the budget is a part of.", snapshot.memory_limit)
    yield _gauge(
        "memory_bytes",
        "Estimated for the cache, measured for rocksdb, set aside for queues.",
        levels["memory"],
        "use",
    )


def _gauge(
    name: str, description: str, values: float | Mapping[str, float] | None, label: str = ""
) -> Metric:
    if not isinstance(values, Mapping):
        return GaugeMetricFamily(f"headrace_{name}", description, values)
    family = GaugeMetricFamily(f"headrace_{name}", description, labels=[label])
    for subject, value in values.items():
        family.add_metric([subject], value)
    return family
