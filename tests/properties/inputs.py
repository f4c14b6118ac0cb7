"""Records that crowd a few keys into a few milliseconds, so that edges, ties and nulls are common."""

import random
from typing import Any, NamedTuple

from hypothesis import strategies as st

DELAY = 6
"""The watermarks' delay. Records are no further out of order, unless a test asks for late ones."""
BOTH = ("left", "right")

_KEYS = ["a", "b", "c"] * 3 + ["d", "", None]
_VALUES = [
    None if amount == "tombstone" else {"group": group, "amount": amount}
    for amount in (1, 2, 3, 0, -2, 7, None, "tombstone")
    for group in ("a", "b", "a", "b", "c", "nowhere", None)
]
# One row that comes and goes, while what it caused is still on its way.
_CHURN = (
    ["a"] * 5 + ["b"],
    [{"group": "a", "amount": 1}, {"group": "a", "amount": 2}, {"group": "b", "amount": 3}, None, None],
)
_STEPS = [1, 0, 0, 1, 2, 3, 4, 5, 6, 10, 11, 24]
_ON_TIME = [0, 0, 0, 0, 1, 2, 5, DELAY]
_LATE = [*_ON_TIME, DELAY + 1, 10, 11, 16, 30]


class Record(NamedTuple):
    topic: str
    key: str | None
    value: Any
    """None, or `group` and `amount`, which may be None, and a unique `id`."""
    timestamp: int


@st.composite
def records(draw, topics=("left",), order="within the delay"):
    """`order` may also be "late", or "strict" for timestamps that only rise."""
    delays = {"within the delay": _ON_TIME, "late": _LATE, "strict": [0]}[order]
    steps = [step for step in _STEPS if step or order != "strict"]
    seed, now = draw(st.integers(0, 2**32)), draw(st.sampled_from([0, 1_700_000_000_000]))
    # A byte picks a whole record. A draw for each part would take longer than running it.
    picks = draw(st.binary(min_size=draw(st.sampled_from([1, 15, 30, 45])), max_size=60))
    keys, values = draw(st.sampled_from([(_KEYS, _VALUES), _CHURN]))
    made = []
    for serial, pick in enumerate(picks):
        choose = random.Random(seed * 256 + pick).choice
        value, now = choose(values), now + choose(steps)
        timestamp = max(0, now - choose(delays))
        made.append(Record(choose(topics), choose(keys), value and value | {"id": serial}, timestamp))
    return made
