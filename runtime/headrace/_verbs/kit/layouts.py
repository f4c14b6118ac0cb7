"""Where a store keeps the rows that its user thinks of, so that a query can read them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import singledispatch
from typing import Any, Literal, NamedTuple

from headrace._compile.graph.nodes import Node
from headrace._serdes.stored.keys import decode_key
from headrace._state.disk import Disk


class Entry(NamedTuple):
    key: Any
    value: Any
    timestamp: int | None = None
    start: int | None = None
    end: int | None = None


@dataclass(frozen=True)
class Layout:
    type: Literal["keyValue", "window", "session", "global"]
    entries: Callable[[bytes, Any, Disk], Iterable[Entry]]
    """Of one row, given its key without the prefix, and its value."""
    prefix: bytes = b""
    order: Literal["key", "start", "none"] = "key"
    """What follows the prefix: the key; a window's start and then the key; or a Windowed key."""
    has_times: bool = False
    finish: Callable[[Any], Any] | None = None
    """Turns an accumulator into the value."""


@singledispatch
def layout_of(node: Node, store: str) -> Layout | None:
    """None for a store that holds only a step's own bookkeeping. A node with another kind registers it."""
    return None


def table_layout(node: Node, store: str) -> Layout:
    """For a store whose rows are [value, timestamp] under their keys."""
    return keyed_as(node, Layout("keyValue", table_entries))


def table_entries(key: bytes, row: Any, _: Disk) -> list[Entry]:
    return [Entry(decode_key(key), *row)]


def keyed_as(node: Node, layout: Layout) -> Layout:
    """The layout, with the windows of the node's keys if they have any."""

    def entries(key: bytes, row: Any, disk: Disk) -> Iterator[Entry]:
        for each in layout.entries(key, row, disk):
            yield each._replace(key=each.key.key, start=each.key.start, end=each.key.end)

    return Layout("window", entries, layout.prefix, "none", has_times=True) if node.windowed else layout
