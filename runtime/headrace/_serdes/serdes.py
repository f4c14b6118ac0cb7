"""How keys and values are stored in users' topics. Null never reaches a serde."""

import math
import re
import struct
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypedDict

import msgspec
from pydantic import BaseModel

from headrace._serdes.stored.objects import is_protobuf
from headrace._serdes.values.digits import Digits, decimal_of, read_float, read_json
from headrace._serdes.values.numpy_values import from_numpy, is_numpy
from headrace._serdes.values.plain import plain
from headrace._serdes.values.windowed import Windowed

JSON_NULL = b"null"
_NOT_FINITE = re.compile(rb"(?:^|[\[:,])\s*(NaN|-?Infinity)\s*(?:$|[\]},])")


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
    if type(data) is Digits:
        return msgspec.Raw(data.text)
    if type(data) is msgspec.Raw:
        # Those digits come back here if they are the name of an object's field.
        return float(bytes(data))
    if is_numpy(data):
        return from_numpy(data)
    if isinstance(data, BaseModel):
        return data.model_dump(mode="json", by_alias=True, fallback=numpy_as_plain)
    if isinstance(data, deque):
        return list(data)
    if is_protobuf(type(data)):
        from google.protobuf.json_format import MessageToDict

        return MessageToDict(data, preserving_proto_field_name=True)
    raise TypeError(f"a {type(data).__name__} cannot be written as JSON")


def _as_key_data(data: Any) -> Any:
    """14.7600 is the key 14.76. Only a number that no float stands for keeps its digits."""
    if type(data) is Digits and decimal_of(data) == decimal_of(float(data)):
        return float(data)
    return _as_json_data(data)


def numpy_as_plain(data: Any) -> Any:
    """For the objects that pydantic does not know. Raises TypeError."""
    if not is_numpy(data):
        raise TypeError(f"a {type(data).__name__} cannot be written")
    return from_numpy(data)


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
        if text == JSON_NULL and isinstance(number := plain(data), float):
            return _non_finite_name(number).encode()
        # A date or a UUID is a string in JSON, and its quotes are not part of its text.
        return msgspec.json.decode(text, type=str).encode() if text.startswith(b'"') else text

    return Coder("string", encode, bytes.decode)


def _json(to_json: Callable[[Any], bytes]) -> Coder:
    def encode(data: Any) -> bytes:
        text = to_json(data)
        if text == JSON_NULL and isinstance(number := plain(data), float):
            raise ValueError(
                f"JSON has no {_non_finite_name(number)}, and null would delete the key: leave it out with "
                "a filter on math.isfinite, put it in an object's field, or use the serde double"
            )
        return text

    return Coder("json", encode, read_json)


def _non_finite_name(number: float) -> str:
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def json_advice(data: bytes | None) -> str:
    """What to add to the fault of JSON that could not be read, if the cause is a known one."""
    if (found := _NOT_FINITE.search(data or b"")) is None:
        return ""
    return (
        f" (JSON has no {found[1].decode()}: have the producer write null, or read the topic as string "
        "and map it with json.loads)"
    )


def _big_endian(name: str, layout: str, accepts: type) -> Coder:
    number = struct.Struct(layout)
    return Coder(name, number.pack, lambda data: number.unpack(data)[0], accepts)


def json_fields_decoder(fields: Iterable[str]) -> Callable[[bytes], Any]:
    """Decodes only these fields of a JSON object, and refuses any other kind of value."""
    shape = TypedDict("shape", dict.fromkeys(fields, Any), total=False)  # type: ignore[misc]
    return msgspec.json.Decoder(shape | None, float_hook=read_float).decode


def _serdes(to_json: Callable[[Any], bytes]) -> dict[str, Coder]:
    serdes = (
        _string(to_json),
        _json(to_json),
        Coder("bytes", _encode_bytes, bytes, bytes),
        _big_endian("int", ">i", int),
        _big_endian("long", ">q", int),
        _big_endian("double", ">d", float),
    )
    return {serde.name: serde for serde in serdes}


json_or_null: Callable[[Any], bytes] = msgspec.json.Encoder(enc_hook=_as_json_data).encode
"""The json serde without its check: NaN and infinity are null even as a whole value."""
VALUE_SERDES = _serdes(json_or_null)
# Equal keys must be equal bytes, or they would land in different partitions.
KEY_SERDES = _serdes(msgspec.json.Encoder(enc_hook=_as_key_data, order="deterministic").encode)


def windowed_json(key: Windowed[Any]) -> bytes:
    """As the json serde of keys writes it. Text and whole numbers have no order to settle."""
    is_simple = type(key) is Windowed and type(key.key) in (str, int)
    return json_or_null(key) if is_simple else KEY_SERDES["json"].encode(key)
