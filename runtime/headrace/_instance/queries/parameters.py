"""A URL's parameters as a query, and a position as the cursor that continues it."""

import base64
import re
from collections import Counter
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from headrace._instance.queries.messages import Position, Query, bad_query
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, encode_key
from headrace._serdes.values.event_time import to_timestamp

DEFAULT_LIMIT, MAX_LIMIT = 100, 1000
_NAMES = ("key", "prefix", "from", "to", "keyType", "since", "until", "limit", "after")
_KEY_TYPES: dict[str, Any] = {
    "string": str,
    "json": msgspec.json.decode,
    "base64": lambda text: base64.b64decode(text, validate=True),
}


def parse_query(store: str, text: str) -> Query:
    given = parameters_in(text, _NAMES)
    limit = given.get("limit", str(DEFAULT_LIMIT))
    if not (re.fullmatch("[0-9]{1,4}", limit) and 1 <= int(limit) <= MAX_LIMIT):
        raise bad_query(f"limit must be from 1 to {MAX_LIMIT}; follow `next` for more rows")
    since, until = (_time(name, given[name]) if name in given else None for name in ("since", "until"))
    after = _position(given["after"]) if "after" in given else None
    return Query(store, int(limit), *_key_bounds(given), "key" in given, since, until, after)


def cursor(position: Position) -> str:
    return base64.urlsafe_b64encode(msgspec.msgpack.encode(position)).decode().rstrip("=")


def parameters_in(text: str, names: tuple[str, ...]) -> dict[str, str]:
    try:
        # http.server reads the request line as Latin-1, and curl sends letters unescaped.
        text = text.encode("latin-1").decode()
        pairs = parse_qsl(text, keep_blank_values=True, errors="strict")
    except UnicodeError:
        raise bad_query("parameters must be UTF-8; for a key of bytes use keyType=base64") from None
    for name, count in Counter(name for name, _ in pairs).items():
        if name not in names:
            raise bad_query(f"there is no parameter {name!r:.60}: use {', '.join(names)}")
        if count > 1:
            raise bad_query(f"{name} is given {count} times")
    return dict(pairs)


def encoded_key(given: dict[str, str]) -> bytes | None:
    key_type = _key_type(given)
    return _key("key", given["key"], key_type)[1] if "key" in given else None


def _key_type(given: dict[str, str]) -> str:
    if (key_type := given.get("keyType", "string")) not in _KEY_TYPES:
        raise bad_query(f"keyType must be one of {', '.join(_KEY_TYPES)}")
    return key_type


def _key_bounds(given: dict[str, str]) -> tuple[bytes, bytes]:
    key_type = _key_type(given)
    keys = {name: _key(name, given[name], key_type) for name in _NAMES[:4] if name in given}
    if len(keys) > 1 and keys.keys() != {"from", "to"}:
        raise bad_query("give key, or prefix, or from and to")
    if "prefix" in keys and not isinstance(keys["prefix"][0], str | bytes):
        raise bad_query("a prefix must be text or bytes")
    match {name: encoded for name, (_, encoded) in keys.items()}:
        case {"key": key}:
            return key, key + AFTER_ALL_KEYS
        case {"prefix": key}:
            # Without its terminator. Keys of bytes may go on with 0xff, so the end is the next prefix.
            start = key[:-2]
            stem = start.rstrip(b"\xff")
            return start, stem[:-1] + bytes([stem[-1] + 1])
        case {"from": low, "to": high}:
            if low[0] != high[0]:
                raise bad_query("from and to must be keys of the same type")
            return low, high + AFTER_ALL_KEYS
        # The first byte is a key's type, and an open end stays within it.
        case {"from": low}:
            return low, bytes([low[0] + 1])
        case {"to": high}:
            return high[:1], high + AFTER_ALL_KEYS
    return b"", AFTER_ALL_KEYS


def _key(name: str, text: str, key_type: str) -> tuple[Any, bytes]:
    try:
        key = _KEY_TYPES[key_type](text)
        return key, encode_key(key)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise bad_query(f"{name} cannot be read as {key_type}: {error}") from None


def _time(name: str, text: str) -> int:
    try:
        return to_timestamp(int(text) if text.isdecimal() else text)
    except (ValueError, OverflowError):
        raise bad_query(f"{name} must be epoch milliseconds, or a time such as 2025-01-31T09:00Z") from None


def _position(text: str) -> Position:
    try:
        return msgspec.msgpack.decode(base64.urlsafe_b64decode(text + "=="), type=Position)
    except (ValueError, msgspec.DecodeError):
        raise bad_query("after must be the `next` of an earlier answer") from None
