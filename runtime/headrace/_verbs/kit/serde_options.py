"""The options of any step that reads or writes a topic."""

from typing import Annotated, Any

from pydantic import WithJsonSchema

from headrace._serdes.serde_choices import REGISTRY_FORMATS
from headrace.model.base import Model, SerdeName

Schema = Annotated[str | dict[str, Any], WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})]


class Serdes(Model):
    key: SerdeName | None = None
    """How keys are stored in the topic. The default is spec.defaultSerdes.key."""
    value: SerdeName | None = None
    """How values are stored in the topic. The default is spec.defaultSerdes.value."""
    key_schema: Schema | None = None
    """The same as valueSchema, for keys."""
    value_schema: Schema | None = None
    """For avro, protobuf and jsonSchema: the schema, as text or a mapping. By default, records are read
    with their writers' schemas, and written with the latest of the subject <topic>-value."""

    @property
    def chosen(self) -> dict[str, Any]:
        """As the builder takes them."""
        return {
            "key": _serde("key", self.key, self.key_schema),
            "value": _serde("value", self.value, self.value_schema),
        }


def _serde(part: str, name: str | None, schema: Any) -> Any:
    if schema is None:
        return name
    if name not in REGISTRY_FORMATS:
        raise ValueError(f"{part}Schema needs `{part}:` to be one of {', '.join(REGISTRY_FORMATS)}")
    return REGISTRY_FORMATS[name](schema)
