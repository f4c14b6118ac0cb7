"""The operator's own Prometheus metrics."""

from prometheus_client import Counter, Gauge, Histogram

RECONCILES = Counter("headrace_operator_reconciles_total", "Reconciles of StreamApps.", ["result"])
RECONCILE_SECONDS = Histogram("headrace_operator_reconcile_duration_seconds", "How long reconciles take.")
QUEUE_DEPTH = Gauge("headrace_operator_queue_depth", "StreamApps that are due and wait for a worker.")
API_REQUESTS = Counter(
    "headrace_operator_api_requests_total", "Requests to the API server, but for watches.", ["method", "code"]
)
WATCH_EVENTS = Counter("headrace_operator_watch_events_total", "Changes that watches delivered.", ["kind"])
