"""How keys and values are stored in users' topics. Null never reaches a serde."""

import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypedDict

import msgspec


@dataclass(frozen=True)
class Serde:
    name: str
    encode: Callable[[Any], bytes]
    decode: Callable[[bytes], Any]
    accepts: type | None = None
    """The one type that it is for, or None if it takes any plain data."""


def _encode_bytes(data: Any) -> bytes:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(f"expected bytes, and got {type(data).__name__}")
    return bytes(data)


def _string(to_json: Callable[[Any], bytes]) -> Serde:
    def encode(data: Any) -> bytes:
        if isinstance(data, str):
            return data.encode()
        if isinstance(data, bytes):
            return data
        text = to_json(data)
        # A date or a UUID is a string in JSON, and its quotes are not part of its text.
        return msgspec.json.decode(text, type=str).encode() if text.startswith(b'"') else text

    return Serde("string", encode, bytes.decode)


def _big_endian(name: str, layout: str, accepts: type) -> Serde:
    number = struct.Struct(layout)
    return Serde(name, number.pack, lambda data: number.unpack(data)[0], accepts)


def json_fields_decoder(fields: Iterable[str]) -> Callable[[bytes], Any]:
    """Decodes only these fields of a JSON object, and refuses any other kind of value."""
    shape = TypedDict("shape", dict.fromkeys(fields, Any), total=False)  # type: ignore[misc]
    return msgspec.json.Decoder(shape | None).decode


def _serdes(to_json: Callable[[Any], bytes]) -> dict[str, Serde]:
    serdes = (
        _string(to_json),
        Serde("json", to_json, msgspec.json.Decoder().decode),
        Serde("bytes", _encode_bytes, bytes, bytes),
        _big_endian("int", ">i", int),
        _big_endian("long", ">q", int),
        _big_endian("double", ">d", float),
    )
    return {serde.name: serde for serde in serdes}


VALUE_SERDES = _serdes(msgspec.json.Encoder().encode)
# Equal keys must be equal bytes, or they would land in different partitions.
KEY_SERDES = _serdes(msgspec.json.Encoder(order="deterministic").encode)
