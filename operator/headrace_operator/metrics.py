"""The operator's own Prometheus metrics."""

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


def record_app(observed: Observed, size: Size, status: Status, hot_partitions: int) -> None:
    key, app = observed.key, observed.app
    WANTED_INSTANCES.labels(*key).set(size.instances)
    WANTED_THREADS.labels(*key).set(size.total)
    READY_INSTANCES.labels(*key).set(status.ready_instances or 0)
    RUNNING_THREADS.labels(*key).set(status.threads or 0)
    WANTED_STANDBYS.labels(*key).set(status.standbys.wanted if status.standbys else 0)
    WARM_STANDBYS.labels(*key).set(status.standbys.warm if status.standbys else 0)
    MOVING_SLOTS.labels(*key).set(status.moving_slots or 0)
    HOT_PARTITIONS.labels(*key).set(hot_partitions)
    if isinstance(app, StreamApp):
        if app.spec.autoscale:
            TARGET_LAG.labels(*key).set(parse_duration(app.spec.autoscale.target_lag) / 1000)
        else:
            TARGET_LAG.remove(*key)


def forget_app(key: AppKey) -> None:
    gauges = (WANTED_INSTANCES, WANTED_THREADS, READY_INSTANCES, RUNNING_THREADS, TARGET_LAG, HOT_PARTITIONS)
    for metric in (*gauges, WANTED_STANDBYS, WARM_STANDBYS, MOVING_SLOTS, DECISIONS):
        metric.remove_by_labels(dict(zip(_APP, key, strict=True)))
