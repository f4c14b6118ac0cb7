"""Whom the rows of an aggregation belong to. See docs/formats.md."""

from headrace._serdes.stored.keys import NUMBER_SIZE
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.kit.rows import KEY_FIRST, Rows, rows_of

_AFTER_A_TIME = 1 + NUMBER_SIZE
_WINDOWS = {
    # Arrivals are compared only within a key, so any next one that is high enough will do.
    "sliding": Rows({b"W": _AFTER_A_TIME, b"X": _AFTER_A_TIME, b"R": 1, b"E": 1}, {b"N": max}),
    "session": Rows({b"S": _AFTER_A_TIME + NUMBER_SIZE, b"I": 1}),
    "count": Rows(KEY_FIRST),
}


@rows_of.register
def _rows(node: Aggregate, store: str) -> Rows:
    if node.window is None:
        return Rows(KEY_FIRST)
    return _WINDOWS.get(node.window.type, Rows({b"W": _AFTER_A_TIME}))
