"""One record closes 5 million windows."""

import time

from benchmarks.bounds.limited import Figures, committed, start, verdict, wait_for_records
from benchmarks.throughput.topics import load
from benchmarks.throughput.usage import cpu_seconds
from tests.kafka.apps import App

_START, _HOUR = 1_699_999_200_000, 3_600_000
_TOPOLOGY = """
    - stream: {topic: $input}
    - groupBy: key
    - window: {type: tumbling, size: 1h, grace: 0s}
    - aggregate: {store: sums, outputMode: append, fields: {total: sum(value)}}
    - mapValues: value.total
    - to: {topic: $output}
"""


def measure(app: App, scale: float) -> Figures:
    windows = int(5_000_000 * scale)
    app.create_topics(input=1, output=1)
    load(app.kafka, app.topic("input"), ((b"k%d" % n, b"%d" % n, _START) for n in range(windows)))
    instance = start(app, _TOPOLOGY)
    wait_for_records(instance, "consumed", app.topic("input"), windows)
    instance.wait_until_drained()

    began, cpu, commits = (
        time.monotonic(),
        cpu_seconds(instance.server),
        instance.metric("headrace_commits_total"),
    )
    app.produce("input", [(b"next", b"0", _START + _HOUR + 1)])
    wait_for_records(instance, "produced", app.topic("output"), windows)
    figures = {
        "windows": windows,
        "seconds": round(time.monotonic() - began, 1),
        "cpu_seconds": round(cpu_seconds(instance.server) - cpu, 1),
        "commits": int(instance.metric("headrace_commits_total") - commits),
    }

    seen, results, right = bytearray(windows), 0, True
    for results, message in enumerate(committed(app, "output"), 1):  # noqa: B007
        seen[int(message.value())] = 1
        right &= message.key() == b'{"key":"k%b","start":%d,"end":%d}' % (
            message.value(),
            _START,
            _START + _HOUR,
        )
    return figures | verdict(instance, right and results == windows and all(seen))
