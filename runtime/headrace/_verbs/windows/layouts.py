"""Where each kind of window keeps its results. See docs/formats.md."""

from collections.abc import Iterator
from typing import Any

from headrace._api.windows import Window
from headrace._serdes.stored.keys import NUMBER_SIZE, decode_key, decode_number, encode_number, key_end
from headrace._state.disk import Disk
from headrace._state.row_format import EACH, Values, decode_row
from headrace._verbs.kit.layouts import Entry, Layout
from headrace._verbs.kit.upgrades import TABLE_VALUES, Places
from headrace._verbs.windows.bounds import window_bounds


def window_layout(window: Window) -> Layout:
    bounds = window_bounds(window)

    def timed(key: bytes, row: Any, _: Disk) -> list[Entry]:
        start = decode_number(key)
        end = bounds.end_of(start)
        timestamp = window.last_millisecond(end) if window.result_time == "end" else row[1]
        return [Entry(decode_key(key, NUMBER_SIZE), row[0], timestamp, start, end)]

    def counted(key: bytes, row: Any, _: Disk) -> list[Entry]:
        return [Entry(decode_key(key), acc, time, start, start + window.size) for start, acc, time in row[1]]

    if window.type == "session":
        return Layout("session", _sessions, b"I", has_times=True)
    if window.type == "count":
        return Layout("window", counted)
    return Layout("window", timed, b"W", "start", has_times=True)


def _sessions(key: bytes, spans: Any, disk: Disk) -> Iterator[Entry]:
    # A key with many sessions has a row for each, whose key goes on with its start.
    key = key[: key_end(key)]
    for start, end in spans:
        (acc,) = decode_row(disk.get(b"S" + encode_number(end) + encode_number(start) + key) or b"")
        yield Entry(decode_key(key), acc, end, start, end)


def window_values(window: Window, records_are_values: bool) -> Places:
    """A sliding window also keeps records, which only in a reduce have the shape of its accumulators."""
    if window.type == "session":
        return {b"S": Values(1 + 2 * NUMBER_SIZE, ((0,),))}
    if window.type == "count":
        return dict.fromkeys(TABLE_VALUES, Values(0, ((1, EACH, 1),)))
    places = {b"W": Values(1 + NUMBER_SIZE, ((0,),))}
    if window.type == "sliding" and records_are_values:
        places |= {b"R": Values(1, ((EACH, 1),)), b"E": Values(1, ((1,),))}
    return places
