"""The limit of spec.maxRecordSize, as it binds a store's rows."""

import contextlib
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from headrace._errors import RecordFailedError
from headrace._serdes.stored.keys import NUMBER_SIZE, decode_key
from headrace._state.disk import Row


def over_the_limit(what: str, size: int, limit: int) -> str:
    return f"{what} has {size} bytes, over the limit of {limit}: make it smaller, or raise spec.maxRecordSize"


def row_over_the_limit(store: str, row_key: bytes, size: int, limit: int) -> str:
    key = row_key if (found := key_in(row_key)) is None else found
    return over_the_limit(f"the row of the key {key!r:.200} in the store {store}", size, limit)


def check_rows(store: str, rows: Sequence[Row], limit: int) -> None:
    """For a commit. Under `onError: fail` no row is encoded before that."""
    longest_key = max(map(len, map(itemgetter(0), rows)), default=0)
    if longest_key + max(map(len, filter(None, map(itemgetter(1), rows))), default=0) <= limit:
        return
    for row_key, row in rows:
        if row is not None and (size := len(row_key) + len(row)) > limit:
            raise RecordFailedError(row_over_the_limit(store, row_key, size, limit))


def key_in(row_key: bytes) -> Any:
    """The user's key, or None. A row's key may start with a letter for its kind, and then with times."""
    start = int(row_key[:1].isupper())
    while row_key[start : start + 1] in (b"\x7f", b"\x80"):
        start += NUMBER_SIZE
    with contextlib.suppress(Exception):
        return decode_key(row_key, start)
    return None
