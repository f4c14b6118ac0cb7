"""Joins with `until` and within a window give Spark's rows, and leave out the same late records."""

from itertools import chain, count, product

import pytest

from headrace.testing import TestDriver
from tests.parity.spark.inputs import DELAY, random_batches, record
from tests.parity.spark.peer import run_spark
from tests.samples import manifest

pytestmark = pytest.mark.long

_WINDOW = {"type": "tumbling", "size": "10ms"}
BOUNDS = {
    "until": ({"before": 3}, {"until": "timestamp + value % 12", "before": "3ms"}),
    "window": ({"window": _WINDOW}, {"window": _WINDOW}),
}
"""Spark's options, and ours."""
CASES = {f"{bound}-{kind}": (bound, kind) for bound, kind in product(BOUNDS, ("inner", "left", "outer"))}


def batches(seed):
    """Values are unique. A batch ends on both sides, since Spark keeps a watermark for each."""
    numbers, made, watermark = count(), [], None
    for batch in random_batches(seed, count=6, size=40):
        now = batch[-1]["timestamp"] + 100
        times = [(row["key"], row["timestamp"] + 100) for row in batch[:-1] if row["key"]]
        # A record exactly at the watermark is late only for Spark.
        rows = [record(key, next(numbers), time) for key, time in times if time != watermark]
        made.append([*rows, *(record("clock", next(numbers), now) for _ in "lr")])
        watermark = now - DELAY
    return [*made, [record("end", next(numbers), 1000) for _ in "lr"]]


@pytest.fixture(scope="module")
def joined(tmp_path_factory):
    cases = {
        name: {
            "query": "join_streams",
            "options": {"how": kind, **BOUNDS[bound][0]},
            "mode": "append",
            "delay": DELAY,
            "batches": batches(name),
        }
        for name, (bound, kind) in CASES.items()
    }
    return run_spark(cases, tmp_path_factory.mktemp("spark-joins"))


@pytest.mark.parametrize("name", CASES)
def test_a_join_gives_the_same_rows(joined, name):
    bound, kind = CASES[name]
    steps = [
        {"name": "both", "stream": {"topic": "in", "watermark": {"delay": f"{DELAY}ms"}}},
        {"name": "right", "filter": "value % 2"},
        {"from": "both", "filter": "not value % 2"},
        {"join": {"with": "right", "type": kind, "store": "j", "value": "[left, right]", **BOUNDS[bound][1]}},
        {"to": {"topic": "out"}},
    ]
    ours, theirs = [], joined[name]["outputs"]
    with TestDriver(manifest(steps)) as driver:
        for batch in batches(name):
            driver.pipe_all("in", [tuple(row.values()) for row in batch])
            ours.append([[row.key, row.value] for row in driver.read("out")])
        assert driver.counts("late") == joined[name]["late"] > 0

    assert sorted(chain(*ours), key=repr) == sorted(chain(*theirs), key=repr)
    for one, other in zip(ours, theirs, strict=True):
        # With `until`, Spark writes a row with no match only once its constant bound has passed.
        timely = [[row for row in rows if bound == "window" or None not in row[1]] for rows in (one, other)]
        assert sorted(timely[0], key=repr) == sorted(timely[1], key=repr)
    sides = {tuple(side is None for side in value) for _, value in chain(*theirs)}
    assert len(sides) == {"inner": 1, "left": 2, "outer": 3}[kind] and sum(map(len, theirs)) > 50
