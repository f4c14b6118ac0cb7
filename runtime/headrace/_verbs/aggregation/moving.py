"""Whom the rows of an aggregation belong to. See docs/formats.md."""

from headrace._serdes.stored.keys import NUMBER_SIZE
from headrace._verbs.aggregation.members import MEMBERS
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.aggregation.sweeper import GONE
from headrace._verbs.kit.expiry import with_lifetimes
from headrace._verbs.kit.rows import KEY_FIRST, Rows, rows_of

_AFTER_A_TIME = 1 + NUMBER_SIZE
_BY_KEY = Rows({**KEY_FIRST, MEMBERS: len(MEMBERS)}, passing=(GONE,))
_WINDOWS = {
    # Arrivals are compared only within a key, so any next one that is high enough will do.
    "sliding": Rows(
        {b"W": _AFTER_A_TIME, b"X": _AFTER_A_TIME, b"R": 1, b"E": 1, b"V": 1, b"Y": _AFTER_A_TIME},
        {b"N": max},
    ),
    "session": Rows({b"S": _AFTER_A_TIME + NUMBER_SIZE, b"I": 1, b"V": 1, b"Z": 1, b"L": 1}, passing=(GONE,)),
    "count": _BY_KEY,
}


@rows_of.register
def _rows(node: Aggregate, store: str) -> Rows:
    if node.window is None:
        return with_lifetimes(_BY_KEY)
    return _WINDOWS.get(node.window.type, Rows({b"W": _AFTER_A_TIME, b"M": _AFTER_A_TIME}))
