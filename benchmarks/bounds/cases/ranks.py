"""The CPU that a changed row costs in topN, countDistinct and max, in one group at two sizes."""

import heapq
import itertools
import json
import random
from collections import deque
from typing import Any

from benchmarks.bounds.limited import Figures, committed, start, verdict, wait_until
from benchmarks.throughput.topics import load
from benchmarks.throughput.usage import cpu_seconds
from tests.kafka.apps import App

_LIMIT = 10
_TOPOLOGY = f"""
    - table: {{topic: $input, store: scores}}
    - {{name: all, groupBy: '"all"'}}
    - topN: {{store: best, by: value, limit: {_LIMIT}}}
    - to: {{topic: $best}}
    - from: all
      aggregate: {{store: spread, fields: {{scores: countDistinct(value), most: max(value)}}}}
    - to: {{topic: $spread}}
"""


def measure(app: App, scale: float) -> Figures:
    small, changes = int(50_000 * scale), int(50_000 * scale)
    app.create_topics(input=1, best=1, spread=1)
    instance = start(app, _TOPOLOGY)
    chance, scores, marks = random.Random(1), dict[int, int](), itertools.count(10**9)

    def last(name: str) -> Any:
        return next((json.loads(message.value()) for message in deque(committed(app, name), 1)), None)

    def send(rows: list[tuple[int, int]]) -> float:
        """Gives the CPU seconds that the rows took."""
        # A new leader comes last, and shows that all before it are done.
        before, mark = cpu_seconds(instance.server), next(marks)
        rows = [*rows, (0, mark)]
        scores.update(rows)
        load(app.kafka, app.topic("input"), ((b"k%d" % key, b"%d" % score, 1) for key, score in rows))
        wait_until(instance, "the last row", lambda: mark in (last("best") or ()))
        return cpu_seconds(instance.server) - before

    costs = {}
    for size in (small, 10 * small):
        send([(key, chance.randrange(10**9)) for key in range(len(scores), size)])
        # Every other change is the leader's, so that the next in line has to be found.
        leaders = heapq.nlargest(changes // 2, scores, key=scores.__getitem__)
        keys = [key for leader in leaders for key in (leader, chance.randrange(size))]
        costs[size] = round(send([(key, chance.randrange(10**8)) for key in keys]) / len(keys) * 1e6, 1)
    ratio = round(costs[10 * small] / costs[small], 2)

    best, spread = last("best"), last("spread")
    expected = heapq.nlargest(_LIMIT, scores.values())
    exact = best == expected and spread == {"scores": len({*scores.values()}), "most": expected[0]}
    return {"cpu_us_per_change": costs, "ratio": ratio} | verdict(instance, exact, ratio <= 2)
