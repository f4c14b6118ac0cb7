"""When two keys are one: when they are the same written as text. See docs/keys.md.

Stores, routing, joins and output all ask here. What is routed by it is stored by it, so it must not change.
"""

import dataclasses
import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import msgspec
from pydantic import BaseModel

from headrace._serdes.serdes import KEY_SERDES
from headrace._serdes.stored.keys import encode_key
from headrace._serdes.values.digits import Digits, decimal_of
from headrace._serdes.values.plain import plain
from headrace._serdes.values.windowed import Windowed

Identity = str | None | list["Identity"] | dict[str, "Identity"]
"""A key with each scalar as its text. Two keys are one if their identities are equal."""

OPENERS = ("{", "[")
MARKS = frozenset("-0123456789{[")
"""A text that starts otherwise is neither a number nor a composite."""
WHOLE = re.compile(r"0|-?[1-9][0-9]{0,399}")
FRACTION = re.compile(r"-?(?:0|[1-9][0-9]*)\.[0-9]*[1-9]|-?[1-9](?:\.[0-9]*[1-9])?e-[1-9][0-9]{0,2}")
BOOLEANS = {"true": True, "false": False}
_LONGEST_NUMBER = 400
_ONLY_TEXT, _ONLY_WHOLE = frozenset({str}), frozenset({int})
_read_json = msgspec.json.Decoder(float_hook=Decimal).decode
_write_json = msgspec.json.Encoder().encode


def identity(key: Any) -> Identity:
    """Raises TypeError for an object that cannot be written as text."""
    kind = type(key)
    if kind is str:
        parsed = parse_composite(key) if key.startswith(OPENERS) else None
        return key if parsed is None else identity(parsed)
    if kind is int:
        return str(key)
    if key is None:
        return None
    if kind is bool:
        return "true" if key else "false"
    if kind is float:
        return _float_text(key)
    if kind is Decimal or kind is Digits:
        return _decimal_text(key if kind is Decimal else decimal_of(key))
    if kind is bytes:
        return identity(key.decode(errors="surrogateescape"))
    if (parts := parts_of(key)) is None:
        simple = plain(key)
        return identity(_read_json(KEY_SERDES["json"].encode(key)) if simple is key else simple)
    if isinstance(parts, dict):
        return {name if type(name) is str else key_text(name): identity(part) for name, part in parts.items()}
    return [*map(identity, parts)]


def same_key(one: Any, other: Any) -> bool:
    try:
        return identity(one) == identity(other)
    except TypeError:
        return encode_key(one) == encode_key(other)


def key_text(key: Any) -> str:
    """One text for all the spellings of a key. That of a composite is compact JSON with sorted fields."""
    return key_bytes(key).decode(errors="surrogateescape")


def key_bytes(key: Any) -> bytes:
    """Its text as UTF-8."""
    kind = type(key)
    if kind is str:
        if key[:1] not in OPENERS or (parsed := parse_composite(key)) is None:
            return str.encode(key)
        return _write_json(_natural_spelling(parsed))
    if kind is int:
        return b"%d" % key
    if kind is tuple or kind is dict or kind is list:
        is_natural = kind is not dict and _ONLY_WHOLE.issuperset(map(type, key))
        return _write_json(key if is_natural else _natural_spelling(key))
    found = identity(key)
    return found.encode(errors="surrogateescape") if isinstance(found, str) else _write_json(natural(found))


def natural(key: Identity) -> Any:
    """With numbers and booleans as such, and fields sorted."""
    if isinstance(key, str):
        if WHOLE.fullmatch(key):
            return int(key)
        if FRACTION.fullmatch(key) and _float_text(float(key)) == key:
            return float(key)
        return BOOLEANS.get(key, key) if key.isascii() else _without_surrogates(key)
    if isinstance(key, dict):
        return {name: natural(key[name]) for name in sorted(key)}
    return key and [*map(natural, key)]


def parse_composite(text: str) -> Any:
    """The object or array that a text is, or None."""
    try:
        return _read_json(text)
    except (ValueError, ArithmeticError, RecursionError):
        return None


def parts_of(key: Any) -> dict[Any, Any] | list[Any] | tuple[Any, ...] | None:
    """The fields or the items of a composite key, as JSON would have them. None for a scalar."""
    if isinstance(key, dict | list | tuple):
        return key
    if isinstance(key, set | frozenset):
        return sorted(key, key=lambda item: encode_key(natural(identity(item))))
    if isinstance(key, Windowed):
        return {"key": key.key, "start": key.start, "end": key.end}
    if (names := attribute_names(key)) is not None:
        return {name: getattr(key, attribute) for name, attribute in names.items()}
    return None


def attribute_names(key: Any) -> Mapping[str, str] | None:
    """Of a dataclass or a model, by the names that they are written under."""
    if isinstance(key, BaseModel):
        return {field.serialization_alias or name: name for name, field in type(key).model_fields.items()}
    if dataclasses.is_dataclass(key):
        return {field.name: field.name for field in dataclasses.fields(key)}
    return None


def _natural_spelling(key: Any) -> Any:
    """`natural(identity(key))`, in one pass for the commonest keys."""
    kind = type(key)
    if kind is int or (kind is str and key[:1] not in MARKS and key.isascii() and key not in BOOLEANS):
        return key
    if kind is tuple or kind is list:
        return [*map(_natural_spelling, key)]
    if kind is dict and _ONLY_TEXT.issuperset(map(type, key)):
        return {name: _natural_spelling(key[name]) for name in sorted(key)}
    return natural(identity(key))


def _float_text(number: float) -> str:
    if number.is_integer():
        # A large one stands for the digits that it is written with: 1e23 is not 99999999999999991611392.
        return str(int(number if abs(number) < 2**53 else Decimal(repr(number))))
    if math.isfinite(number):
        return _write_json(number).decode()
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def _decimal_text(number: Decimal) -> str:
    if not number.is_finite():
        return _float_text(math.nan if number.is_nan() else float(number))
    if abs(number.adjusted()) >= _LONGEST_NUMBER:
        return str(number) if number else "0"
    if number == int(number):
        return str(int(number))
    nearest = float(number)
    return _float_text(nearest) if Decimal(repr(nearest)) == number else f"{number:f}".rstrip("0")


def _without_surrogates(text: str) -> str | bytes:
    """Bytes that are not UTF-8 stay bytes."""
    data = text.encode(errors="surrogateescape")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data
