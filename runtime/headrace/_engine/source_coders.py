"""The functions that give a source's keys and values: its serdes, and then its envelope."""

import re
from collections.abc import Callable
from typing import Any

from headrace._compile.graph.nodes import Reader
from headrace._compile.plan.plan import Plan
from headrace._compile.plan.read_fields import fields_read
from headrace._engine.source_warnings import warn_once
from headrace._serdes.cdc import connect, debezium
from headrace._serdes.models import ModelReader
from headrace._serdes.serde_choices import Avro, RegistrySerde, SerdeChoice, TypedJson
from headrace._serdes.serdes import Coder, json_fields_decoder

Decode = Callable[[bytes], Any]

_ROWS_EXAMINED = 1000
# A few bytes end in padding, except three, whose letters change case as no word's do.
_SHORT_BASE64 = re.compile(r"([\w+/]{4}){0,4}[\w+/]{2}[\w+/=]=|(?=.*[a-z])(?=.+[A-Z])[\w+/]{4}", re.ASCII)
LONGEST_INTEGER = 4300
_SAMPLE_STEP = 43
_SAMPLED_DIGITS = b"0" * (LONGEST_INTEGER // _SAMPLE_STEP)
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def key_decoder(node: Reader, plan: Plan) -> Decode:
    serde = plan.serdes.key(node)
    if node.envelope is None:
        return serde.decode
    read, as_model = _payload_reader(node.key_serde, serde), _as_model(node.key_serde)
    if as_model is not None:
        return lambda data: as_model(read(data)[0])
    if node.key_serde == "string":
        return lambda data: connect.unwrapped_key(connect.read_text_key(data))
    return lambda data: connect.unwrapped_key(read(data)[0])


def value_decoder(node: Reader, plan: Plan) -> Decode:
    serde = plan.serdes.value(node)
    if node.envelope is None:
        return serde.decode
    read, as_model = _payload_reader(node.value_serde, serde), _as_model(node.value_serde)
    is_event = node.envelope == "debezium"
    to_examine = 0 if isinstance(node.value_serde, Avro) else _ROWS_EXAMINED

    def decode(data: bytes) -> Any:
        nonlocal to_examine
        row, is_typed = read(data)
        if is_event:
            row = debezium.row_after(row)
        if type(row) is dict:
            debezium.check_available(row)
            if to_examine and not is_typed:
                to_examine -= 1
                _warn_of_decimals(row, node, plan)
        return row if as_model is None or row is None else as_model(row)

    return decode


def fields_decoder(node: Reader, plan: Plan) -> Decode | None:
    """Decodes only the fields that are read."""
    fields = fields_read(plan, node) if node.value_serde == "json" and node.envelope is None else None
    return None if fields is None else json_fields_decoder(fields)


def may_hide_faults(value: bytes) -> bool:
    """Whether JSON could be at fault in a way that only decoding finds, and passing over a field does not.

    ASCII of fewer than LONGEST_INTEGER bytes cannot.
    """
    try:
        value.decode()
    except UnicodeDecodeError:
        return True
    # An integer that is too long shows in a sample of the bytes, and a false alarm costs only time.
    return _SAMPLED_DIGITS in value[::_SAMPLE_STEP].translate(_DIGITS_AS_ZERO)


def _payload_reader(choice: SerdeChoice | None, serde: Coder) -> Callable[[bytes], tuple[Any, bool]]:
    if choice in ("json", "string") or isinstance(choice, TypedJson):
        return connect.read_json
    return lambda data: connect.read_decoded(serde.decode(data))


def _as_model(choice: SerdeChoice | None) -> Callable[[Any], Any] | None:
    """A model is of the row, and not of what is around it."""
    model = choice.model if isinstance(choice, TypedJson | RegistrySerde) else None
    return None if model is None else ModelReader(model).from_data


def _warn_of_decimals(row: dict[str, Any], node: Reader, plan: Plan) -> None:
    for column, data in row.items():
        if type(data) is str and _SHORT_BASE64.fullmatch(data):
            message = (
                f"the column {column!r} is {data!r}, which may be a decimal in base64, and with no schema it "
                "stays text. Set the converter's schemas.enable to true, or its decimal.format to NUMERIC"
            )
            warn_once(plan, node, "decimals", message)
