"""An app with idleAfter, a repartition and no input, at 20 partitions and at 200."""

import contextlib
import time

from benchmarks.bounds.limited import Figures, start, verdict, wait_until
from benchmarks.throughput.usage import cpu_seconds
from tests.kafka.apps import App
from tests.kafka.json_records import send, windows

_SETTLE_S, _MEASURE_S = 15, 30
_MOST_CORES = 0.05
_TOPOLOGY = """
    - stream: {topic: $input, watermark: {delay: 0s, idleAfter: 2s}}
    - groupBy: value
    - window: {type: tumbling, size: 1s}
    - count: {store: counts, outputMode: append}
    - to: {topic: $output}
"""


def measure(app: App, scale: float) -> Figures:
    with contextlib.closing(App(app.kafka, app.directory)) as small_app:
        narrow = _at_rest(small_app, max(1, int(20 * scale)))
    wide = _at_rest(app, 10 * narrow["partitions"])
    growth = round(wide["records_per_s"] / narrow["records_per_s"], 1)
    goal_met = wide["cores"] < _MOST_CORES and growth <= 10
    figures = {"narrow": narrow, "wide": wide, "traffic_growth": growth}
    return figures | verdict(app.instances[0], narrow["exact"] and wide["exact"], goal_met)


def _at_rest(app: App, partitions: int) -> Figures:
    app.create_topics(input=partitions, output=1)
    send(app, "input", [(str(number), "a", 1000) for number in range(10 * partitions)])
    instance = start(app, _TOPOLOGY)
    wait_until(instance, "silence to close the window", lambda: app.read())
    time.sleep(_SETTLE_S)
    written, cpu, began = _records(app), cpu_seconds(instance.server), time.monotonic()
    time.sleep(_MEASURE_S)
    cpu, seconds = cpu_seconds(instance.server) - cpu, time.monotonic() - began
    return {
        "partitions": partitions,
        "cores": round(cpu / seconds, 3),
        "records_per_s": round((_records(app) - written) / seconds, 1),
        "exact": windows(app, "output") == [("a", 1000, 10 * partitions)],
    }


def _records(app: App) -> int:
    """In all of the app's topics, and its committed offsets too. Transaction markers count."""
    topics = app.kafka.admin.list_topics(timeout=30).topics
    own = [topic for topic in topics if topic.startswith(app.id) or topic == "__consumer_offsets"]
    return sum(sum(app.kafka.end_offsets(topic, "read_uncommitted").values()) for topic in own)
