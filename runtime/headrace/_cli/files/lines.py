"""A UTF-8 file, a line at a time."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from headrace._errors import InvalidInputError
from headrace._instance.logs import command_log

MAX_LINE_LENGTH = 1_000_000
_NOT_TEXT = re.compile("[\x00\udc80-\udcff]")
_LINES_PER_MEASURE = 256
_STANDARD_INPUT = 0


class Lines:
    """Gives lines with their ends. `-` is standard input."""

    def __init__(self, path: Path, max_record_bytes: int) -> None:
        self.path = path
        self.max_length = max(MAX_LINE_LENGTH, max_record_bytes)
        self._piped = str(path) == "-"
        self.name = "standard input" if self._piped else str(path)
        self.size = None if self._piped or not path.is_file() else path.stat().st_size
        self.bytes_read = 0
        self.lines_read = 0
        self.number = 0
        """The line that messages are about. A reader that looks ahead sets it back."""

    def __iter__(self) -> Iterator[str]:
        source = _STANDARD_INPUT if self._piped else self.path
        try:
            with open(
                source, encoding="utf-8-sig", errors="surrogateescape", newline="", closefd=not self._piped
            ) as file:
                while line := file.readline(self.max_length + 1):
                    self.number = self.lines_read = self.lines_read + 1
                    if len(line) > self.max_length:
                        raise self.error(
                            f"a line may have at most {self.max_length:,} characters, which "
                            "spec.maxRecordSize can raise"
                        )
                    if found := _NOT_TEXT.search(line):
                        sign = ", or has a NUL character" if found[0] == "\x00" else ""
                        raise self.error(f"this is not UTF-8 text{sign}; save the file as UTF-8")
                    if self.size and not self.number % _LINES_PER_MEASURE:
                        self.bytes_read = os.lseek(file.fileno(), 0, os.SEEK_CUR)
                    yield line
        except OSError as error:
            raise InvalidInputError(f"{self.name}: {error.strerror}") from None
        self.bytes_read = self.size or 0

    @property
    def place(self) -> str:
        return f"{self.name}:{self.number}"

    def error(self, cause: object) -> InvalidInputError:
        return InvalidInputError(f"{self.place}: {cause}")

    def warn(self, cause: str) -> None:
        command_log.warning("%s: %s", self.place, cause)
