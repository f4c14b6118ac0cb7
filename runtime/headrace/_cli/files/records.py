"""Reads the file of --records, and writes records in the same form."""

import contextlib
import json
import math
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from headrace._cli.files.json_lines import ONE_A_LINE, read_json
from headrace._cli.files.lines import Lines
from headrace._embedded.topics import LogRecord
from headrace._embedded.user_records import UserRecords
from headrace._serdes.records import Outgoing, headers_as_text
from headrace._serdes.serdes import described
from headrace._serdes.values.digits import Digits, text_of
from headrace._serdes.values.event_time import to_timestamp
from headrace.model.spelling import suggestion

_RECORD_FIELDS = ("topic", "key", "value", "timestamp", "headers")
_EXACT = frozenset({str, int, bool, type(None)})
# JSON lets these through, but a terminal obeys the first, and some readers split lines at the others.
_CONTROLS = re.compile("[\x7f-\x9f\u2028\u2029]")


def read_records(lines: Lines, coder: UserRecords) -> Iterator[Outgoing]:
    ignored: set[str] = set()
    try:
        for line in filter(str.strip, lines):
            fields = read_json(line)
            record = coder.encode(**_record_fields(fields))
            if not ignored and (ignored := fields.keys() - _RECORD_FIELDS):
                lines.warn(
                    f"{min(ignored)!r:.60} is ignored, as is any field but {', '.join(_RECORD_FIELDS)}"
                )
            yield record
    except ValueError as error:
        raise lines.error(error) from None


def _record_fields(fields: Any) -> dict[str, Any]:
    if isinstance(fields, list):
        raise ValueError(f"this is an array; {ONE_A_LINE}")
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


def record_line(coder: UserRecords, record: LogRecord) -> bytes:
    key, value = coder.decode(record)
    line: dict[str, Any] = {
        "topic": record.topic(),
        "key": key,
        "value": value,
        "timestamp": record.timestamp()[1],
    }
    if record.headers():
        line["headers"] = headers_as_text(record.headers())
    text = _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", _json(line))
    # A byte that is not UTF-8 comes out as the JSON escape of its surrogate, which --records reads back.
    return text.encode(errors="backslashreplace") + b"\n"


def _json(data: Any) -> str:
    """As json.dumps, which would give a float its own digits."""
    if isinstance(data, float):
        return text_of(data) if type(data) is Digits or math.isfinite(data) else _dumps(data)
    if (
        type(data) is dict
        and {str}.issuperset(map(type, data))
        and not _EXACT.issuperset(map(type, data.values()))
    ):
        return f"{{{', '.join(map('{}: {}'.format, map(_dumps, data), map(_json, data.values())))}}}"
    if type(data) is list and not _EXACT.issuperset(map(type, data)):
        return f"[{', '.join(map(_json, data))}]"
    return str(data) if type(data) is int else _dumps(data)


def _printable(data: Any) -> Any:
    if isinstance(data, bytes):
        return data.decode(errors="surrogateescape")
    return msgspec.to_builtins(data, enc_hook=described)


_dumps = json.JSONEncoder(ensure_ascii=False, default=_printable).encode
