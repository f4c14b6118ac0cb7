"""Gives a source's records their event time, or says what to change where there is none."""

import ast
import contextlib
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from headrace._api.user_code.expressions import Expression
from headrace._api.user_code.functions import reads_metadata
from headrace._api.windows import optional_duration
from headrace._compile.graph.nodes import Reader, Source
from headrace._engine.implausible_times import likely_unit
from headrace._serdes.values.event_time import (
    UNIT_NAMES,
    UNTIMED,
    YEAR_10000,
    TimeUnit,
    as_number,
    to_timestamp,
)
from headrace._serdes.values.plain import plain
from headrace._verbs.kit.codegen import FunctionWriter
from headrace._verbs.kit.context import Context
from headrace.model.durations import format_duration
from headrace.model.spelling import closest

_ANOTHER_UNIT = "If it counts another unit, set timestampUnit"
_DATES = (
    *("%d.%m.%Y", "%d.%m.%y", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y"),
    *("%b %d, %Y", "%B %d, %Y", "%a, %d %b %Y", "%d/%b/%Y"),
)
_CLOCKS = (
    "",
    " %H:%M",
    " %H:%M:%S",
    " %H:%M:%S.%f",
    " %I:%M %p",
    " %I:%M:%S %p",
    " %H:%M:%S %Z",
    ":%H:%M:%S %z",
)


class UnusableTime(Exception):
    """A source's `timestamp` gave something that is not a time."""

    def __init__(self, given: Any) -> None:
        self.given = plain(given)


def takes_time_as_it_is(node: Reader) -> bool:
    """Whether a record's own timestamp is its event time as it stands."""
    return node.timestamp is None and _max_ahead(node) is None and (node.timestamp_unit or "ms") == "ms"


def write_event_time(node: Reader, context: Context, writer: FunctionWriter) -> None:
    """Sets `timestamp` from `_hr_record`, whose key, value and headers are in their variables."""
    function, unit, max_ahead = node.timestamp, node.timestamp_unit or "ms", _max_ahead(node)
    task = writer.bind(context)
    if function is None or function.may_mutate or reads_metadata(function):
        writer.line("timestamp = _hr_record.timestamp()[1]")
        if takes_time_as_it_is(node):
            return
        writer.line(f"{task}.record = _hr_record")
    if function is not None and function.reads("processing_time"):
        writer.line(f"_hr_now = {task}.wall_clock")
    # A tombstone has no field to take a time from, and when it was written is another clock's time.
    has_none = function is not None and function.reads("value")
    if has_none:
        writer.line(f"if value is None: timestamp = {UNTIMED}")
    with writer.block("else:") if has_none else contextlib.nullcontext():
        if function is not None:
            writer.line(f"timestamp = {writer.call(function, names={'processing_time': '_hr_now'})}")
        convert = f"timestamp = {writer.bind(_usable)}(timestamp, {unit!r})"
        is_ready = f"{writer.bind(type)}(timestamp) is {writer.bind(int)} and 0 <= timestamp < {YEAR_10000}"
        writer.line(f"if not ({is_ready}): {convert}" if unit == "ms" else convert)
        if max_ahead is not None:
            refuse = f"{writer.bind(_too_far)}(timestamp, {max_ahead})"
            writer.line(f"if timestamp > {task}.wall_clock + {max_ahead}: {refuse}")


def _max_ahead(node: Reader) -> int | None:
    watermark = node.watermark if isinstance(node, Source) else None
    return optional_duration(watermark.max_ahead) if watermark else None


def _usable(time: Any, unit: TimeUnit) -> int:
    try:
        return to_timestamp(time, unit)
    except (ValueError, TypeError, OverflowError):
        raise UnusableTime(time) from None


def _too_far(timestamp: int, max_ahead: int) -> None:
    raise ValueError(f"{timestamp} is more than maxAhead, {format_duration(max_ahead)}, in the future")


class TimeFaults:
    """Explains why a record has no event time, in terms of its fields."""

    def __init__(self, node: Reader) -> None:
        function = node.timestamp
        self._unit = node.timestamp_unit or "ms"
        self._expression = function if isinstance(function, Expression) else None
        self._subject = "the record's timestamp" if function is None else "the result of `timestamp`"
        self._paths: list[list[str]] = []
        if self._expression is not None:
            self._subject = self._expression.source[:80]
            self._paths = _field_paths(self._expression.tree)

    def explain(self, error: Exception, value: Any) -> str | None:
        """None if the error's own text is all that is known."""
        if isinstance(error, UnusableTime) and error.given is not None:
            return self._not_a_time(error.given)
        paths = [[str(error.args[0])]] if isinstance(error, KeyError) and error.args else []
        if absent := next(filter(None, (_absence(value, path) for path in self._paths or paths)), None):
            return absent
        if isinstance(error, UnusableTime):
            return f"{self._subject} is null{_fields(value, '; the value has')}"
        return None

    def _not_a_time(self, given: Any) -> str:
        found = f"{self._subject} is {given!r:.60}"
        if (number := as_number(given)) is not None:
            unit = likely_unit(number)
            fix = f"It looks like {UNIT_NAMES[unit]}: set timestampUnit: {unit}" if unit else _ANOTHER_UNIT
            return f"{found}, which as epoch {UNIT_NAMES[self._unit]} is not from 1970 to 9999. {fix}"
        if not isinstance(given, str):
            return f"{found}, and must be a number, ISO 8601 text or a datetime, from 1970 on"
        try:
            datetime.fromisoformat(given.strip())
        except ValueError:
            return f"{found}, not ISO 8601 such as 2025-03-14 or 2025-03-14T10:30:00Z. {self._parsing(given)}"
        return f"{found}, which is before 1970"

    def _parsing(self, text: str) -> str:
        dates = [each for each in _DATES if _fits(each, text[:60], partly=True)]
        layouts = [day + clock for day in dates for clock in _CLOCKS if _fits(day + clock, text[:60])]
        if not layouts:
            return "Correct it, or have `timestamp` parse it with datetime.datetime.strptime"
        source = self._subject if self._expression else "..."
        fix = f'Parse it: `timestamp: datetime.datetime.strptime({source}, "{layouts[0]}")`'
        swapped = [each for each in layouts[1:] if each.startswith("%m")]
        return f'{fix}, or with "{swapped[0]}" if the month comes first' if swapped else fix


def _fits(layout: str, text: str, partly: bool = False) -> bool:
    try:
        datetime.strptime(text.strip(), layout)
    except ValueError as error:
        return partly and "unconverted" in str(error)
    return True


def _field_paths(node: ast.AST) -> list[list[str]]:
    """Such as [["order", "at"]], for `int(value.order.at)`."""
    if path := _path(node):
        return [path]
    parts = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        parts[0] = node.func.value
    return [path for part in parts for path in _field_paths(part)]


def _path(node: ast.AST) -> list[str] | None:
    match node:
        case ast.Name("value"):
            return []
        case ast.Attribute(data, name) | ast.Subscript(data, ast.Constant(str(name))):
            above = _path(data)
            return None if above is None else [*above, name]
    return None


def _absence(value: Any, path: list[str]) -> str | None:
    data, place = value, "value"
    for name in path:
        if isinstance(data, str | bytes | int | float | list):
            return f"{place} is {data!r:.60}, which has no field {name!r}"
        if not isinstance(data, Mapping):
            return None
        if name not in data:
            close = closest(name, map(str, data))
            fix = f"such as {_field_of(place, close)}" if close else "spelled as it is here"
            return (
                f"{place} has no field {name!r}{_fields(data, '; it has')}. Have `timestamp` read one, {fix}"
            )
        data, place = data[name], _field_of(place, name)
        if data is None:
            return f"{place} is null or empty. Fill it in, or pass over such records with onError"
    return None


def _field_of(place: str, name: str) -> str:
    return f"{place}.{name}" if name.isidentifier() else f"{place}[{name!r}]"


def _fields(data: Any, lead: str) -> str:
    return f"{lead} {', '.join(map(repr, data)):.500}" if isinstance(data, Mapping) and data else ""
