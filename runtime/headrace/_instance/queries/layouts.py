"""Where each kind of store keeps the rows that its user thinks of. See docs/formats.md."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Any, Literal, NamedTuple

from headrace._api.windows import Window
from headrace._compile.graph import nodes
from headrace._compile.plan.plan import Plan
from headrace._instance.queries.messages import Query, RefusedError, StoreType, bad_query
from headrace._serdes.stored.keys import NUMBER_SIZE, decode_key, decode_number, encode_number, key_end
from headrace._state.disk import Disk
from headrace._state.store import decode_row
from headrace._verbs.folds import result_function

_TABLES = (nodes.ToTable, nodes.Complete, nodes.TableJoin, nodes.ForeignKeyJoin, nodes.Aggregate)


class Entry(NamedTuple):
    key: Any
    value: Any
    timestamp: int | None = None
    start: int | None = None
    end: int | None = None


@dataclass(frozen=True)
class Layout:
    type: StoreType
    entries: Callable[[bytes, Any, Disk], Iterable[Entry]]
    """Of one row, given its key without the prefix, and its value."""
    prefix: bytes = b""
    order: Literal["key", "start", "none"] = "key"
    """What follows the prefix: the key; a window's start and then the key; or a Windowed key."""
    has_times: bool = False
    finish: Callable[[Any], Any] | None = None
    """Turns an accumulator into the value."""


def layouts(plan: Plan) -> dict[str, Layout]:
    """Of the stores that can be read. The others hold only a step's own bookkeeping."""
    found = {source.store: Layout("global", _table) for source in plan.global_sources}
    for name, node in plan.written.stores.items():
        if layout := _layout(name, node):
            finish = result_function(node) if isinstance(node, nodes.Aggregate) else None
            found[name] = replace(layout, finish=finish)
    return found


def layout_for(query: Query, known: dict[str, Layout]) -> Layout:
    if (layout := known.get(query.store)) is None:
        choice = ", ".join(sorted(known)) or "none"
        message = f"there is no store {query.store!r:.120} that can be read; the app has {choice}"
        raise RefusedError(HTTPStatus.NOT_FOUND, "UnknownStore", message)
    if not layout.has_times and (query.since, query.until) != (None, None):
        raise bad_query(f"the store {query.store!r} has no windows of time, so since and until do not apply")
    return layout


def _layout(name: str, node: nodes.Node) -> Layout | None:
    match node:
        case nodes.Aggregate(window=Window() as window):
            return _window_layout(window)
        case nodes.Process(stores=stores):
            return _OF_PROCESSORS[next(store.type for store in stores if store.name == name)]
        case nodes.WithGroupState():
            layout = Layout("keyValue", lambda key, row, _: [Entry(decode_key(key), row[0], row[2])], b"K")
        case _ if isinstance(node, _TABLES):
            layout = Layout("keyValue", _table)
        case _:
            return None
    return _with_windowed_keys(layout) if node.windowed else layout


def _table(key: bytes, row: Any, _: Disk) -> list[Entry]:
    return [Entry(decode_key(key), *row)]


def _with_windowed_keys(layout: Layout) -> Layout:
    def entries(key: bytes, row: Any, disk: Disk) -> Iterator[Entry]:
        for each in layout.entries(key, row, disk):
            yield each._replace(key=each.key.key, start=each.key.start, end=each.key.end)

    return Layout("window", entries, layout.prefix, "none", has_times=True)


def _window_layout(window: Window) -> Layout:
    def timed(key: bytes, row: Any, _: Disk) -> list[Entry]:
        start = decode_number(key)
        return [Entry(decode_key(key, NUMBER_SIZE), row[0], row[1], start, start + window.size)]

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


def _of_a_processor(numbers: int) -> Callable[[bytes, Any, Disk], list[Entry]]:
    """Its keys end in nothing, in a window's time, or in a session's end and start."""

    def entries(key: bytes, value: Any, _: Disk) -> list[Entry]:
        span = [decode_number(key, len(key) - place * NUMBER_SIZE) for place in range(1, numbers + 1)]
        return [Entry(decode_key(key), value, None, *span)]

    return entries


_OF_PROCESSORS = {
    "keyValue": Layout("keyValue", _of_a_processor(0), b"K"),
    "window": Layout("window", _of_a_processor(1), b"K", has_times=True),
    "session": Layout("session", _of_a_processor(2), b"K", has_times=True),
}
