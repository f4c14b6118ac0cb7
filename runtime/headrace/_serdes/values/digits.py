"""Numbers that keep the digits they were read with."""

from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from typing import Any

import msgspec

_write = msgspec.json.Encoder().encode
_read_rounded = msgspec.json.Decoder().decode
_MANY_FLOATS = 3


class Digits(float):
    """A float that would not be written back as it was read, such as 14.7600 or 12345678901234567.89.

    To user code it is that float, in its text too. Arithmetic gives a plain float, so only a number that
    nothing has computed is written with these digits.
    """

    __slots__ = ("text",)
    text: bytes
    """A JSON number."""


_NOT_PLAIN = frozenset({Digits, dict, list, tuple})


def with_digits(text: bytes) -> Digits:
    number = Digits(text)
    number.text = text
    return number


def read_float(text: str) -> float:
    """Read a JSON number that has a fraction or an exponent."""
    number, spelling = float(text), text.encode()
    return number if _write(number) == spelling else with_digits(spelling)


read_json: Callable[[bytes], Any] = msgspec.json.Decoder(float_hook=read_float).decode


def json_reader_for(sample: bytes | None) -> Callable[[bytes], Any]:
    """`read_json`, or an equal that is faster for records like this one."""
    if sample is None or sample.count(b".") < _MANY_FLOATS or _read_if_unchanged(sample) is None:
        return read_json
    return lambda text: _read_if_unchanged(text) or read_json(text)


def _read_if_unchanged(text: bytes) -> Any:
    """Writing a whole record back costs less than a look at each of its floats. None if it differs."""
    try:
        data = _read_rounded(text)
        written = _write(data)
    except (ValueError, RecursionError):
        return None
    return data if written == text or written.translate(None, b" ") == text.translate(None, b" ") else None


def without_digits(data: Any) -> Any:
    """With plain floats, in its dicts, lists and tuples too."""
    kind = type(data)
    if kind is dict and not _NOT_PLAIN.isdisjoint(map(type, data.values())):
        return dict(zip(data, map(without_digits, data.values()), strict=True))
    if (kind is list or kind is tuple) and not _NOT_PLAIN.isdisjoint(map(type, data)):
        return kind(map(without_digits, data))
    return float(data) if kind is Digits else data


def text_of(number: float) -> str:
    """A finite number, or one that was read, as JSON."""
    return (number.text if type(number) is Digits else _write(number)).decode()


def decimal_of(number: float) -> Decimal:
    """The number that its digits say."""
    try:
        return Decimal(text_of(number))
    except InvalidOperation:
        # It is not finite, or has an exponent that not even a Decimal holds.
        return Decimal(number)
