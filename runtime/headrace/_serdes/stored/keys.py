"""Keys as bytes that sort as the keys do, and of which none is a prefix of another.

Both let a store put a time or a number after a key and scan a range. This is a stored format: see
docs/formats.md. No encoded key starts with 0xff, which is kept for a store's own rows.
"""

import struct
from typing import Any

from headrace._serdes.stored import codec
from headrace._serdes.values.plain import plain

_END, _BYTES, _TEXT, _INTEGER, _FLOAT, _SEQUENCE, _MAPPING, _OTHER = (bytes([tag]) for tag in range(8))
_TERMINATOR = b"\x00\x00"
_ESCAPED_ZERO = b"\x00\x01"
_SIGN = 1 << 63
_ALL_BITS = (1 << 64) - 1
_DOUBLE = struct.Struct(">d")

NUMBER_SIZE = 8
AFTER_ALL_KEYS = b"\xff"


def encode_number(number: int) -> bytes:
    return (number + _SIGN).to_bytes(NUMBER_SIZE)


def decode_number(data: bytes, start: int = 0) -> int:
    return int.from_bytes(data[start : start + NUMBER_SIZE]) - _SIGN


def encode_key(key: Any) -> bytes:
    kind = type(key)
    if kind is str:
        return b"\x02%b\x00\x00" % key.encode().replace(b"\x00", _ESCAPED_ZERO)
    if kind is int and -_SIGN <= key < _SIGN:
        return _INTEGER + encode_number(key)
    if kind is bytes:
        return _BYTES + _escape(key)
    if kind is float:
        bits = int.from_bytes(_DOUBLE.pack(key))
        return _FLOAT + (bits ^ (_ALL_BITS if bits & _SIGN else _SIGN)).to_bytes(NUMBER_SIZE)
    # JSON has one kind of array, so a list and a tuple are the same key.
    if kind is tuple or kind is list:
        return _SEQUENCE + b"".join(map(encode_key, key)) + _END
    if kind is dict:
        return _MAPPING + b"".join(sorted(encode_key(k) + encode_key(v) for k, v in key.items())) + _END
    if kind is set or kind is frozenset:
        return encode_key(sorted(key, key=encode_key))
    if (simple := plain(key)) is not key:
        return encode_key(simple)
    return _OTHER + _escape(codec.pack(key))


def decode_key(data: bytes, start: int = 0) -> Any:
    return _read(data, start)[0]


def key_end(data: bytes, start: int = 0) -> int:
    """Where the key that starts here ends."""
    if (tag := data[start : start + 1]) == _INTEGER:
        return start + 1 + NUMBER_SIZE
    if tag == _TEXT:
        return data.index(_TERMINATOR, start) + len(_TERMINATOR)
    return _read(data, start)[1]


def _escape(data: bytes) -> bytes:
    return data.replace(b"\x00", _ESCAPED_ZERO) + _TERMINATOR


def _read(data: bytes, start: int) -> tuple[Any, int]:
    tag, position = data[start : start + 1], start + 1
    if tag == _INTEGER:
        return decode_number(data, position), position + NUMBER_SIZE
    if tag == _FLOAT:
        bits = int.from_bytes(data[position : position + NUMBER_SIZE])
        bits ^= _SIGN if bits & _SIGN else _ALL_BITS
        return _DOUBLE.unpack(bits.to_bytes(NUMBER_SIZE))[0], position + NUMBER_SIZE
    if tag in (_SEQUENCE, _MAPPING):
        items = []
        while data[position : position + 1] != _END:
            item, position = _read(data, position)
            items.append(item)
        whole = tuple(items) if tag == _SEQUENCE else dict(zip(items[::2], items[1::2], strict=True))
        return whole, position + 1
    end = data.index(_TERMINATOR, position)
    content = data[position:end].replace(_ESCAPED_ZERO, b"\x00")
    key = content.decode() if tag == _TEXT else content if tag == _BYTES else codec.unpack(content)
    return key, end + len(_TERMINATOR)
