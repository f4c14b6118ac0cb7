"""Turns a file of --input, or a list that stands for one, into records."""

import re
from collections.abc import Callable, Iterator
from typing import Any
from unicodedata import normalize

from headrace._api.user_code.expressions import Expression
from headrace._cli.files.columns import read_rows
from headrace._cli.files.json_lines import ONE_A_LINE, read_json
from headrace._cli.files.lines import Lines
from headrace._cli.files.options import InputFile
from headrace._compile.plan.plan import Plan
from headrace._embedded.user_records import UserRecords
from headrace._serdes.cdc import connect
from headrace._serdes.cdc.connect import Envelope
from headrace._serdes.records import Outgoing
from headrace._serdes.values.event_time import to_timestamp
from headrace.model.spelling import suggestion

_NUMBERS: dict[object, Callable[[str], Any]] = {"int": int, "long": int, "double": float}


def read_values(
    file: InputFile, lines: Lines, plan: Plan, coder: UserRecords, decimal_mark: str | None
) -> Iterator[Outgoing]:
    """Each row of a CSV file, or each line of any other, is a value."""
    values: Iterator[Any]
    envelope = coder.source(file.topic).envelope
    if file.is_csv:
        values = read_rows(lines, file.types, decimal_mark, keeps_misfits=plan.settings.on_error == "skip")
    else:
        values = _line_values(lines, coder.source(file.topic).value_serde)
    try:
        for count, value in enumerate(values):
            if file.is_csv and not count:
                _warn_of_other_spellings(list(value), plan, lines)
            key = (
                None
                if file.key_field is None
                else _key_of(value, file.key_field, envelope, required=not count)
            )
            yield coder.encode(file.topic, key, value)
    except (ValueError, RecursionError) as error:
        raise lines.error(error) from None


def read_items(file: InputFile, place: Lines, coder: UserRecords) -> Iterator[Outgoing]:
    """Each is a value, a (key, value) or a (key, value, timestamp). A named tuple is a value."""
    envelope = coder.source(file.topic).envelope
    for place.number, item in enumerate(() if file.items is None else file.items, 1):
        try:
            if type(item) is tuple and len(item) not in (2, 3):
                raise ValueError("a tuple is a (key, value) or a (key, value, timestamp)")
            key, value, *time = item if type(item) is tuple else (None, item)
            if file.key_field is not None:
                key = _key_of(value, file.key_field, envelope, required=place.number == 1)
            record = coder.encode(file.topic, key, value, to_timestamp(time[0]) if time else None)
        except (ValueError, TypeError, OverflowError) as error:
            raise place.error(error) from None
        yield record


def _line_values(lines: Lines, serde: object) -> Iterator[Any]:
    for line in lines:
        text = line.rstrip("\r\n")
        if serde in ("string", "bytes"):
            yield (normalize("NFC", text) if serde == "string" else text).encode()
        elif lines.number == 1 and text.strip() in ("[", "{", "[{"):
            raise ValueError(f"this JSON spans several lines; {ONE_A_LINE}")
        elif text.strip():
            # JSON goes in as it is, so that a corrupt line follows onError as a corrupt record would.
            yield text.encode() if serde == "json" else _NUMBERS.get(serde, read_json)(text)


def _key_of(value: Any, field: str, envelope: Envelope | None, required: bool) -> Any:
    """A later line that is corrupt, or lacks the field, has no key."""
    try:
        found = read_json(value.decode()) if isinstance(value, bytes) else value
        if envelope is not None:
            found = connect.read_decoded(found)[0]
    except ValueError:
        if required:
            raise
        found = None
    if envelope == "debezium" and isinstance(found, dict):
        # A delete has its key only in the row as it was.
        found = next((row for row in map(found.get, ("after", "before")) if row), None)
    if "," in field and not (isinstance(found, dict) and field in found):
        key = {name: _field_of(found, name, required) for name in field.split(",")}
        return key if any(part is not None for part in key.values()) else None
    return _field_of(found, field, required)


def _field_of(found: Any, field: str, required: bool) -> Any:
    for name in [field] if isinstance(found, dict) and field in found else field.split("."):
        fields = found if isinstance(found, dict) else {}
        if required and name not in fields:
            known = f"; it has {', '.join(map(repr, fields)):.500}" if fields else ""
            raise ValueError(f"--key: this has no field {name!r}{suggestion(name, fields)}{known}")
        found = fields.get(name)
    return found


def _warn_of_other_spellings(columns: list[str], plan: Plan, lines: Lines) -> None:
    """A field that is absent is None, so a header in capitals would otherwise go unnoticed."""
    functions = (function for node in plan.graph for function in node.functions())
    sources = " ".join(each.source for each in functions if isinstance(each, Expression))
    spellings = {column.casefold().replace(" ", "_"): column for column in columns}
    for field in sorted(set(re.findall(r"\b(?:value|left|right)\.(\w+)", sources)) - set(columns)):
        if column := spellings.get(field.casefold()):
            lines.warn(f"the topology reads the field {field!r}, and the header spells it {column!r}")
