"""What one record changed in a store, in the terms in which a query would show it."""

import sys
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import cast

from headrace._compile.graph.nodes import Node
from headrace._meters.shown import KEY_LENGTH, shown
from headrace._serdes.stored.keys import AFTER_ALL_KEYS
from headrace._state.disk import Disk
from headrace._state.recording import Recording
from headrace._state.row_format import decode_row
from headrace._state.row_size import key_in
from headrace._verbs.kit.layouts import Entry, Layout, layout_of
from headrace.model.inspection import Sighting

_AS_STORED = Layout("keyValue", lambda row_key, row, _: [Entry(key_in(row_key), row)])
"""For a store that no query can read, such as a join's."""

_Name = tuple[bytes | None, str, int | None, int | None]


def changes_in(recording: Recording, node: Node, store: str, step: str) -> Iterator[Sighting]:
    layout, touched = layout_of(node, store) or _AS_STORED, recording.before
    row_keys = [key for key in touched if layout.prefix <= key < layout.prefix + AFTER_ALL_KEYS]
    try:
        before = _values(layout, row_keys, lambda key: touched[key] if key in touched else recording.now(key))
        after = _values(layout, row_keys, recording.now)
    except Exception as error:
        yield Sighting(step, "state", store=store, cause=f"the change cannot be shown: {error!r:.200}")
        return
    for name in before | after:
        if (old := before.get(name, (None, None))) != (new := after.get(name, (None, None))):
            _, key, start, end = name
            window = None if start is None else (start, end)
            yield Sighting(step, "state", key, new[0], window=window, store=store, before=old[0])


def _values(
    layout: Layout, row_keys: list[bytes], read: Callable[[bytes], bytes | None]
) -> dict[_Name, tuple[str, int]]:
    """Each as it is shown, and with a hash, since a long one may change past where it is cut."""
    disk, values = cast(Disk, SimpleNamespace(get=read)), {}
    for row_key in row_keys:
        if (row := read(row_key)) is None:
            continue
        for entry in layout.entries(row_key[len(layout.prefix) :], decode_row(row), disk):
            if entry.value is not None and entry.key is not None:
                value = entry.value if layout.finish is None else layout.finish(entry.value)
                row_name = row_key if layout is _AS_STORED else None
                name = (row_name, shown(entry.key, KEY_LENGTH), entry.start, entry.end)
                values[name] = (shown(value), hash(shown(value, sys.maxsize // 8)))
    return values
