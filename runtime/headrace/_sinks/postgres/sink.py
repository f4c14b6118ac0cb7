"""The PostgreSQL sink."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from headrace._api.processors import Record
from headrace._api.sinks import Sink, SinkBatch
from headrace._errors import ServiceUnavailable
from headrace._serdes.identity.equality import key_bytes
from headrace._serdes.serdes import json_or_null
from headrace._sinks.postgres.offsets import Offsets
from headrace._sinks.postgres.table import Table
from headrace._sinks.rows import Refusals, Row, key_columns, row_of
from headrace.model.sink_options import PostgresOptions
from headrace.model.spelling import suggestion

# Without these, a server that has vanished would keep a write waiting for hours.
_UNLESS_GIVEN = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
    "application_name": "headrace",
    "client_encoding": "UTF8",
}
_BEGIN = """
SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL TimeZone = 'UTC'; SET CONSTRAINTS ALL IMMEDIATE
"""
_FAULTS_OF_A_ROW = (
    psycopg.DataError,
    psycopg.IntegrityError,
    errors.CardinalityViolation,
    errors.GeneratedAlways,
    errors.ProgramLimitExceeded,
    errors.RaiseException,
    errors.StatementTooComplex,
    errors.WithCheckOptionViolation,
)

_Change = tuple[Any, tuple[str, ...] | None, bytes]
"""What tells its row from others; its columns, or None to delete the row; and its JSON."""


class PostgresSink(Sink):
    _connection: psycopg.Connection[Any]

    def __init__(self, options: PostgresOptions, upserts: bool) -> None:
        self._options = options
        self._upserts = upserts

    def open(self) -> None:
        url, password = self._options.url, self._options.password
        given = _parsed(url if isinstance(url, str) else url.read())
        settings: dict[str, Any] = _UNLESS_GIVEN | given | ({"password": password.read()} if password else {})
        # Prepared statements would not survive a pooler.
        self._connection = psycopg.connect(
            autocommit=True, cursor_factory=psycopg.RawCursor, prepare_threshold=None, **settings
        )
        with _naming_wrong_settings():
            self._describe()
            self._offsets = Offsets(self._connection, self._table.schema, self._table.name)

    def write(self, batch: SinkBatch) -> None:
        refusals = Refusals()
        with _naming_wrong_settings(), self._connection.transaction():
            self._connection.execute(_BEGIN)
            first_new = self._offsets.advance(batch)
            # A column may have been added or changed since the last batch.
            self._describe()
            changes = []
            for record in batch:
                if (offset := record.offset or 0) >= first_new:
                    try:
                        changes.append((offset, self._change(record)))
                    except (ValueError, TypeError, OverflowError, RecursionError) as error:
                        refusals.add(offset, error)
            refusals.write_in_halves(changes, self._apply)
            refusals.raise_any()

    def close(self) -> None:
        self._connection.close()

    def _describe(self) -> None:
        options = self._options
        self._table = table = Table(self._connection, options.table)
        self._key = options.key or (table.primary_key if self._upserts else [])
        self._managed = [*dict.fromkeys([*self._key, *(options.columns or table.columns)])]
        self._checked: set[tuple[str, ...]] = set()
        for name in self._managed:
            if name not in table.columns:
                raise ServiceUnavailable(self._lacks(name), "SinkRefused")
        if self._upserts and not self._key:
            raise ServiceUnavailable(
                f"{table.name} has no primary key: add one, or give `key`", "SinkRefused"
            )

    def _lacks(self, name: object) -> str:
        return f"{self._table.name} has no column {name!r:.100}{suggestion(str(name), self._table.columns)}"

    def _change(self, record: Record) -> _Change:
        key, table = self._key, self._table
        if self._upserts and record.key is None:
            raise ValueError("its key is null, so it names no row: put a selectKey before the sink")
        if record.value is None:
            if not self._upserts:
                raise ValueError("its value is null: filter those out, or give `mode: upsert` to delete rows")
            row, names = table.converted(key_columns(record.key, key)), None
        else:
            row = self._with_known_columns(row_of(record.key, record.value, key, self._options.value))
            row, names = table.converted(row), tuple(row)
        # A delete spells its key as the record does, and an upsert may spell it as the value does.
        return key_bytes(record.key) if self._upserts else None, names, json_or_null(row)

    def _with_known_columns(self, row: Row) -> Row:
        if self._options.columns:
            row = {name: row[name] for name in self._managed if name in row}
        if (names := tuple(row)) not in self._checked:
            if unknown := [name for name in names if name not in self._table.columns]:
                raise ValueError(f"{self._lacks(unknown[0])}: add it, or choose the fields with `columns`")
            if not names:
                raise ValueError("it has no field to write")
            self._checked.add(names)
        return row

    def _apply(self, changes: list[_Change]) -> str | None:
        try:
            with self._connection.transaction():
                for names, rows in self._in_statements(changes):
                    self._connection.execute(self._statement(names), [f"[{b','.join(rows).decode()}]"])
        except _FAULTS_OF_A_ROW as error:
            said = filter(None, (error.diag.message_primary or str(error), error.diag.message_detail))
            return f"PostgreSQL refused the row: {'. '.join(said)}"
        return None

    def _in_statements(self, changes: list[_Change]) -> list[tuple[tuple[str, ...] | None, list[bytes]]]:
        if not self._upserts:
            # In their order, so that a serial column counts as the records came.
            return [
                (names, [each[2] for each in run]) for names, run in groupby(changes, lambda each: each[1])
            ]
        alike: dict[tuple[str, ...] | None, list[bytes]] = defaultdict(list)
        for _, names, row in {change[0]: change for change in changes}.values():
            alike[names].append(row)
        # Deletes go first, since they may free a unique value that another row takes.
        return sorted(alike.items(), key=lambda item: item[0] is not None)

    def _statement(self, names: tuple[str, ...] | None) -> str:
        if names is None:
            return self._table.delete(self._key)
        return (
            self._table.upsert(names, self._key, self._managed)
            if self._upserts
            else self._table.insert(names)
        )


def _parsed(url: str) -> dict[str, Any]:
    """Messages of libpq quote what it cannot read, which may be a password that lacks its escapes."""
    with contextlib.suppress(psycopg.ProgrammingError):
        given = conninfo_to_dict(url)
        # Such a password ends at its first @ or /, and a part of it is taken for the host or the port.
        spills = "@" in str(given.get("host", ""))[1:]
        if not spills and re.fullmatch(r"[\d,]*", str(given.get("port", ""))):
            return given
    raise ServiceUnavailable(
        "its url is neither postgresql://USER@HOST/DATABASE nor libpq's KEY=VALUE form. In a URL, a "
        "password's @, / and % must be percent-encoded",
        "SinkRefused",
    )


@contextlib.contextmanager
def _naming_wrong_settings() -> Iterator[None]:
    """Such as a missing privilege or unique index. No waiting mends those, and no row is at fault."""
    try:
        yield
    except psycopg.ProgrammingError as error:
        raise ServiceUnavailable(f"PostgreSQL says: {error}", "SinkRefused") from None
