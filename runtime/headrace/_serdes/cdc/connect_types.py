"""The logical types of Kafka Connect and Debezium, such as a decimal in bytes or a date in days."""

import base64
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from headrace._serdes.values.digits import decimal_of
from headrace._serdes.values.event_time import EPOCH

Convert = Callable[[Any], Any]
"""Gives data that is not null its meaning. It may change the data in place."""

_CONNECT, _DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium."
_DAY = timedelta(days=1)
# Debezium writes PostgreSQL's infinity as a time that is millions of years away.
_ENDLESS_DAYS = 100_000_000
_FIRST, _LAST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


def converter(schema: Mapping[str, Any]) -> Convert | None:
    """For a schema in the form that JsonConverter writes. None if its data means what it shows."""
    name = schema.get("name")
    if name == f"{_CONNECT}Decimal":
        scale = int(schema["parameters"]["scale"])
        return lambda data: _decimal(data, scale)
    if name in _LOGICAL:
        return _LOGICAL[name]
    match schema.get("type"):
        case "bytes":
            return _bytes
        case "struct":
            return _struct({field["field"]: each for field in schema["fields"] if (each := converter(field))})
        case "array" if of_item := converter(schema["items"]):
            return lambda items: [_unless_null(of_item, item) for item in items]
        case "map":
            return _map(converter(schema["keys"]), converter(schema["values"]))
    return None


def _unless_null(convert: Convert | None, data: Any) -> Any:
    return data if data is None or convert is None else convert(data)


def _struct(fields: dict[str, Convert]) -> Convert | None:
    def convert(row: dict[str, Any]) -> dict[str, Any]:
        for name, of_field in fields.items():
            if (data := row.get(name)) is not None:
                try:
                    row[name] = of_field(data)
                except (ValueError, TypeError, ArithmeticError) as error:
                    raise ValueError(f"the field {name!r} does not fit its schema: {error}") from None
        return row

    return convert if fields else None


def _map(of_key: Convert | None, of_value: Convert | None) -> Convert:
    def convert(entries: Any) -> Any:
        # Only text can be the key of a JSON object, so any other map is a list of pairs.
        if isinstance(entries, dict):
            return {key: _unless_null(of_value, value) for key, value in entries.items()}
        return [[_unless_null(of_key, key), _unless_null(of_value, value)] for key, value in entries]

    return convert


def _bytes(data: str | bytes) -> bytes:
    return data if isinstance(data, bytes) else base64.b64decode(data, validate=True)


def _decimal(data: Any, scale: int) -> Decimal:
    if isinstance(data, str | bytes):
        # From text, since arithmetic would round to 28 digits.
        return Decimal(f"{int.from_bytes(_bytes(data), signed=True)}E{-scale}")
    return decimal_of(data) if isinstance(data, float) else Decimal(data)


def _date(days: int) -> date:
    return _midnight(days).date()


def _instant(unit: timedelta) -> Callable[[int], datetime]:
    endless = _ENDLESS_DAYS * (_DAY // unit)
    return lambda count: EPOCH + count * unit if abs(count) < endless else _LAST if count > 0 else _FIRST


def _zoned(text: str) -> datetime:
    return {"infinity": _LAST, "-infinity": _FIRST}.get(text) or datetime.fromisoformat(text)


def _time_of_day(unit: timedelta) -> Convert:
    def convert(count: int) -> time | timedelta:
        # A database's time can be 24:00, or in MySQL any length.
        passed = count * unit
        return (EPOCH + passed).time() if passed.days == 0 else passed

    return convert


def _in_nanoseconds(layout: str) -> Convert:
    """As ISO 8601 text, since a datetime would lose three digits."""
    return lambda count: layout.format(EPOCH + timedelta(seconds=count // 10**9), count % 10**9)


_MILLISECOND, _MICROSECOND = timedelta(milliseconds=1), timedelta(microseconds=1)
_midnight = _instant(_DAY)
_LOGICAL: dict[object, Convert] = {
    f"{_CONNECT}Date": _date,
    f"{_CONNECT}Time": _time_of_day(_MILLISECOND),
    f"{_CONNECT}Timestamp": _instant(_MILLISECOND),
    f"{_DEBEZIUM}data.VariableScaleDecimal": lambda parts: _decimal(parts["value"], parts["scale"]),
    f"{_DEBEZIUM}time.Date": _date,
    f"{_DEBEZIUM}time.Time": _time_of_day(_MILLISECOND),
    f"{_DEBEZIUM}time.MicroTime": _time_of_day(_MICROSECOND),
    f"{_DEBEZIUM}time.NanoTime": _in_nanoseconds("{:%H:%M:%S}.{:09}"),
    f"{_DEBEZIUM}time.Timestamp": _instant(_MILLISECOND),
    f"{_DEBEZIUM}time.MicroTimestamp": _instant(_MICROSECOND),
    f"{_DEBEZIUM}time.NanoTimestamp": _in_nanoseconds("{:%Y-%m-%dT%H:%M:%S}.{:09}Z"),
    f"{_DEBEZIUM}time.ZonedTimestamp": _zoned,
    f"{_DEBEZIUM}time.MicroDuration": lambda count: count * _MICROSECOND,
}
