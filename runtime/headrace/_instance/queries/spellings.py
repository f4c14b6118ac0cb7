"""A query's keys as a partition of a store has spelled them."""

import contextlib
from typing import Any

from msgspec.structs import replace

from headrace._instance.queries.messages import Query
from headrace._serdes.identity.spelling import usual_spellings
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, decode_key, encode_key
from headrace._serdes.values.windowed import Windowed
from headrace._state.disk import Disk
from headrace._state.speller import SPELLING_ROW, Speller
from headrace._state.store import Store


def as_spelled_on(disk: Disk, query: Query) -> list[Query]:
    """For one key, a query for each spelling that it may have there. A range is of the type that is given."""
    if not query.one_key:
        return [query]
    key = decode_key(query.low)
    # A store of its own has an empty cache, and so reads only what is committed.
    committed = Store("", disk)
    rows = [row_key for row_key, _ in disk.page(SPELLING_ROW, SPELLING_ROW + b":", 16)]
    spellings = [key] if rows else [key, *usual_spellings(key)]
    for speller in (Speller(committed, None, row_key) for row_key in rows):
        spellings += [speller.spell(key), _inner(speller.spell(Windowed(key, 0, 0)))]
    encoded = set()
    for spelling in spellings:
        with contextlib.suppress(TypeError, ValueError):
            encoded.add(encode_key(spelling))
    return [replace(query, low=low, high=low + AFTER_ALL_KEYS) for low in sorted(encoded)]


def _inner(key: Any) -> Any:
    return key.key if isinstance(key, Windowed) else None
