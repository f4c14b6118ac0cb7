"""What a step may give as its key or value serde. Each choice's text names it in messages and lineage."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from pydantic import BaseModel

from headrace._serdes.stored.objects import is_protobuf


@dataclass(frozen=True)
class Serde:
    """A format of your own. Neither function is given None, and what they raise follows onError.

    The name stands for the format: change it when stored rows or partitions would no longer fit.
    """

    name: str
    encode: Callable[[Any], bytes]
    decode: Callable[[bytes], Any]

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class TypedJson:
    model: type

    def __post_init__(self) -> None:
        _check_model(self.model)

    def __str__(self) -> str:
        return f"json ({self.model.__name__})"


@dataclass(frozen=True, eq=False)
class RegistrySerde:
    format: ClassVar[str]

    schema: str | Mapping[str, Any] | type | None = None
    """By default, records are read with their writers' schemas and written with the subject's latest."""
    _: KW_ONLY
    model: type | None = None
    """A dataclass or pydantic model to read records as, in place of dicts."""
    subject: str | None = None
    """The default is <topic>-key or <topic>-value."""

    def __post_init__(self) -> None:
        if self.model is not None:
            _check_model(self.model)
        self._check_schema()

    def __str__(self) -> str:
        kind = self.model or self.schema
        return f"{self.format} ({kind.__name__})" if isinstance(kind, type) else self.format

    @property
    def schema_text(self) -> str | None:
        if isinstance(self.schema, Mapping):
            return json.dumps(self.schema)
        return self.schema if isinstance(self.schema, str) else None

    def _check_schema(self) -> None:
        if isinstance(self.schema, type):
            raise ValueError(f"{self.format} takes a schema first, and a class as model=")
        try:
            json.loads(self.schema_text or "{}")
        except ValueError as error:
            raise ValueError(f"the {self.format} schema is not JSON: {error}") from None


class Avro(RegistrySerde):
    """Avro in the schema registry's wire format. It needs the avro extra."""

    format = "avro"


class JsonSchema(RegistrySerde):
    """JSON, checked against a schema, in the schema registry's wire format. It needs the jsonschema extra."""

    format = "jsonSchema"


class Protobuf(RegistrySerde):
    """Protobuf in the schema registry's wire format. It needs the protobuf extra.

    The schema is a generated class, whose messages are then the records, or the text of a .proto file.
    """

    format = "protobuf"

    def _check_schema(self) -> None:
        generated = isinstance(self.schema, type) and is_protobuf(self.schema) and self.model is None
        if not (generated or isinstance(self.schema, str | None)):
            raise ValueError("protobuf takes the text of a .proto file, or a generated class and no model")


REGISTRY_FORMATS: dict[str, type[RegistrySerde]] = {
    kind.format: kind for kind in (Avro, JsonSchema, Protobuf)
}

SerdeChoice = str | Serde | TypedJson | RegistrySerde
"""Text is the name of a built-in serde."""


def as_choice(given: str | type | Serde | RegistrySerde) -> SerdeChoice:
    if isinstance(given, type):
        return TypedJson(given)
    return REGISTRY_FORMATS[given]() if isinstance(given, str) and given in REGISTRY_FORMATS else given


def _check_model(model: type) -> None:
    if not (isinstance(model, type) and (dataclasses.is_dataclass(model) or issubclass(model, BaseModel))):
        raise ValueError(f"{model!r} is not a dataclass or a pydantic model")
    if issubclass(model, RegistrySerde | Serde):
        raise ValueError(f"give a {model.__name__}(...), and not the class")
