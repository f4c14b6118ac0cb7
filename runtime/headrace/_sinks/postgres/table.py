"""A table as the database describes it, and the statements that write to it.

Every name and type in a statement comes from the catalogue. Rows go as one parameter, a JSON array, which
PostgreSQL reads with each column's own input function. So nothing of a record ever becomes SQL.
"""

import contextlib
import math
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import psycopg

from headrace._errors import ServiceUnavailable
from headrace._serdes.values.event_time import EPOCH
from headrace._serdes.values.plain import plain
from headrace._sinks.rows import Row

_COLUMNS = """
SELECT a.attname, quote_ident(a.attname), format_type(a.atttypid, a.atttypmod),
    coalesce(element.typname, base.typname), a.attgenerated <> '',
    a.attidentity <> '' OR coalesce(pg_get_expr(d.adbin, d.adrelid) LIKE 'nextval(%', false),
    array_position(primary_key.conkey, a.attnum)
FROM pg_attribute a
JOIN pg_type own ON own.oid = a.atttypid
JOIN pg_type base ON base.oid = coalesce(nullif(own.typbasetype, 0), own.oid)
LEFT JOIN pg_type element ON element.oid = base.typelem AND base.typcategory = 'A'
LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
LEFT JOIN pg_constraint primary_key ON primary_key.conrelid = a.attrelid AND primary_key.contype = 'p'
WHERE a.attrelid = $1::oid AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attnum
"""
_ENDS_IN_OFFSET = re.compile(r":[\d.]+ ?[-+][\d:]+$")
_NAMES = """
SELECT c.oid::int8, quote_ident(nspname), quote_ident(relname)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = to_regclass($1)
"""


class Column(NamedTuple):
    name: str
    quoted: str
    type: str
    kind: str
    """The type without its size, its domain or its array."""
    is_generated: bool
    is_serial: bool
    place_in_key: int | None


class Table:
    def __init__(self, connection: psycopg.Connection[Any], name: str) -> None:
        if (found := connection.execute(_NAMES, [name]).fetchone()) is None:
            raise ServiceUnavailable(f"the database has no table {name}: create it", "SinkRefused")
        oid, self.schema, own_name = found
        self.name = f"{self.schema}.{own_name}"
        self.columns = {row[0]: Column(*row) for row in connection.execute(_COLUMNS, [oid])}
        in_key = sorted((each.place_in_key, each.name) for each in self.columns.values() if each.place_in_key)
        self.primary_key = [name for _, name in in_key]
        self._conversions = [(n, _CONVERSIONS.get(each.kind, _no_bytes)) for n, each in self.columns.items()]
        self._without_zone = [name for name, each in self.columns.items() if each.kind == "timestamp"]

    def converted(self, row: Row) -> Row:
        """Changes the values whose JSON would not say what they are. Raises ValueError."""
        for name, convert in self._conversions:
            if type(value := row.get(name)) is not str and value is not None:
                row[name] = convert(value)
        for name in self._without_zone:
            if type(value := row.get(name)) is str:
                row[name] = _time(value)
        return row

    def insert(self, names: Sequence[str]) -> str:
        listed, rows = self._listed(names), self._rows(names)
        return f"INSERT INTO {self.name} ({listed}) OVERRIDING SYSTEM VALUE SELECT {listed} FROM {rows}"

    def upsert(self, names: Sequence[str], key: Sequence[str], managed: Sequence[str]) -> str:
        """A managed column that the rows lack goes back to its default, as it would be in a new row."""
        replaced = [
            each.quoted
            for each in map(self.columns.__getitem__, managed)
            if each.name not in key and not each.is_generated and (each.name in names or not each.is_serial)
        ]
        changes = ", ".join(f"{each} = excluded.{each}" for each in replaced)
        action = f"UPDATE SET {changes}" if changes else "NOTHING"
        return f"{self.insert(names)} ON CONFLICT ({self._listed(key)}) DO {action}"

    def delete(self, key: Sequence[str]) -> str:
        return f"DELETE FROM {self.name} WHERE ({self._listed(key)}) IN (SELECT * FROM {self._rows(key)})"

    def _listed(self, names: Sequence[str]) -> str:
        return ", ".join(self.columns[name].quoted for name in names)

    def _rows(self, names: Sequence[str]) -> str:
        typed = ", ".join(f"{self.columns[name].quoted} {self.columns[name].type}" for name in names)
        return f"json_to_recordset($1::text::json) AS given({typed})"


def _in_arrays(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def converted(value: Any) -> Any:
        if type(value) is int:
            return convert(value)
        value = value if isinstance(value, float) else plain(value)
        return [*map(converted, value)] if isinstance(value, list | tuple) else convert(value)

    return converted


def _number(value: Any) -> Any:
    """JSON would make these null."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _whole_number(value: Any) -> Any:
    return (
        int(value)
        if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53
        else _number(value)
    )


def _time(value: Any) -> Any:
    """A number is epoch milliseconds. In a column with no zone, PostgreSQL would drop an offset unheeded."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return EPOCH + timedelta(milliseconds=value)
    if isinstance(value, str) and _ENDS_IN_OFFSET.search(value):
        with contextlib.suppress(ValueError):
            value = datetime.fromisoformat(value)
    return value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value


def _bytes(value: Any) -> Any:
    return f"\\x{value.hex()}" if isinstance(value, bytes) else value


def _no_bytes(value: Any) -> Any:
    """JSON would make Base64 of them."""
    return value.decode() if isinstance(value, bytes) else _number(value)


_CONVERSIONS = {
    **dict.fromkeys(("float4", "float8", "numeric"), _in_arrays(_number)),
    **dict.fromkeys(("int2", "int4", "int8"), _in_arrays(_whole_number)),
    **dict.fromkeys(("timestamp", "timestamptz", "date"), _in_arrays(_time)),
    "bytea": _in_arrays(_bytes),
}
