"""Takes keys and values out of what Kafka Connect's converters write."""

import functools
import re
from typing import Any, Literal

import msgspec

from headrace._serdes.cdc.connect_types import Convert, converter
from headrace._serdes.serdes import VALUE_SERDES

Envelope = Literal["debezium", "connect"]

_from_json = VALUE_SERDES["json"].decode
_STRUCT_TEXT = re.compile(r"Struct\{[^=]+=(.*)\}", re.DOTALL)
_NEXT_COLUMN = re.compile(r",[^,=]+=")


class _Framed(msgspec.Struct, forbid_unknown_fields=True):
    """The schema is most of a record and seldom changes, so it stays bytes, by which to look it up."""

    payload: msgspec.Raw
    schema: msgspec.Raw = msgspec.Raw(b"null")


_read_frame = msgspec.json.Decoder(_Framed).decode


def read_json(data: bytes) -> tuple[Any, bool]:
    """The payload of JsonConverter's bytes, and whether a schema gave its fields their types."""
    try:
        framed = _read_frame(data)
    except msgspec.ValidationError:
        return _from_json(data), False
    schema, payload = bytes(framed.schema), _from_json(bytes(framed.payload))
    convert = _converter_of(schema)
    return (payload if convert is None or payload is None else convert(payload)), schema != b"null"


def read_decoded(data: Any) -> tuple[Any, bool]:
    """The same for what another serde has decoded, which may be that JSON still."""
    if type(data) is not dict or "payload" not in data or not data.keys() <= {"schema", "payload"}:
        return data, False
    return read_json(VALUE_SERDES["json"].encode(data))


def read_text_key(data: bytes) -> Any:
    """For the serde `string`, which is the default, and so meets the keys of every converter."""
    if data.startswith((b"{", b'"')):
        try:
            return read_json(data)[0]
        except msgspec.DecodeError:
            return data.decode()
    text = data.decode()
    struct = _STRUCT_TEXT.fullmatch(text)
    if struct and _NEXT_COLUMN.search(struct[1]):
        raise ValueError(
            f"{text!r:.80} is StringConverter's text, whose columns cannot be told apart: set the "
            "connector's key.converter to JsonConverter, or keep the keys whole with `key: bytes`"
        )
    return struct[1] if struct else text


def unwrapped_key(key: Any) -> Any:
    """A key of one column is that column's value, which is what other tables hold to refer to it."""
    return next(iter(key.values())) if type(key) is dict and len(key) == 1 else key


@functools.lru_cache(maxsize=256)
def _converter_of(schema: bytes) -> Convert | None:
    try:
        return converter(msgspec.json.decode(schema) or {})
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ValueError(f"{schema!r:.80} is not a schema of Kafka Connect") from None
