"""--input, and the options that say more about its files."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from headrace._cli.files.columns import TYPES
from headrace._errors import InvalidInputError
from headrace.model.spelling import suggestion

_CSV_SUFFIXES = (".csv", ".tsv")


@dataclass(frozen=True)
class InputFile:
    topic: str
    path: Path
    is_csv: bool
    key_field: str | None
    types: Mapping[str, str]
    """The declared type of some of a CSV file's columns."""
    items: Iterable[Any] | None = None
    """What a script gave in place of a file. The path is then only a name."""


def given_input(topic: str, content: object, key_field: str | None) -> InputFile:
    """An input of `Topology.run`."""
    if isinstance(content, str | PathLike):
        path = Path(content).expanduser()
        return InputFile(topic, path, path.suffix.lower() in _CSV_SUFFIXES, key_field, {})
    # Iterating over one of these would give its keys, its columns or its bytes.
    if (
        isinstance(content, Mapping | bytes)
        or hasattr(content, "columns")
        or not isinstance(content, Iterable)
    ):
        raise InvalidInputError(
            f"the input {topic} is a {type(content).__name__}: give a path, or a list of values or of "
            "(key, value) pairs, such as a dict's items() or a data frame's to_dict(\"records\")"
        )
    return InputFile(topic, Path(topic), False, key_field, {}, content)


def input_files(
    inputs: Sequence[str], keys: Sequence[str], types: Sequence[str], formats: Sequence[str]
) -> list[InputFile]:
    """Each of the other options is for one topic, as TOPIC=SETTING, or else for all."""
    paths = [given.partition("=")[::2] for given in inputs]
    for given, (_, name) in zip(inputs, paths, strict=True):
        if not name:
            raise InvalidInputError(f"--input takes TOPIC=FILE, not {given!r}")
    topics = [topic for topic, _ in paths]
    files = []
    for topic, name in paths:
        path = Path(name).expanduser()
        default = "csv" if path.suffix.lower() in _CSV_SUFFIXES else "lines"
        *_, form = default, *_settings("--input-format", formats, topic, topics)
        *_, key_field = None, *_settings("--key", keys, topic, topics)
        declared = dict(map(_column_type, _settings("--type", types, topic, topics)))
        if form not in ("csv", "lines"):
            raise InvalidInputError(f"--input-format is csv or lines, not {form!r}")
        if declared and form != "csv":
            raise InvalidInputError(
                f"--type is for CSV, and {path} is read as lines: write --type TOPIC=COLUMN:TYPE for another "
                "file, or give --input-format csv"
            )
        files.append(InputFile(topic, path, form == "csv", key_field, declared))
    return files


def _settings(option: str, given: Sequence[str], topic: str, topics: Collection[str]) -> Iterator[str]:
    for each in given:
        scope, scoped, setting = each.partition("=")
        if scoped and scope not in topics:
            raise InvalidInputError(f"{option}: no --input is for {scope!r}{suggestion(scope, topics)}")
        if not scoped or scope == topic:
            yield setting if scoped else each


def _column_type(setting: str) -> tuple[str, str]:
    column, _, kind = setting.rpartition(":")
    if not column or kind not in TYPES:
        raise InvalidInputError(
            f"--type takes COLUMN:TYPE, not {setting!r}; the types are {', '.join(TYPES)}"
        )
    return column, kind
