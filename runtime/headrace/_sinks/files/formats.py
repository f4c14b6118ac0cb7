"""What a file's format does with a batch's rows."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Protocol

from headrace._serdes.serdes import json_or_null
from headrace._sinks.rows import Row


class Files(Protocol):
    """The files of one batch, each in a directory of its own."""

    def add(self, rows: list[tuple[str, Row]]) -> str | None:
        """Takes all these rows, each with its directory, or none and says why."""

    def contents(self) -> Iterator[tuple[str, bytes]]: ...


class JsonLines:
    def __init__(self) -> None:
        self._lines: dict[str, bytearray] = defaultdict(bytearray)

    def add(self, rows: list[tuple[str, Row]]) -> str | None:
        try:
            lines = [
                (directory, b"\n".join(map(json_or_null, map(itemgetter(1), run))))
                for directory, run in groupby(rows, itemgetter(0))
            ]
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            return f"it cannot be written as JSON: {error}"
        for directory, text in lines:
            self._lines[directory] += text + b"\n"
        return None

    def contents(self) -> Iterator[tuple[str, bytes]]:
        while self._lines:
            directory, lines = self._lines.popitem()
            yield directory, bytes(lines)
