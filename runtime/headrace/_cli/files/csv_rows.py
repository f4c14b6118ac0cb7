"""Cuts a CSV file into its header and rows. Raises ValueError for a layout that could be misread."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from unicodedata import normalize

from headrace._cli.files.lines import Lines

Row = tuple[int, list[str]]
"""The line that a row starts on, and its cells."""

_DELIMITERS = ",;\t|"
_NO_TITLE = "The header must be the first line, with no title above it"


def read_table(lines: Lines) -> tuple[list[str], Iterator[Row]]:
    """The names of the columns, and rows of just that many cells. Empty rows and rules are left out."""
    remaining = iter(lines)
    header = next((line for line in remaining if line.strip(f'{_DELIMITERS} "\r\n')), None)
    if header is None:
        return [], iter(())
    if header.startswith("```"):
        raise ValueError("remove the code fence around the table")
    if declared := re.fullmatch(r"sep=(.)\s*", header):
        delimiter, header = declared[1], next(remaining, "")
    else:
        delimiter = max(_DELIMITERS, key=re.sub('"[^"]*"', "", header).count)
    rows = _rows(lines, chain([header], remaining), delimiter)
    _, first_row = next(rows, (0, []))
    names = _column_names(first_row)
    return names, _under(first_row, names, rows)


def _rows(lines: Lines, text: Iterator[str], delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(lines.max_length)
    composed = (normalize("NFC", line) for line in text)
    start = lines.lines_read
    try:
        for row in csv.reader(composed, delimiter=delimiter, skipinitialspace=True, strict=True):
            cells = [cell.strip() for cell in row]
            if any(cell.strip("-") for cell in cells):
                lines.number = start
                yield start, cells
            start = lines.lines_read + 1
    except csv.Error as error:
        lines.number = start
        raise ValueError(f'a quote in this row is not closed, or not doubled as "" ({error})') from None


def _under(header: list[str], names: list[str], rows: Iterator[Row]) -> Iterator[Row]:
    may_be_header = len(header) == 1
    for line, cells in rows:
        if may_be_header and any(other in cells[0] for other in _DELIMITERS[1:]):
            raise ValueError(f"this row has several fields, and the first line has one. {_NO_TITLE}")
        may_be_header = False
        if cells == header:
            raise ValueError("this repeats the header; give each table its own file and --input")
        if len(cells) < len(names) or any(cells[len(names) :]):
            raise ValueError(
                f"this row has {len(cells)} fields, and the header has {len(names)} "
                f"({', '.join(names):.80}). {_NO_TITLE}, and a field with the separator in it needs quotes"
            )
        yield line, cells[: len(names)]


def _column_names(header: list[str]) -> list[str]:
    names = header.copy()
    while names and not names[-1]:
        names.pop()
    if "" in names:
        raise ValueError(f"column {names.index('') + 1} has no name in the header. {_NO_TITLE}")
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"the header names {name!r} twice")
    return names
