"""One page of a query, from the partitions that a thread holds.

It reads RocksDB and never the cache, so it sees only what has been committed.
"""

import heapq
from collections.abc import Iterator, Mapping
from operator import itemgetter
from typing import Any

import msgspec

from headrace._instance.queries.messages import GLOBAL, PAGE_BYTES, Page, Position, Query
from headrace._instance.queries.spellings import as_spelled_on
from headrace._serdes.serdes import VALUE_SERDES
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, NUMBER_SIZE, encode_key, encode_number
from headrace._state.disk import Disk
from headrace._state.row_format import decode_row
from headrace._verbs.kit.layouts import Entry, Layout

# The thread processes nothing meanwhile, so a query that matches few rows takes several pages.
MOST_ROWS_SCANNED = 2000
_FIRST_READ, _LARGEST_READ = 2, 32
_to_json = VALUE_SERDES["json"].encode


def read_page(layout: Layout, disks: Mapping[int, Disk], query: Query) -> Page:
    walks = (
        _walk(layout, disk, partition, spelled)
        for partition, disk in disks.items()
        for spelled in as_spelled_on(disk, query)
    )
    page, scanned, size, last = Page([]), 0, 0, None
    for position, entry in heapq.merge(*walks, key=itemgetter(0)):
        if query.after is not None and position <= query.after:
            continue
        if len(page.rows) == query.limit or size >= PAGE_BYTES or scanned == MOST_ROWS_SCANNED:
            page.stopped_at = last
            break
        scanned, last = scanned + 1, position
        if entry is not None:
            page.rows.append((position, _as_json(layout, entry, position[2])))
            size += len(page.rows[-1][1])
    return page


def _walk(
    layout: Layout, disk: Disk, partition: int, query: Query
) -> Iterator[tuple[Position, Entry | None]]:
    """A row that does not match gives None, so that it counts as scanned."""
    low, high = (layout.prefix + bound for bound in _bounds(layout, query))
    low, size = max(low, query.after[0] if query.after else b""), _FIRST_READ
    while rows := disk.page(low, high, size):
        for row_key, data in rows:
            entries = layout.entries(row_key[len(layout.prefix) :], decode_row(data or b""), disk)
            found = [each for each in entries if _matches(each, query)]
            yield from (((row_key, each.start or 0, partition), each) for each in found)
            if not found:
                yield (row_key, 0, partition), None
        following = rows[-1][0] + b"\x00"
        low = _skip_other_keys(layout, following, query) if layout.order == "start" else following
        size = min(size * 4, _LARGEST_READ) if low == following else _FIRST_READ


def _bounds(layout: Layout, query: Query) -> tuple[bytes, bytes]:
    if layout.order == "key":
        return query.low, query.high
    if layout.order == "none":
        return b"", AFTER_ALL_KEYS
    low = b"" if query.since is None else encode_number(query.since)
    return low, AFTER_ALL_KEYS if query.until is None else encode_number(query.until + 1)


def _skip_other_keys(layout: Layout, row_key: bytes, query: Query) -> bytes:
    """To the query's first key in this window, or else past the window."""
    split = len(layout.prefix) + NUMBER_SIZE
    window, key = row_key[:split], row_key[split:]
    return window + (AFTER_ALL_KEYS if key >= query.high else max(key, query.low))


def _matches(entry: Entry, query: Query) -> bool:
    start = entry.start or 0
    return (
        entry.value is not None
        and query.low <= encode_key(entry.key) < query.high
        and (query.since is None or query.since <= start)
        and (query.until is None or start <= query.until)
    )


def _as_json(layout: Layout, entry: Entry, partition: int) -> bytes:
    key = entry.key
    if entry.start is not None:
        key = {"key": key, "start": entry.start, "end": entry.end}
    row = {
        "key": _json_or_text(key),
        "value": _json_or_text(entry.value if layout.finish is None else layout.finish(entry.value)),
        "timestamp": entry.timestamp,
        "partition": None if partition == GLOBAL else partition,
    }
    return _to_json(row)


def _json_or_text(data: Any) -> msgspec.Raw:
    try:
        return msgspec.Raw(_to_json(data))
    except (TypeError, ValueError):
        # NaN, or a dict whose keys are tuples. One such row must not make the others unreadable.
        return msgspec.Raw(_to_json(repr(data)))
