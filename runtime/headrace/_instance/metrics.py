"""Prometheus metrics, made from the threads' last heartbeats. A scrape never waits for a thread."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from headrace._instance.supervisor import Snapshot

# By the kind that threads count: the metric's name, its label beside `thread`, and its help.
_COUNTERS = {
    "records_in": ("records_consumed", "topic", "Records fetched from input and repartition topics."),
    "records_out": ("records_produced", "topic", "Records sent to output and internal topics."),
    "errors": ("record_errors", "step", "Records that could not be decoded or made a step fail."),
    "dropped": ("records_dropped", "step", "Records that a step ignored for a null key or value."),
    "late": ("late_records", "step", "Records that came after their windows had closed."),
    "duplicates": ("duplicate_records", "step", "Records that dropDuplicates dropped."),
    "restored": ("records_restored", None, "Changelog records read to restore stores."),
    "commits": ("commits", None, "Commits that succeeded."),
    "aborts": ("aborts", None, "Times that a thread went back to its last commit."),
    "rebalances": ("rebalances", None, "Assignments received from the consumer group."),
    "process_seconds": ("process_seconds", None, "Time spent decoding, processing and sending records."),
    "commit_seconds": ("commit_seconds", None, "Time spent committing."),
}


class InstanceCollector(Collector):
    def __init__(self, snapshot: Callable[[], Snapshot]) -> None:
        self._snapshot = snapshot

    def collect(self) -> Iterator[Metric]:
        snapshot = self._snapshot()
        yield from _counters(snapshot)
        yield from _gauges(snapshot)
        yield from _memory(snapshot)


def _counters(snapshot: Snapshot) -> Iterator[Metric]:
    for kind, (name, label, description) in _COUNTERS.items():
        family = CounterMetricFamily(
            f"headrace_{name}", description, labels=["thread", *filter(None, [label])]
        )
        for heartbeat in snapshot.heartbeats:
            values = {subject: value for each, subject, value in heartbeat.totals if each == kind}
            for subject, value in (values if label else {"": values.get("", 0)}).items():
                family.add_metric([str(heartbeat.report.number), subject], value)
        yield family
    restarts = CounterMetricFamily("headrace_thread_restarts", "Threads replaced.", labels=["thread"])
    for number, count in snapshot.restarts.items():
        restarts.add_metric([str(number)], count)
    yield restarts


def _gauges(snapshot: Snapshot) -> Iterator[Metric]:
    report = snapshot.report
    tasks = [task for thread in report.threads for task in thread.tasks]
    yield GaugeMetricFamily("headrace_ready", "1 if every wanted thread is running.", int(report.ready))
    yield GaugeMetricFamily("headrace_wanted_threads", "Threads that should run.", report.wanted_threads)
    yield GaugeMetricFamily(
        "headrace_restore_remaining_records",
        "Changelog records still to be read before tasks can run.",
        sum(task.restore_remaining for task in tasks),
    )
    for name, states in (("threads", [t.state for t in report.threads]), ("tasks", [t.state for t in tasks])):
        family = GaugeMetricFamily(f"headrace_{name}", f"The instance's {name}, by state.", labels=["state"])
        for state, count in ({"restoring": 0, "running": 0} | Counter(states)).items():
            family.add_metric([state], count)
        yield family
    lag = GaugeMetricFamily(
        "headrace_lag_records",
        "Records not yet processed. Absent while unknown.",
        labels=["topic", "partition"],
    )
    # For a moment after a task moves, two threads' heartbeats may both name its partitions.
    inputs = {(each.topic, task.id.partition("_")[2]): each for task in tasks for each in task.inputs}
    for place, each in inputs.items():
        lag.add_metric(place, each.end - each.offset)
    yield lag


def _memory(snapshot: Snapshot) -> Iterator[Metric]:
    yield GaugeMetricFamily(
        "headrace_memory_budget_bytes", "What caches and queues may take.", snapshot.memory_budget
    )
    family = GaugeMetricFamily(
        "headrace_memory_bytes",
        "Estimated for the cache, measured for rocksdb, set aside for queues.",
        labels=["use"],
    )
    sizes: dict[str, float] = defaultdict(float)
    for kind, use, size in (level for beat in snapshot.heartbeats for level in beat.levels):
        if kind == "memory":
            sizes[use] += size
    for use, size in sizes.items():
        family.add_metric([use], size)
    yield family
