"""A batch as Parquet files, which all have one schema."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import pyarrow as arrow
from pyarrow import parquet

from headrace._serdes.values.digits import decimal_of
from headrace._serdes.values.event_time import to_timestamp
from headrace._sinks.rows import Row, as_data
from headrace.model.sink_options import COLUMN_TYPE

_TYPES = {"date": arrow.date32(), "timestamp": arrow.timestamp("us", "UTC")}
_FAULTS_OF_A_ROW = (arrow.ArrowException, TypeError, ValueError, ArithmeticError, RecursionError)


def column_type(name: str) -> Any:
    if (found := COLUMN_TYPE.fullmatch(name)) and found[1]:
        return arrow.decimal128(int(found[1]), int(found[2]))
    return _TYPES.get(name) or arrow.type_for_alias(name)


class Parquet:
    """Without `types`, the first rows decide, and a later row that does not fit them is refused."""

    def __init__(self, types: Mapping[str, Any] | None) -> None:
        self._types = types
        self._table: Any = None
        self._rows: dict[str, list[int]] = defaultdict(list)

    def add(self, rows: list[tuple[str, Row]]) -> str | None:
        before = self._table
        try:
            table = self._as_table([row for _, row in rows])
            if before is not None:
                table = arrow.concat_tables([before, table], promote_options="permissive")
            if before is None or table.schema != before.schema:
                # Arrow has types that Parquet lacks, such as an object with no field.
                _encoded(table.schema.empty_table())
        except MemoryError:
            raise
        except _FAULTS_OF_A_ROW as error:
            return f"it does not fit the file's columns: {error}"
        for number, (directory, _) in enumerate(rows, 0 if before is None else len(before)):
            self._rows[directory].append(number)
        self._table = table
        return None

    def contents(self) -> Iterator[tuple[str, bytes]]:
        for directory, numbers in self._rows.items():
            yield directory, _encoded(self._table if len(self._rows) == 1 else self._table.take(numbers))

    def _as_table(self, rows: list[Row]) -> Any:
        if not all(rows):
            raise ValueError("it has no field to write")
        if self._types is None:
            return arrow.Table.from_struct_array(arrow.array(as_data(rows)))
        return arrow.table(
            {name: _column([row.get(name) for row in rows], kind) for name, kind in self._types.items()}
        )


def _column(values: list[Any], kind: Any) -> Any:
    """Arrow's casts refuse to lose anything, while its reading of Python's values may round them."""
    if arrow.types.is_decimal(kind):
        values = [
            decimal_of(each) if isinstance(each, float) else Decimal(each) if type(each) is int else each
            for each in values
        ]
    elif arrow.types.is_timestamp(kind):
        values = [*map(_microseconds, values)]
    return arrow.array(as_data(values)).cast(kind)


def _microseconds(time: Any) -> Any:
    if isinstance(time, str):
        time = datetime.fromisoformat(time)
    if isinstance(time, datetime):
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    return time if time is None else to_timestamp(time) * 1000


def _encoded(table: Any) -> bytes:
    content = arrow.BufferOutputStream()
    parquet.write_table(table, content, compression="zstd")
    return bytes(content.getvalue())
