"""Whom the rows of a processor's stores belong to. See docs/formats.md."""

from headrace._serdes.stored.keys import AFTER_ALL_KEYS, NUMBER_SIZE
from headrace._verbs.kit.expiry import with_lifetimes
from headrace._verbs.kit.rows import Rows, rows_of
from headrace._verbs.process.user_keys import MOST_SPELLINGS, OTHER_KEYS_ROW
from headrace._verbs.process.verb import Process

_AS_THEY_COME = "a processor from add_processor takes each partition as it is, whatever keys that has"
_OTHER_KEYS = "its processor has put rows under other keys than those of their records"


@rows_of.register
def _rows(node: Process, store: str) -> Rows:
    rows = Rows(
        {b"K": 1, b"X": 1 + NUMBER_SIZE},
        {AFTER_ALL_KEYS + b"expiring": max},
        spellings=MOST_SPELLINGS,
        obstacle=None if node.by_key else _AS_THEY_COME,
        vetoes={OTHER_KEYS_ROW: _OTHER_KEYS},
    )
    return with_lifetimes(rows)
