"""The sink that writes files."""

import functools
import hashlib
import logging
import re
from collections.abc import Callable
from datetime import timedelta
from itertools import islice
from typing import Any
from urllib.parse import quote

from headrace._api.processors import Record
from headrace._api.sinks import Sink, SinkBatch
from headrace._serdes.serdes import KEY_SERDES
from headrace._serdes.values.event_time import EPOCH
from headrace._sinks.files.directory import open_directory
from headrace._sinks.files.formats import Files, JsonLines
from headrace._sinks.rows import Refusals, Row, key_columns, row_of
from headrace.model.sink_options import FilesOptions
from headrace.model.spelling import suggestion
from headrace.model.workload import parse_quantity

DELETED = "_deleted"
_ROWS_AT_ONCE = 2000
_NULL_DIRECTORY = "__HIVE_DEFAULT_PARTITION__"
_LONGEST_NAME, _LONGEST_PATH = 255, 800
_DIRECTORIES_KNOWN = 1024
_WRITTEN_ONE_WAY = frozenset({str, int, bool, type(None)})
"""Equal values of one of these types have the same text, as 0.0 and -0.0 have not."""

log = logging.getLogger(__name__)


class FilesSink(Sink):
    def __init__(self, name: str, options: FilesOptions, of_table: bool, windowed: bool) -> None:
        self.roll_after, self.roll_size = options.roll_after, int(parse_quantity(options.roll_size))
        self._name = name
        self._options = options
        self._fields, self._is_parquet = options.partition_by or [], options.format == "parquet"
        self._known_directory = functools.lru_cache(_DIRECTORIES_KNOWN, typed=True)(self._directory_of)
        self._key = options.key or (["key", "start", "end"] if windowed else ["key"] if of_table else [])
        self._marks_deletes = of_table
        self._unchecked_columns = set(options.columns or ())
        self._new_files: Callable[[], Files] = JsonLines
        if self._is_parquet:
            from headrace._sinks.files.parquet import Parquet, column_type

            types = options.columns and {name: column_type(kind) for name, kind in options.columns.items()}
            if types and (missing := [name for name in self._key if name not in (*types, *self._fields)]):
                raise ValueError(f"columns lacks {missing[0]}, which takes the record's key")
            if types:
                types = {name: kind for name, kind in types.items() if name not in self._fields}
                types |= {DELETED: column_type("bool")} if self._key else {}
            self._new_files = functools.partial(Parquet, types or None)

    def open(self) -> None:
        self._directory = open_directory(self._options)

    def write(self, batch: SinkBatch) -> None:
        files, refusals, records = self._new_files(), Refusals(), iter(batch)
        while some := [*islice(records, _ROWS_AT_ONCE)]:
            rows = []
            for record in some:
                try:
                    rows.append((record.offset or 0, self._placed_row(record)))
                except (ValueError, TypeError, OverflowError, RecursionError) as error:
                    refusals.add(record.offset, error)
            if rows and self._unchecked_columns:
                self._warn_of_misspelt_columns(rows[0][1][1])
            refusals.write_in_halves(rows, files.add)
        refusals.raise_any()
        topic, _, partition = batch.source.rpartition("/")
        series = f"{self._name}-{hashlib.sha256(topic.encode()).hexdigest()[:12]}-{partition}"
        for directory, content in files.contents():
            self._directory.put(
                f"{directory}/{series}-{batch.start:020}.{self._options.format}", series, content
            )

    def _warn_of_misspelt_columns(self, row: Row) -> None:
        """A column that no field has is all null, which is right only if that was meant."""
        columns, self._unchecked_columns = self._unchecked_columns, set()
        for name in sorted(columns - {*row, *self._fields}):
            if hint := suggestion(name, [field for field in row if field not in columns]):
                log.warning(
                    "The sink %s has a column %r, and a record has no such field%s", self._name, name, hint
                )

    def _placed_row(self, record: Record) -> tuple[str, Row]:
        if record.value is not None:
            row = row_of(record.key, record.value, self._key, self._options.value)
            if self._marks_deletes:
                row[DELETED] = False
        elif self._key and record.key is not None:
            row = key_columns(record.key, self._key) | {DELETED: True}
        else:
            raise ValueError("its value is null: filter those out, or give `key` to write them as deletes")
        # A reader of Parquet takes the column from the path, and refuses a file that has it too.
        values = (
            [row.pop(it, None) for it in self._fields] if self._is_parquet else [*map(row.get, self._fields)]
        )
        find = self._known_directory if _WRITTEN_ONE_WAY.issuperset(map(type, values)) else self._directory_of
        return find(record.timestamp // 60_000, *values), row

    def _directory_of(self, minute: int, *values: Any) -> str:
        directory = _at_minute(self._options.path, minute)
        for field, value in zip(self._fields, values, strict=True):
            if len(name := f"{quote(field, safe='')}={_as_name(value)}") > _LONGEST_NAME:
                raise ValueError(f"its {field} is too long for the name of a directory")
            directory += f"/{name}"
        if self._fields and len(directory) > _LONGEST_PATH:
            raise ValueError(f"the path of its file would have more than {_LONGEST_PATH} characters")
        return directory


@functools.lru_cache(maxsize=4096)
def _at_minute(path: str, minute: int) -> str:
    time = EPOCH + timedelta(minutes=minute)
    return re.sub("%.", lambda code: time.strftime(code[0]), path).rstrip("/")


def _as_name(value: Any) -> str:
    """Behind `FIELD=`, and with every separator escaped, no text can name another directory."""
    return _NULL_DIRECTORY if value is None else quote(KEY_SERDES["string"].encode(value), safe="")
