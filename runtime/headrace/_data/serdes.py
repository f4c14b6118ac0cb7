"""How keys and values are stored in users' topics. Null never reaches a serde."""

import struct
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypedDict

import msgspec
from pydantic import BaseModel

from headrace._data.objects import is_protobuf


@dataclass(frozen=True)
class Coder:
    """A serde's two functions, ready to call."""

    name: str
    encode: Callable[[Any], bytes]
    decode: Callable[[bytes], Any]
    accepts: type | None = None
    """The one type that it is for, or None if it takes any plain data."""


def _encode_bytes(data: Any) -> bytes:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(f"expected bytes, and got {type(data).__name__}")
    return bytes(data)


def _as_json_data(data: Any) -> Any:
    """For the objects that msgspec does not know. Raises TypeError."""
    if isinstance(data, BaseModel):
        return data.model_dump(mode="json", by_alias=True)
    if isinstance(data, deque):
        return list(data)
    if is_protobuf(type(data)):
        from google.protobuf.json_format import MessageToDict

        return MessageToDict(data, preserving_proto_field_name=True)
    raise TypeError(f"a {type(data).__name__} cannot be written as JSON")


def described(data: Any) -> Any:
    """The same for a person to read, so it never fails."""
    try:
        return _as_json_data(data)
    except TypeError:
        return repr(data)


def _string(to_json: Callable[[Any], bytes]) -> Coder:
    def encode(data: Any) -> bytes:
        if isinstance(data, str):
            return data.encode()
        if isinstance(data, bytes):
            return data
        text = to_json(data)
        # A date or a UUID is a string in JSON, and its quotes are not part of its text.
        return msgspec.json.decode(text, type=str).encode() if text.startswith(b'"') else text

    return Coder("string", encode, bytes.decode)


def _big_endian(name: str, layout: str, accepts: type) -> Coder:
    number = struct.Struct(layout)
    return Coder(name, number.pack, lambda data: number.unpack(data)[0], accepts)


def json_fields_decoder(fields: Iterable[str]) -> Callable[[bytes], Any]:
    """Decodes only these fields of a JSON object, and refuses any other kind of value."""
    shape = TypedDict("shape", dict.fromkeys(fields, Any), total=False)  # type: ignore[misc]
    return msgspec.json.Decoder(shape | None).decode


def _serdes(to_json: Callable[[Any], bytes]) -> dict[str, Coder]:
    serdes = (
        _string(to_json),
        Coder("json", to_json, msgspec.json.Decoder().decode),
        Coder("bytes", _encode_bytes, bytes, bytes),
        _big_endian("int", ">i", int),
        _big_endian("long", ">q", int),
        _big_endian("double", ">d", float),
    )
    return {serde.name: serde for serde in serdes}


VALUE_SERDES = _serdes(msgspec.json.Encoder(enc_hook=_as_json_data).encode)
# Equal keys must be equal bytes, or they would land in different partitions.
KEY_SERDES = _serdes(msgspec.json.Encoder(enc_hook=_as_json_data, order="deterministic").encode)
