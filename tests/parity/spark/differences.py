"""The smallest input that shows each deliberate difference, and what each system makes of it."""

from typing import NamedTuple

from tests.parity.spark.inputs import record
from tests.parity.spark.scenarios import SCENARIOS, Scenario


class Difference(NamedTuple):
    scenario: Scenario
    batches: list
    spark: list
    headrace: list


def _difference(name, *batches, spark, headrace):
    return Difference(SCENARIOS[name], [[record(*row) for row in rows] for rows in batches], spark, headrace)


def _ones(count):
    """The fields of a group whose values are all 1."""
    return [count, count, 1, 1, 1]


DIFFERENCES = {
    "a record at the watermark is not late": _difference(
        "deduplicate-within-watermark",
        [("a", 1, 20)],
        [("b", 1, 15)],
        spark=[[["a", 1, 20]], []],
        headrace=[[["a", 1, 20]], [["b", 1, 15]]],
    ),
    "the watermark moves with each record": _difference(
        "tumbling-update",
        [("a", 1, 20), ("b", 1, 5)],
        spark=[[["a", _ones(1), 20, 30], ["b", _ones(1), 0, 10]]],
        headrace=[[["a", _ones(1), 20, 30]]],
    ),
    "null keys form no group": _difference(
        "totals-update", [(None, 1, 1)], spark=[[[None, _ones(1)]]], headrace=[[]]
    ),
    "with no window, null values are ignored": _difference(
        "totals-update", [("a", None, 1)], spark=[[["a", [1, None, None, None, None]]]], headrace=[[]]
    ),
    "the sum of no values is 0": _difference(
        "tumbling-update-no-watermark",
        [("a", None, 1)],
        spark=[[["a", [1, None, None, None, None], 0, 10]]],
        headrace=[[["a", [1, 0, None, None, None], 0, 10]]],
    ),
    "no window starts before 0": _difference(
        "hopping-update",
        [("a", 1, 3)],
        spark=[[["a", _ones(1), -4, 6], ["a", _ones(1), 0, 10]]],
        headrace=[[["a", _ones(1), 0, 10]]],
    ),
    "a session ends at its last record, and one that is merged away is deleted": _difference(
        "session-complete",
        [("a", 1, 10)],
        [("a", 1, 12)],
        spark=[[["a", _ones(1), 10, 14]], [["a", _ones(2), 10, 16]]],
        headrace=[[["a", _ones(1), 10, 10]], [["a", None, 10, 10], ["a", _ones(2), 10, 12]]],
    ),
    "a session is open while the watermark is at its end": _difference(
        "session-append",
        [("a", 1, 10), ("b", 1, 19)],
        [("b", 1, 20)],
        spark=[[["a", _ones(1), 10, 14]], []],
        headrace=[[], [["a", _ones(1), 10, 10]]],
    ),
    "a late record joins an open session": _difference(
        "session-append",
        [("a", 1, 12), ("b", 1, 20)],
        [("a", 1, 10), ("b", 1, 23)],
        spark=[[], [["a", _ones(1), 12, 16]]],
        headrace=[[], [["a", _ones(2), 10, 12]]],
    ),
}
