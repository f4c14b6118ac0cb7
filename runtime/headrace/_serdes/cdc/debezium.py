"""Debezium's change events."""

import base64
import hashlib
from typing import Any
from uuid import UUID

_UNAVAILABLE = "__debezium_unavailable_value"
_AS_BYTES = _UNAVAILABLE.encode()
_AS_BASE64 = base64.b64encode(_AS_BYTES).decode()
_TEXTS = frozenset({_UNAVAILABLE, _AS_BASE64, f'{{"{_UNAVAILABLE}":"{_UNAVAILABLE}"}}'})
_OTHER_FORMS = (
    _AS_BYTES,
    [_UNAVAILABLE],
    [_AS_BYTES],
    [_AS_BASE64],
    list(_AS_BYTES),
    [str(UUID(bytes=hashlib.md5(_AS_BYTES, usedforsecurity=False).digest(), version=3))],
    {_UNAVAILABLE: _UNAVAILABLE},
)
_NOT_OF_A_ROW = {
    "t": "this is a truncate event, which does not say what rows went. Reset the app and take a new "
    "snapshot, or pass over it with onError",
    "m": "this is a message event, which changes no row. Read its topic with `envelope: connect`",
}


def row_after(event: Any) -> dict[str, Any] | None:
    """None for a delete. Raises ValueError for anything but a change of one row."""
    operation = event.get("op") if type(event) is dict else None
    if operation in ("c", "u", "r") and "after" in event:
        if type(row := event["after"]) is dict:
            return row
        raise ValueError(f"the event's `after` is {row!r:.60}, and not a row")
    if event is None or (operation == "d" and ("before" in event or "after" in event)):
        return None
    if operation in ("t", "m") and "source" in event:
        raise ValueError(_NOT_OF_A_ROW[operation])
    found = (
        f"has the fields {', '.join(map(str, event)):.200}" if type(event) is dict else f"is {event!r:.60}"
    )
    raise ValueError(
        f"a change event has `op` and `after`, and this {found}. For rows with no event around them, use "
        "`envelope: connect`"
    )


def check_available(row: dict[str, Any]) -> None:
    """PostgreSQL's log leaves out a large value that an update kept, and Debezium writes a placeholder."""
    for column, data in row.items():
        if data in _TEXTS if (kind := type(data)) is str else kind is not int and data in _OTHER_FORMS:
            raise ValueError(
                f"the column {column!r} holds Debezium's placeholder for a large value that did not change. "
                "Give its table REPLICA IDENTITY FULL, or put it in the connector's column.exclude.list"
            )
