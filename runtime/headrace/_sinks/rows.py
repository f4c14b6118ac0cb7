"""Turns records into rows of named columns, and finds those that a target refuses."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, TypeVar

import msgspec

from headrace._api.sinks import RecordsRefused
from headrace._serdes.identity.equality import same_key
from headrace._serdes.serdes import json_or_null
from headrace._serdes.stored.codec import SCALARS
from headrace._serdes.values.digits import Digits, read_json
from headrace._serdes.values.event_time import EPOCH
from headrace._serdes.values.plain import plain
from headrace._serdes.values.windowed import Windowed

T = TypeVar("T")
Row = dict[str, Any]
MOST_REFUSALS = 300
"""As many as fit into an offset's metadata. Looking for more in one go would be wasted."""
_AS_THEY_ARE = (bytes, date, datetime, time, timedelta, Decimal)
_ONE_COLUMN = SCALARS | {Digits, list, *_AS_THEY_ARE}


class Refusals(dict[int, str]):
    """By offset, why a record cannot be written."""

    def add(self, offset: int | None, cause: object) -> None:
        self[offset or 0] = str(cause)
        if len(self) >= MOST_REFUSALS:
            self.raise_any()

    def raise_any(self) -> None:
        if self:
            raise RecordsRefused(self)

    def write_in_halves(self, rows: Sequence[tuple[int, T]], write: Callable[[list[T]], str | None]) -> None:
        """`write` takes all the rows that it is given, or none and says why. Their order is kept."""
        if not rows or (cause := write([row for _, row in rows])) is None:
            return
        if len(rows) == 1:
            self.add(rows[0][0], cause)
        else:
            self.write_in_halves(rows[: len(rows) // 2], write)
            self.write_in_halves(rows[len(rows) // 2 :], write)


def key_columns(key: Any, names: Sequence[str]) -> Row:
    """Raises ValueError. A window's end may be left out."""
    if isinstance(key, Windowed):
        width = len(inner) if isinstance(inner := key.key, dict | list | tuple) else 1
        if len(names) - width not in (1, 2):
            raise ValueError(
                f"`key` must name {width} column for the key, then the window's start, and may name its end"
            )
        bounds = (EPOCH + timedelta(milliseconds=each) for each in (key.start, key.end))
        return key_columns(key.key, names[:width]) | dict(zip(names[width:], bounds, strict=False))
    if type(key) is str and len(names) == 1:
        return {names[0]: key}
    if isinstance(key := read_json(key.encode()) if type(key) is str else as_data(key), dict):
        if key.keys() == set(names):
            return {name: key[name] for name in names}
    elif isinstance(key, list | tuple) and len(key) == len(names):
        return dict(zip(names, key, strict=True))
    if len(names) == 1:
        return {names[0]: key}
    raise ValueError(f"the key {key!r:.100} does not fit the columns {', '.join(names)}")


def row_of(key: Any, value: Any, key_names: Sequence[str], value_name: str) -> Row:
    """For a value that is not null. Raises ValueError or TypeError."""
    if type(value) is not dict and type(value) not in _ONE_COLUMN:
        value = as_data(value)
    row: Row = value if type(value) is dict else {value_name: value}
    if key is not None and key_names:
        for name, part in key_columns(key, key_names).items():
            if (own := row.setdefault(name, part)) is not part and not _says_the_same(own, part):
                raise ValueError(
                    f"its key says that {name} is {part!r:.60}, and its value {own!r:.60}. The `key` columns "
                    "take the record's key: to go by that field, put a selectKey before the sink"
                )
    return row


def as_data(data: Any) -> Any:
    """With objects as dicts, and numpy's values as Python's."""
    return msgspec.to_builtins(data, builtin_types=_AS_THEY_ARE, enc_hook=_as_built_in)


def _as_built_in(data: Any) -> Any:
    if (simple := plain(data)) is not data:
        return simple
    if hasattr(data, "model_dump"):
        return data.model_dump(by_alias=True)
    return dict(data) if isinstance(data, Mapping) else read_json(json_or_null(data))


def _says_the_same(own: Any, part: Any) -> bool:
    if isinstance(part, datetime) and type(own) is int:
        return part == EPOCH + timedelta(milliseconds=own)
    return same_key(own, part)
