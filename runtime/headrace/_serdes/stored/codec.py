"""MessagePack that keeps Python's types, for stores and repartition topics.

A value must come back exactly as it went in, or results would depend on what the cache holds.
The extension codes are a stored format: see docs/formats.md.
"""

import contextlib
import datetime as dt
import gc
from collections import Counter, deque
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

from msgspec import msgpack
from msgspec.structs import astuple

from headrace._errors import StateUnreadableError
from headrace._serdes.stored.objects import put_together, put_together_if_unchanged, take_apart
from headrace._serdes.values.digits import Digits, with_digits
from headrace._serdes.values.numpy_values import is_numpy, numpy_from_parts, numpy_parts
from headrace._serdes.values.sums import FloatSum, WideSum
from headrace._serdes.values.windowed import Windowed

SCALARS = frozenset({type(None), bool, int, float, str, bytes})
"""What MessagePack writes as it is."""
_BIG_INT, _OBJECT, _NUMPY = 1, 15, 19
_EXTENSIONS: dict[type, tuple[int, Callable[[Any], Any], Callable[[Any], Any]]] = {
    int: (_BIG_INT, hex, lambda digits: int(digits, 16)),
    tuple: (2, list, tuple),
    set: (3, list, set),
    frozenset: (4, list, frozenset),
    dict: (5, lambda data: [list(item) for item in data.items()], dict),
    Counter: (6, dict, Counter),
    deque: (7, lambda data: [list(data), data.maxlen], lambda parts: deque(*parts)),
    dt.datetime: (8, dt.datetime.isoformat, dt.datetime.fromisoformat),
    dt.date: (9, dt.date.isoformat, dt.date.fromisoformat),
    dt.time: (10, dt.time.isoformat, dt.time.fromisoformat),
    dt.timedelta: (11, lambda d: [d.days, d.seconds, d.microseconds], lambda parts: dt.timedelta(*parts)),
    Decimal: (12, str, Decimal),
    UUID: (13, str, UUID),
    Windowed: (14, lambda key: [key.key, key.start, key.end], lambda parts: Windowed(*parts)),
    Digits: (16, lambda number: number.text, with_digits),
    FloatSum: (17, lambda total: [*astuple(total)], lambda parts: FloatSum(*parts)),
    WideSum: (18, lambda total: [*astuple(total)], lambda parts: WideSum(*parts)),
}
_RESTORERS = {code: restore for code, _, restore in _EXTENSIONS.values()}
_RESTORERS |= {_OBJECT: put_together, _NUMPY: numpy_from_parts}
_SCALARS_BUT_INT = SCALARS - {int}
# That is as deep as the fields of a value in a stored ranking.
_UNTAGGED, _LEVELS_CHECKED = SCALARS | {list, dict}, 7
_encode = msgpack.Encoder().encode


def _tag(data: Any, native: frozenset[type]) -> Any:
    kind = type(data)
    if kind in native or (kind is int and -(2**63) <= data < 2**64):
        return data
    if kind is list:
        if native.issuperset(map(type, data)):
            return data
        return [item if type(item) in native else _tag(item, native) for item in data]
    if kind is dict and native.issuperset(map(type, data)):
        if native.issuperset(map(type, data.values())):
            return data
        return {name: item if type(item) in native else _tag(item, native) for name, item in data.items()}
    if kind not in _EXTENSIONS:
        if is_numpy(data):
            return msgpack.Ext(_NUMPY, pack(numpy_parts(data)))
        return msgpack.Ext(_OBJECT, pack(take_apart(data)))
    code, simplify, _ = _EXTENSIONS[kind]
    return msgpack.Ext(code, pack(simplify(data)))


UNSTORABLE = (TypeError, ValueError, RecursionError)
"""What packing raises for a value that has no stored form."""


def pack(data: Any) -> bytes:
    try:
        return _encode(_tag(data, SCALARS))
    except OverflowError:
        # Integers past 64 bits are rare, so only a failure makes us look at each one.
        return _encode(_tag(data, _SCALARS_BUT_INT))


def pack_record(parts: list[Any]) -> bytes:
    """The same as `pack`, for a list whose only parts that may be other than scalars are a key and a value.

    Those come just before its last.
    """
    key, value = parts[-3], parts[-2]
    if type(value) in SCALARS or (
        type(value) in _UNTAGGED
        and (SCALARS.issuperset(map(type, inner := gc.get_referents(value))) or _need_no_tags(inner))
    ):
        try:
            return _encode(parts if type(key) in SCALARS else [*parts[:-3], _tag(key, SCALARS), *parts[-2:]])
        except OverflowError:
            pass
    elif _need_no_tags([value]):
        try:
            return _encode([*parts[:-3], _tag(key, SCALARS), value, parts[-1]])
        except OverflowError:
            pass
    return pack(parts)


def pack_all(items: list[Any]) -> list[bytes]:
    """The same as `pack` for each. Most rows have nothing to tag, which can be checked for all at once."""
    if _need_no_tags(items):
        with contextlib.suppress(OverflowError):
            return [*map(_encode, items)]
    return [*map(pack, items)]


def _need_no_tags(items: list[Any]) -> bool:
    for _ in range(_LEVELS_CHECKED):
        if (kinds := {*map(type, items)}) <= SCALARS:
            return True
        if not kinds <= _UNTAGGED:
            break
        # The items of lists, and the values of dicts, with their keys unless those are all text.
        items = gc.get_referents(*items)
    return False


def _untag(code: int, payload: memoryview) -> Any:
    if code not in _RESTORERS:
        raise StateUnreadableError(f"a stored value has the type {code}, which needs a newer Headrace")
    return _RESTORERS[code](unpack(payload))


unpack: Callable[[bytes | memoryview], Any] = msgpack.Decoder(ext_hook=_untag).decode


def _untag_outdated(code: int, payload: memoryview) -> Any:
    if code not in _RESTORERS:
        return _untag(code, payload)
    return (put_together_if_unchanged if code == _OBJECT else _RESTORERS[code])(unpack_outdated(payload))


unpack_outdated: Callable[[bytes | memoryview], Any] = msgpack.Decoder(ext_hook=_untag_outdated).decode
"""For a value that is about to be upgraded, and whose classes may have changed."""
