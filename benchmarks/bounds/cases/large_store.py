"""The CPU that a new key costs, as a count grows to 10 million rows."""

from benchmarks.bounds.limited import Figures, committed, start, verdict, wait_until
from benchmarks.throughput.topics import load
from benchmarks.throughput.usage import cpu_seconds
from tests.kafka.apps import App

_STEPS = 10
# Odd, so multiplying by it gives each number a key of its own, scattered over the whole store.
_SCATTER, _KEYS = 0x9E3779B97F4A7C15, 1 << 64
_TOPOLOGY = """
    - stream: {topic: $input}
    - groupBy: key
    - count: {store: counts}
    - to: {topic: $output}
"""


def measure(app: App, scale: float) -> Figures:
    rows = int(10_000_000 * scale)
    app.create_topics(input=1, output=1)
    load(app.kafka, app.topic("input"), ((b"%016x" % (n * _SCATTER % _KEYS), b"1", 1) for n in range(rows)))
    instance = start(app, _TOPOLOGY)

    def reading(after: int) -> tuple[float, float]:
        def written() -> float:
            return instance.metric("headrace_records_produced_total", topic=app.topic("output"))

        wait_until(instance, f"{after} rows", lambda: written() >= after)
        return written(), cpu_seconds(instance.server)

    # Each cost is over the last half of a tenth, such as from 500,000 rows to 1 million.
    costs = {}
    for size in (rows * step // _STEPS for step in range(1, _STEPS + 1)):
        (first, cpu_before), (last, cpu_after) = reading(size - rows // _STEPS // 2), reading(size)
        # At a small scale both readings may come from one report.
        if last > first:
            costs[size] = round((cpu_after - cpu_before) / (last - first) * 1e6, 1)
    ratio = round(costs[max(costs)] / costs[min(costs)], 2)

    seen, results, right, unscatter = bytearray(rows), 0, True, pow(_SCATTER, -1, _KEYS)
    for results, message in enumerate(committed(app, "output"), 1):  # noqa: B007
        seen[int(message.key(), 16) * unscatter % _KEYS] = 1
        right &= message.value() == b"1"
    exact = right and results == rows and all(seen)
    return {"rows": rows, "cpu_us_per_key": costs, "ratio": ratio} | verdict(instance, exact, ratio <= 2)
