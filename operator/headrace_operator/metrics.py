"""The operator's own Prometheus metrics."""

import collections
from collections.abc import Iterator

from prometheus_client import Counter, Gauge, Histogram

from headrace.model.app import StreamApp
from headrace.model.durations import parse_duration
from headrace_operator.kinds import AppKey
from headrace_operator.observed import Observed
from headrace_operator.size import Size
from headrace_operator.status import Status

RECONCILES = Counter("headrace_operator_reconciles_total", "Reconciles of StreamApps.", ["result"])
RECONCILE_SECONDS = Histogram("headrace_operator_reconcile_duration_seconds", "How long reconciles take.")
QUEUE_DEPTH = Gauge("headrace_operator_queue_depth", "StreamApps that are due and wait for a worker.")
LEADER = Gauge("headrace_operator_leader", "1 in the replica that acts.")
API_REQUESTS = Counter(
    "headrace_operator_api_requests_total", "Requests to the API server, but for watches.", ["method", "code"]
)
WATCH_EVENTS = Counter("headrace_operator_watch_events_total", "Changes that watches delivered.", ["kind"])

_APP = ["namespace", "app"]
WANTED_INSTANCES = Gauge("headrace_operator_wanted_instances", "Pods that an app should have.", _APP)
WANTED_THREADS = Gauge("headrace_operator_wanted_threads", "Threads that it should have, in all pods.", _APP)
READY_INSTANCES = Gauge("headrace_operator_ready_instances", "Pods that run all their threads.", _APP)
RUNNING_THREADS = Gauge("headrace_operator_running_threads", "Threads that run or restore.", _APP)
WANTED_STANDBYS = Gauge("headrace_operator_wanted_standbys", "Copies of tasks that it should have.", _APP)
WARM_STANDBYS = Gauge("headrace_operator_warm_standbys", "Those of them that keep up.", _APP)
MOVING_SLOTS = Gauge("headrace_operator_moving_slots", "Slots with no owner, or on their way to one.", _APP)
TARGET_LAG = Gauge("headrace_operator_target_lag_seconds", "An autoscaled app's targetLag.", _APP)
HOT_PARTITIONS = Gauge(
    "headrace_operator_hot_partitions", "Partitions with more work than one thread can do, by skew.", _APP
)
DECISIONS = Counter(
    "headrace_operator_scaling_decisions_total", "The autoscaler's decisions.", [*_APP, "reason"]
)
MEMORY_KILLS = Counter("headrace_operator_out_of_memory_kills_total", "Containers that were OOMKilled.", _APP)
LAG_KNOWN = Gauge("headrace_operator_lag_known", "1 if the lag of every partition is known.", _APP)
LAG_RECORDS = Gauge("headrace_operator_lag_records", "An app's whole lag. Absent while unknown.", _APP)
LAG_SECONDS = Gauge("headrace_operator_lag_seconds", "How far it is behind. Absent while unknown.", _APP)
CONDITION = Gauge(
    "headrace_operator_condition", "1 if a condition holds, or else 0.", [*_APP, "type", "reason"]
)
PHASE = Gauge("headrace_operator_phase", "1, for the phase that an app is in.", [*_APP, "phase"])
REVISION = Gauge("headrace_operator_revision_instances", "Pods, by revision.", [*_APP, "revision"])
ROLLOUT = Gauge(
    "headrace_operator_rollout",
    "The number of an app's latest rollout.",
    [*_APP, "revision", "state", "cause"],
)
_recorded: dict[AppKey, set[tuple[Gauge, tuple[str, ...]]]] = {}


def record_app(observed: Observed, size: Size, status: Status, hot_partitions: int) -> None:
    key, values = observed.key, dict(_values(observed, size, status, hot_partitions))
    # A series that is left standing would go on telling what is no longer so.
    for gauge, labels in _recorded.get(key, set()) - values.keys():
        gauge.remove(*key, *labels)
    for (gauge, labels), value in values.items():
        gauge.labels(*key, *labels).set(value)
    _recorded[key] = set(values)
    MEMORY_KILLS.labels(*key)


def _values(
    observed: Observed, size: Size, status: Status, hot_partitions: int
) -> Iterator[tuple[tuple[Gauge, tuple[str, ...]], float]]:
    autoscale = observed.app.spec.autoscale if isinstance(observed.app, StreamApp) else None
    plain = {
        WANTED_INSTANCES: size.instances,
        WANTED_THREADS: size.total,
        READY_INSTANCES: status.ready_instances or 0,
        RUNNING_THREADS: status.threads or 0,
        WANTED_STANDBYS: status.standbys.wanted if status.standbys else 0,
        WARM_STANDBYS: status.standbys.warm if status.standbys else 0,
        MOVING_SLOTS: status.moving_slots or 0,
        HOT_PARTITIONS: hot_partitions,
        TARGET_LAG: parse_duration(autoscale.target_lag) / 1000 if autoscale else None,
        LAG_KNOWN: status.lag is not None,
        LAG_RECORDS: status.lag,
        LAG_SECONDS: status.seconds_behind,
    }
    yield from (((gauge, ()), value) for gauge, value in plain.items() if value is not None)
    yield from (((CONDITION, (it.type, it.reason)), it.status == "True") for it in status.conditions or ())
    yield (PHASE, (status.phase or "",)), 1
    revisions = collections.Counter(each.revision or "" for each in observed.instances)
    yield from (((REVISION, (revision,)), count) for revision, count in revisions.items())
    if rollout := status.rollout:
        yield (ROLLOUT, (rollout.revision, rollout.state, rollout.cause)), rollout.number


def forget_app(key: AppKey) -> None:
    for gauge, labels in _recorded.pop(key, ()):
        gauge.remove(*key, *labels)
    for counter in (DECISIONS, MEMORY_KILLS):
        counter.remove_by_labels(dict(zip(_APP, key, strict=True)))
