"""Values as bytes that sort as the values do, with numbers of all types in one order.

None is a prefix of another. This is a stored format: see docs/formats.md.
"""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from hashlib import blake2b
from operator import itemgetter
from typing import Any
from uuid import UUID

from headrace._serdes.identity.equality import parts_of
from headrace._serdes.stored.codec import pack
from headrace._serdes.stored.keys import encode_key, encode_number
from headrace._serdes.values.digits import Digits, decimal_of
from headrace._serdes.values.event_time import EPOCH
from headrace._serdes.values.plain import plain

_END, _MISSING, _NUMBER, _BYTES, _TEXT, _LIST, _DATETIME, _DATE, _TIME, _DURATION, _UUID, _OBJECT, _OTHER = (
    bytes([tag]) for tag in range(13)
)
_KINDS = {
    _NUMBER: "a number",
    _BYTES: "bytes",
    _TEXT: "text",
    _LIST: "a list",
    _DATETIME: "a datetime",
    _DATE: "a date",
    _TIME: "a time",
    _DURATION: "a timedelta",
    _UUID: "a UUID",
}
_LEAST, _NEGATIVE, _ZERO, _POSITIVE, _MOST = (_NUMBER + bytes([sign]) for sign in range(5))
_INVERTED = bytes(range(255, -1, -1))
_MICROSECOND = timedelta(microseconds=1)
_LONGEST_TIE_BREAK = 256
_MOST_DIGITS = 40
_SHORT = 10**_MOST_DIGITS
_EXPONENTS = [encode_number(digits - 1) for digits in range(_MOST_DIGITS + 1)]
_POSITIVE_HEADS = [_POSITIVE + exponent for exponent in _EXPONENTS]
_NEGATIVE_HEADS = [_NEGATIVE + exponent.translate(_INVERTED) for exponent in _EXPONENTS]
_MOST_SHAPES, _LARGEST_SHAPE = 256, 2000
_shapes: dict[tuple[Any, ...], list[tuple[bytes, Any]]] = {}


def rank_key(by: Any, descending: bool) -> bytes | None:
    """The best sorts first. None for what has no rank: None and NaN."""
    key = _sort_key(by, [])
    if key == _MISSING:
        return None
    if key[:1] not in _KINDS:
        raise TypeError(f"cannot rank by {by!r:.60}: use a number, text, a time, or a list of those")
    return key.translate(_INVERTED) if descending else key


def check_comparable(one: bytes, other: bytes) -> None:
    """Any order of 9 and "10" would be a guess."""
    if one[0] != other[0]:
        kinds = (_KINDS.get(key[:1]) or _KINDS[key[:1].translate(_INVERTED)] for key in (one, other))
        raise TypeError(f"cannot compare {' with '.join(kinds)}: convert them to one type")


def tie_break(value: Any) -> bytes:
    """Orders values of one rank by how they begin. It is equal only for values that are written alike."""
    spellings: list[str] = []
    key = _sort_key(value, spellings)
    return key[:_LONGEST_TIE_BREAK] + blake2b(key + " ".join(spellings).encode(), digest_size=16).digest()


def _sort_key(value: Any, spellings: list[str]) -> bytes:
    """Adds to `spellings` what tells equal values apart, such as 1 and 1.0."""
    kind = type(value)
    if kind is str:
        return b"\x04%b\x00\x00" % value.encode().replace(b"\x00", b"\x00\x01")
    if kind is int:
        spellings.append("")
        # What `_finite` gives, in a third of the time.
        if 0 < value < _SHORT:
            short = b"%d" % value
            return _POSITIVE_HEADS[len(short)] + short.rstrip(b"0") + _END
        if -_SHORT < value < 0:
            short = b"%d" % -value
            return _NEGATIVE_HEADS[len(short)] + (short.rstrip(b"0") + _END).translate(_INVERTED)
        digits = str(abs(value))
        return _finite(value < 0, len(digits) - 1, digits)
    if value is None:
        spellings.append("")
        return _MISSING
    if kind is list or kind is tuple:
        parts = [_LIST]
        for item in value:
            parts.append(_sort_key(item, spellings))
        parts.append(_END)
        return b"".join(parts)
    if kind is dict:
        parts, names = [_OBJECT], tuple(value)
        for key, name in _shapes.get(names) or _in_order(names):
            parts += key, _sort_key(value[name], spellings)
        parts.append(_END)
        return b"".join(parts)
    return _other_sort_key(value, spellings)


def _in_order(names: tuple[Any, ...]) -> list[tuple[bytes, Any]]:
    """An object's field names after their sort keys. Most objects have the names of an earlier one."""
    fields = sorted([(_sort_key(name, []), name) for name in names], key=itemgetter(0))
    # Only text, since 1 and True would be one name here.
    if {str}.issuperset(map(type, names)) and sum(map(len, names)) <= _LARGEST_SHAPE:
        if len(_shapes) >= _MOST_SHAPES:
            _shapes.clear()
        _shapes[names] = fields
    return fields


def _other_sort_key(value: Any, spellings: list[str]) -> bytes:
    kind = type(value)
    if isinstance(value, bool | float | Decimal):
        number = (
            decimal_of(value if kind is Digits else float(value))
            if isinstance(value, float)
            else Decimal(value)
        )
        spellings.append(f"{kind.__name__}:{number}")
        return _number(number)
    if (simple := value.value if isinstance(value, Enum) else plain(value)) is not value:
        return _sort_key(simple, spellings)
    if (parts := parts_of(value)) is not None:
        return _sort_key(dict(parts) if isinstance(parts, dict) else list(parts), spellings)
    if isinstance(value, datetime | time):
        spellings.append(str(value.utcoffset()))
    return _rare_scalar(value)


def _number(number: Decimal) -> bytes:
    if not number.is_finite():
        return _MISSING if number.is_nan() else _LEAST if number < 0 else _MOST
    digits = f"{number.copy_abs():e}".partition("e")[0].replace(".", "")
    return _finite(number < 0, number.adjusted(), digits)


def _finite(is_negative: bool, exponent: int, digits: str) -> bytes:
    if not (digits := digits.rstrip("0")):
        return _ZERO
    size = encode_number(exponent) + digits.encode() + _END
    return _NEGATIVE + size.translate(_INVERTED) if is_negative else _POSITIVE + size


def _rare_scalar(value: Any) -> bytes:
    match value:
        case bytes():
            return _BYTES + encode_key(bytes(value))[1:]
        case datetime():
            return _DATETIME + _microseconds(value.replace(tzinfo=value.tzinfo or UTC) - EPOCH)
        case date():
            return _DATE + encode_number(value.toordinal())
        case time():
            return _TIME + _microseconds(datetime.combine(EPOCH, value, value.tzinfo or UTC) - EPOCH)
        case timedelta():
            return _DURATION + _microseconds(value)
        case UUID():
            return _UUID + value.bytes
    return _OTHER + encode_key(pack(value))[1:]


def _microseconds(duration: timedelta) -> bytes:
    return encode_number(duration // _MICROSECOND)
