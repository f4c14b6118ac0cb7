"""Gives each CSV column one type: the declared one, or what its first rows show."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

import msgspec

from headrace._cli.files.csv_rows import Row, read_table
from headrace._cli.files.lines import Lines
from headrace._cli.files.numbers import decimal_marks, read_number, shown_decimal_mark
from headrace._serdes.serdes import VALUE_SERDES
from headrace._serdes.values.digits import decimal_of, read_float
from headrace.model.spelling import suggestion

TYPES = ("string", "int", "float", "bool", "json")
SAMPLE_ROWS = 1000

_MISSING = frozenset({"-", "na", "n/a", "#n/a", "nan", "null", "none"})
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_CODE = re.compile("0[0-9]+")
_LEADING_ZEROS = re.compile("^0+(?=[0-9])")
_DATA = re.compile(r"[-+]?[0-9][-0-9.,:/TZ +]*")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def read_rows(
    lines: Lines, types: Mapping[str, str], decimal_mark: str | None, keeps_misfits: bool
) -> Iterator[dict[str, Any]]:
    """Raises ValueError for what could be misread. With `keeps_misfits`, text among numbers stays text."""
    names, rows = read_table(lines)
    for name in types if names else ():
        if name not in names:
            raise ValueError(f"--type: there is no column {name!r}{suggestion(name, names)}")
    if odd := next(filter(_DATA.fullmatch, names), None):
        lines.warn(f"{odd!r} is taken for a column's name; if this row is data, add a header above it")
    if names and names[0] not in types:
        rows = _without_total(rows, names[0], lines)
    sample = list(islice(rows, SAMPLE_ROWS))
    columns = {
        name: [cells[index] for _, cells in sample if cells[index]] for index, name in enumerate(names)
    }
    kinds = {name: types.get(name) or _shown_type(cells) for name, cells in columns.items()}
    numbers = (
        cell for name, cells in columns.items() if kinds[name] in ("number", "float") for cell in cells
    )
    mark = decimal_mark or shown_decimal_mark(numbers)
    readers = {
        name: _Column(name, kind, mark, keeps_misfits, lines.warn).read for name, kind in kinds.items()
    }
    for lines.number, cells in chain(sample, rows):
        yield {
            name: read(cell) if cell else None
            for (name, read), cell in zip(readers.items(), cells, strict=True)
        }


def _shown_type(cells: Sequence[str]) -> str | None:
    known = [cell for cell in cells if cell.lower() not in _MISSING]
    if not cells:
        return None
    if any(map(_CODE.fullmatch, known)) or not known:
        return "string"
    if all(cell.lower() in ("true", "false") for cell in known):
        return "bool"
    return "number" if 2 * sum(bool(decimal_marks(cell)) for cell in known) >= len(known) else "string"


def _without_total(rows: Iterator[Row], first_column: str, lines: Lines) -> Iterator[Row]:
    last = None
    for last in rows:
        yield last
    if last and _TOTAL.fullmatch(last[1][0]) and any(map(decimal_marks, last[1])):
        lines.number = last[0]
        raise ValueError(
            f"this looks like a row of totals: remove it, or keep it with --type {first_column}:string"
        )


class _Column:
    def __init__(
        self, name: str, kind: str | None, mark: str | None, keeps_misfits: bool, warn: Callable[[str], None]
    ) -> None:
        self._name = name
        self._kind = kind
        self._mark = mark
        self._keeps_misfits = keeps_misfits
        self._warn = warn
        self._warned: set[str] = set()

    def read(self, cell: str) -> Any:
        if self._kind is None:
            self._kind = _shown_type([cell])
        if self._kind == "string":
            return cell
        try:
            value = self._convert(cell)
        except msgspec.DecodeError:
            value = None
        return self._misfit(cell) if value is None else value

    def _convert(self, cell: str) -> Any:
        if self._kind == "bool":
            return _BOOLEANS.get(cell.lower())
        if self._kind == "json":
            return VALUE_SERDES["json"].decode(cell.encode())
        if self._kind != "number":
            cell = _LEADING_ZEROS.sub("", cell)
        if self._mark is None and "," in cell and decimal_marks(cell):
            raise ValueError(
                f"{self._name} is {cell!r}, where the comma may mark decimals or thousands: "
                f"give --decimal-mark with , or . or keep the text with --type {self._name}:string"
            )
        number = read_number(cell, self._mark or ".")
        if number is None or self._kind == "number":
            return number
        if self._kind == "float":
            return number if isinstance(number, float) else read_float(f"{number}.0")
        whole = number if isinstance(number, int) else decimal_of(number)
        return int(whole) if whole == int(whole) else None

    def _misfit(self, cell: str) -> str | None:
        found = f"{self._name} is {cell!r:.60}"
        if cell.lower() in _MISSING:
            self._warn_once(found, "which is read as null")
            return None
        expected = {"int": "a whole number", "bool": "true or false", "json": "JSON"}.get(
            self._kind or "", "a number"
        )
        if self._keeps_misfits:
            self._warn_once(found, f"not {expected}, and stays text")
            return cell
        raise ValueError(
            f"{found}, not {expected} as its column should hold. Mend the cell, remove the row if it holds "
            f"units or a second header, or keep the column as text with --type {self._name}:string"
        )

    def _warn_once(self, found: str, outcome: str) -> None:
        if outcome not in self._warned:
            self._warned.add(outcome)
            self._warn(f"{found}, {outcome} (said once for each column)")
