"""The base class and the field types that every part of the StreamApp model shares."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, WithJsonSchema, model_validator
from pydantic.alias_generators import to_camel

from headrace.model.durations import DURATION_PATTERN, parse_duration

TOPIC_PATTERN = r"^[a-zA-Z0-9._-]+$"
MAX_TOPIC_LENGTH = 249
MAX_NAME_LENGTH = 100
MAX_EXPRESSION_LENGTH = 10_000
# Just under what a broker takes by default, so that a larger record follows onError.
DEFAULT_RECORD_BYTES = 1_000_000


class Model(BaseModel):
    """Reads camelCase fields, refuses unknown ones, and takes descriptions from docstrings."""

    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", frozen=True, strict=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, fields: Any) -> Any:
        # The API server prunes null fields, and the command must read a file the same way.
        if isinstance(fields, dict):
            return {name: value for name, value in fields.items() if value is not None}
        return fields


def check_name(name: str, max_length: int = MAX_NAME_LENGTH) -> str:
    """Refuse text that cannot be part of a Kafka topic's name, or of a path."""
    if not re.fullmatch(TOPIC_PATTERN, name) or name in (".", ".."):
        raise ValueError(f"{name!r} is not a valid name: use letters, digits, '.', '_' and '-'")
    if len(name) > max_length:
        raise ValueError(f"a name may have {max_length} characters, and this one has {len(name)}")
    return name


def _holds_text(data: Any) -> bool:
    if isinstance(data, dict | list):
        return any(map(_holds_text, data.values() if isinstance(data, dict) else data))
    return isinstance(data, str)


def _expression_text(source: Any) -> str:
    if isinstance(source, str):
        return source
    if _holds_text(source):
        raise ValueError("YAML read this expression as a list or mapping: put it in quotes")
    return repr(source)


def _check_duration(text: Any) -> Any:
    parse_duration(text)
    return text


def _check_field_names(fields: dict[str, str]) -> dict[str, str]:
    for name, spellings in (("true", "y, yes, on"), ("false", "n, no, off")):
        if name in fields:
            raise ValueError(
                f"a field is named {name}: YAML reads an unquoted {spellings} or {name} that way, "
                "so put the field's name in quotes, or choose another"
            )
    if not fields:
        raise ValueError("give at least one field")
    return fields


# In a schema, $comment is what the reference page calls the type.
def _name_schema(type_name: str, max_length: int) -> WithJsonSchema:
    return WithJsonSchema(
        {"$comment": type_name, "type": "string", "pattern": TOPIC_PATTERN, "maxLength": max_length}
    )


Name = Annotated[str, AfterValidator(check_name), _name_schema("name", MAX_NAME_LENGTH)]
TopicName = Annotated[
    str,
    AfterValidator(lambda name: check_name(name, MAX_TOPIC_LENGTH)),
    _name_schema("topic", MAX_TOPIC_LENGTH),
]
Duration = Annotated[
    str,
    BeforeValidator(_check_duration),
    WithJsonSchema({"$comment": "duration", "type": "string", "pattern": DURATION_PATTERN, "maxLength": 16}),
]
# YAML turns `0`, `0.5`, `true` and `[]` into data, so the schema gives an expression no type.
Expr = Annotated[
    str,
    BeforeValidator(_expression_text),
    WithJsonSchema({"$comment": "expression", "x-kubernetes-preserve-unknown-fields": True}),
]
FieldExprs = Annotated[dict[str, Expr], AfterValidator(_check_field_names)]
SerdeName = Literal["string", "json", "bytes", "int", "long", "double", "avro", "protobuf", "jsonSchema"]
