"""A right row of 5 kB changes under 500,000 left rows, and each result holds all of it."""

import json
import random
import time

from benchmarks.bounds.limited import Figures, committed, start, verdict, wait_for_records
from benchmarks.throughput.topics import load
from benchmarks.throughput.usage import cpu_seconds
from tests.kafka.apps import App

_TOPOLOGY = """
    - {name: right, table: {topic: $right, store: right}}
    - table: {topic: $left, store: left}
    - join: {with: right, foreignKey: value.of, store: joined, value: "[left.n, right]"}
    - to: {topic: $output}
"""


def measure(app: App, scale: float) -> Figures:
    rows, before, after = int(500_000 * scale), "small", random.Random(1).randbytes(2500).hex()
    app.create_topics(left=1, right=1, output=1)
    app.produce("right", [(b"r", json.dumps(before).encode(), 1)])
    instance = start(app, _TOPOLOGY)
    # Left rows that came in the right row's own commit could get the same result twice.
    wait_for_records(instance, "produced", app.topic("right-changelog"), 1)
    load(app.kafka, app.topic("left"), ((b"%d" % n, b'{"of":"r","n":%d}' % n, 2) for n in range(rows)))
    wait_for_records(instance, "produced", app.topic("output"), rows)

    began, cpu, commits = (
        time.monotonic(),
        cpu_seconds(instance.server),
        instance.metric("headrace_commits_total"),
    )
    app.produce("right", [(b"r", json.dumps(after).encode(), 3)])
    wait_for_records(instance, "produced", app.topic("output"), 2 * rows)
    figures = {
        "left_rows": rows,
        "seconds": round(time.monotonic() - began, 1),
        "cpu_seconds": round(cpu_seconds(instance.server) - cpu, 1),
        "commits": int(instance.metric("headrace_commits_total") - commits),
    }

    updates, right = [0] * rows, True
    for message in committed(app, "output"):
        number = int(message.key())
        right &= json.loads(message.value()) == [number, after if updates[number] else before]
        updates[number] += 1
    return figures | verdict(instance, right and set(updates) == {2})
