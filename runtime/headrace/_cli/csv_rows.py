"""CSV rows as objects, keyed by the header."""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

_DELIMITERS = ",;\t|"
# A leading zero marks a code, such as a postcode, which must keep its digits.
_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]*|(?=\.[0-9]))(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")
_LOCAL_NUMBER = re.compile(r"[-+]?[0-9]+([., '\u00a0\u202f][0-9]{3})*,[0-9]+(\.[0-9]+)?")


def read_rows(lines: Iterable[str]) -> Iterator[dict[str, Any]]:
    """Numbers become numbers and empty cells None. Raises ValueError for what could be misread."""
    remaining = iter(lines)
    header = next((line for line in remaining if line.strip(f"{_DELIMITERS} \r\n")), None)
    if header is None:
        return
    if declared := re.fullmatch(r"sep=(.)\s*", header):
        delimiter, header = declared[1], next(remaining, "")
    else:
        delimiter = max(_DELIMITERS, key=re.sub('"[^"]*"', "", header).count)
    rows = csv.reader(chain([header], remaining), delimiter=delimiter, skipinitialspace=True, strict=True)
    first_row = [name.strip() for name in next(rows, [])]
    names = _column_names(first_row)
    under_title = len(first_row) == 1
    for row in rows:
        cells = [cell.strip() for cell in row]
        if not any(cells):
            continue
        if under_title and any(other in cells[0] for other in _DELIMITERS[1:]):
            raise ValueError(
                "this row has several fields, and the first line one: remove any title above the header"
            )
        under_title = False
        if cells == first_row:
            raise ValueError("this repeats the header; give each table its own file and --input")
        if len(cells) < len(names) or any(cells[len(names) :]):
            raise ValueError(
                f"this row has {len(cells)} fields, and the header has {len(names)} "
                f"({', '.join(names):.80}). The header must be the first line, with no title above it"
            )
        yield {name: _typed(name, cell) for name, cell in zip(names, cells, strict=False)}


def _column_names(header: list[str]) -> list[str]:
    names = header.copy()
    while names and not names[-1]:
        names.pop()
    for column, name in enumerate(names, 1):
        if not name:
            raise ValueError(f"column {column} has no name in the header")
        if names.index(name) + 1 < column:
            raise ValueError(f"the header names {name!r} twice")
    return names


def _typed(name: str, cell: str) -> Any:
    if number := _NUMBER.fullmatch(cell):
        if not (number[2] or number[3]):
            return int(cell)
        return float(cell) if math.isfinite(float(cell)) else cell
    if _LOCAL_NUMBER.fullmatch(cell):
        raise ValueError(
            f"{name} is {cell!r}, where the comma may mark decimals or thousands: "
            "write numbers with a decimal point and no separators"
        )
    return cell or None
