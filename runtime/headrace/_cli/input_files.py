"""Reads the files of --input and --records, a line at a time."""

import csv
import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from headrace._cli.csv_rows import read_rows
from headrace._data.records import Outgoing
from headrace._errors import InvalidInputError
from headrace._log.embedded.user_records import UserRecords

MAX_LINE_LENGTH = 1_000_000
_NUMBERS: dict[object, Callable[[str], Any]] = {"int": int, "long": int, "double": float}
_RECORD_FIELDS = ("topic", "key", "value", "timestamp", "headers")


def read_values(topic: str, path: Path, coder: UserRecords) -> Iterator[Outgoing]:
    """Each row of a .csv or .tsv file, or each line of any other, is a value with no key."""
    lines = _Lines(path)
    serde = coder.source(topic).value_serde
    try:
        if path.suffix.lower() in (".csv", ".tsv"):
            values: Iterator[Any] = read_rows(lines)
        else:
            values = _line_values(lines, serde)
        for value in values:
            yield coder.encode(topic, None, value)
    except (ValueError, csv.Error) as error:
        raise lines.error(error) from None


def read_records(path: Path, coder: UserRecords) -> Iterator[Outgoing]:
    lines = _Lines(path)
    try:
        for line in lines:
            if line.strip():
                yield coder.encode(**_record_fields(line))
    except ValueError as error:
        raise lines.error(error) from None


def _line_values(lines: "_Lines", serde: object) -> Iterator[Any]:
    for line in lines:
        text = line.rstrip("\r\n")
        if serde in ("string", "bytes"):
            yield text.encode()
        elif text.strip():
            # JSON goes in as it is, so that a corrupt line follows onError as a corrupt record would.
            yield text.encode() if serde == "json" else _NUMBERS.get(serde, json.loads)(text)


def _record_fields(line: str) -> dict[str, Any]:
    try:
        fields = json.loads(line)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON ({error.msg} at column {error.colno}); write one record a line") from None
    if not isinstance(fields, dict) or not isinstance(fields.get("topic"), str):
        raise ValueError(
            'expected an object with a "topic", and a "key", "value" and "timestamp" if it has them'
        )
    if unknown := [name for name in fields if name not in _RECORD_FIELDS]:
        raise ValueError(f"unknown field {unknown[0]!r}; a record has {', '.join(_RECORD_FIELDS)}")
    timestamp, headers = fields.get("timestamp"), fields.get("headers") or {}
    if isinstance(timestamp, float) and timestamp.is_integer():
        timestamp = int(timestamp)
    if timestamp is not None and (type(timestamp) is not int or abs(timestamp) >= 2**62):
        raise ValueError(f"the timestamp must be a whole number of epoch milliseconds, not {timestamp!r:.60}")
    if not isinstance(headers, dict) or not all(isinstance(text, str | None) for text in headers.values()):
        raise ValueError("headers must be an object of strings")
    return {"key": None, "value": None, **fields, "timestamp": timestamp}


class _Lines:
    """A UTF-8 file's lines with their ends, and the number of the last one read. `-` is standard input."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._number = 0

    def __iter__(self) -> Iterator[str]:
        source = sys.stdin.fileno() if str(self._path) == "-" else self._path
        try:
            with open(source, encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
                while line := file.readline(MAX_LINE_LENGTH + 1):
                    self._number += 1
                    if len(line) > MAX_LINE_LENGTH:
                        raise ValueError(f"a line may have at most {MAX_LINE_LENGTH} characters")
                    if re.search("[\x00\udc80-\udcff]", line):
                        raise ValueError("this is not UTF-8 text; save the file as UTF-8")
                    yield line
        except OSError as error:
            raise InvalidInputError(f"{self._path}: {error.strerror}") from None

    def error(self, cause: Exception) -> InvalidInputError:
        return InvalidInputError(f"{self._path}, line {self._number}: {cause}")
