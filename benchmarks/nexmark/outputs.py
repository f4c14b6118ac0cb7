"""Reads what a system wrote as the rows of an answer."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec

Row = dict[str, Any]
_decode = msgspec.json.Decoder().decode


def topic_rows(records: Iterable[tuple[bytes | None, bytes | None]], is_updating: bool) -> Iterator[Row]:
    """Of an updating query, only each key's last value counts. A list is a row for each of its items."""
    if is_updating:
        records = dict(records).items()
    for _, value in records:
        if value is not None:
            decoded = _decode(value)
            yield from decoded if isinstance(decoded, list) else [decoded]


def finished_files(directory: Path) -> list[Path]:
    """Both systems hide a file that is not committed behind a name that starts with a dot or a line."""
    return list(directory.glob("dt=*/hm=*/[!._]*"))


def file_rows(directory: Path) -> Iterator[Row]:
    """A row's day and minute are its directory's, since Flink has them only there."""
    for file in finished_files(directory):
        place = dict(unquote(part).split("=") for part in file.parts[-3:-1])
        with file.open("rb") as lines:
            for row in map(_decode, lines):
                # A row that names another place than the one it is in must not pass.
                yield row | place if (place | row) == (row | place) else row | {"misplaced": True}
