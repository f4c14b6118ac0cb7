"""Turns the files of --input and --records into records."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator
from typing import Any
from unicodedata import normalize

from headrace._cli.files.columns import read_rows
from headrace._cli.files.lines import Lines
from headrace._cli.files.options import InputFile
from headrace._data.event_time import to_timestamp
from headrace._data.records import Outgoing
from headrace._log.embedded.user_records import UserRecords
from headrace._spec.spelling import suggestion
from headrace._topology.expressions import Expression
from headrace._topology.plan import Plan

_NUMBERS: dict[object, Callable[[str], Any]] = {"int": int, "long": int, "double": float}
_RECORD_FIELDS = ("topic", "key", "value", "timestamp", "headers")
_ONE_A_LINE = "write one value a line, as `jq -c '.[]'` does from an array"


def read_values(
    file: InputFile, lines: Lines, plan: Plan, coder: UserRecords, decimal_mark: str | None
) -> Iterator[Outgoing]:
    """Each row of a CSV file, or each line of any other, is a value."""
    values: Iterator[Any]
    if file.is_csv:
        values = read_rows(lines, file.types, decimal_mark, keeps_misfits=plan.settings.on_error == "skip")
    else:
        values = _line_values(lines, coder.source(file.topic).value_serde)
    try:
        for count, value in enumerate(values):
            if file.is_csv and not count:
                _warn_of_other_spellings(list(value), plan, lines)
            key = None if file.key_field is None else _key_of(value, file.key_field, required=not count)
            yield coder.encode(file.topic, key, value)
    except (ValueError, RecursionError) as error:
        raise lines.error(error) from None


def read_records(lines: Lines, coder: UserRecords) -> Iterator[Outgoing]:
    ignored: set[str] = set()
    try:
        for line in filter(str.strip, lines):
            fields = _json(line)
            record = coder.encode(**_record_fields(fields))
            if not ignored and (ignored := fields.keys() - _RECORD_FIELDS):
                lines.warn(
                    f"{min(ignored)!r:.60} is ignored, as is any field but {', '.join(_RECORD_FIELDS)}"
                )
            yield record
    except ValueError as error:
        raise lines.error(error) from None


def _line_values(lines: Lines, serde: object) -> Iterator[Any]:
    for line in lines:
        text = line.rstrip("\r\n")
        if serde in ("string", "bytes"):
            yield (normalize("NFC", text) if serde == "string" else text).encode()
        elif lines.number == 1 and text.strip() in ("[", "{", "[{"):
            raise ValueError(f"this JSON spans several lines; {_ONE_A_LINE}")
        elif text.strip():
            # JSON goes in as it is, so that a corrupt line follows onError as a corrupt record would.
            yield text.encode() if serde == "json" else _NUMBERS.get(serde, _json)(text)


def _key_of(value: Any, field: str, required: bool) -> Any:
    """A later line that is corrupt, or lacks the field, has no key."""
    try:
        found = _json(value.decode()) if isinstance(value, bytes) else value
    except ValueError:
        found = None
    for name in [field] if isinstance(found, dict) and field in found else field.split("."):
        fields = found if isinstance(found, dict) else {}
        if required and name not in fields:
            raise ValueError(f"--key: this has no field {name!r}{suggestion(name, fields)}")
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


def _json(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=_refuse_constant)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    except json.JSONDecodeError as error:
        if text.lstrip().startswith(("```", "//", "#")):
            raise ValueError("JSON lines can have no comment or code fence: remove this line") from None
        raise ValueError(f"not JSON ({error.msg} at column {error.colno}); {_ONE_A_LINE}") from None


def _refuse_constant(name: str) -> None:
    raise ValueError(f"JSON has no {name}: write null")


def _record_fields(fields: Any) -> dict[str, Any]:
    if isinstance(fields, list):
        raise ValueError(f"this is an array; {_ONE_A_LINE}")
    if not isinstance(fields, dict) or not isinstance(fields.get("topic"), str):
        raise ValueError(
            'expected an object with a "topic", and a "key", "value" and "timestamp" if it has them; '
            "for a file of values alone, use --input"
        )
    for name in fields.keys() - _RECORD_FIELDS:
        if hint := suggestion(name, (known for known in _RECORD_FIELDS if known not in fields)):
            raise ValueError(f"unknown field {name!r:.60}{hint}")
    headers = fields.get("headers") or {}
    if not isinstance(headers, dict) or not all(isinstance(text, str | None) for text in headers.values()):
        raise ValueError("headers must be an object of strings")
    return {name: fields.get(name) for name in _RECORD_FIELDS} | {
        "timestamp": _timestamp(fields.get("timestamp"))
    }


def _timestamp(given: Any) -> int | None:
    match given:
        case None:
            return None
        case int() | float() if type(given) is not bool and abs(given) < 2**62 and given == int(given):
            return int(given)
        case str():
            with contextlib.suppress(ValueError, OverflowError):
                return to_timestamp(given)
    raise ValueError(f"the timestamp must be whole epoch milliseconds or ISO 8601 text, not {given!r:.60}")
