"""The JSON Schema with which editors complete and check a manifest."""

import json
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from headrace.model.app import StreamApp


class _WithoutFieldTitles(GenerateJsonSchema):
    """They would only repeat the names of the fields."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_WithoutFieldTitles)
    return json.loads(json.dumps(schema), object_hook=_standard)  # type: ignore[no-any-return]


def _standard(node: dict[str, Any]) -> dict[str, Any]:
    """Without Kubernetes' own keywords, and without the null of each optional field."""
    if node.get("x-kubernetes-int-or-string"):
        node["type"] = ["integer", "string"]
    if isinstance(node.get("description"), str):
        node["description"] = " ".join(node["description"].split())
    if {"type": "null"} in node.get("anyOf", ()):
        choices = [choice for choice in node.pop("anyOf") if choice != {"type": "null"}]
        node = (choices[0] if len(choices) == 1 else {"anyOf": choices}) | node
    if node.get("default", ...) is None:
        del node["default"]
    return {keyword: value for keyword, value in node.items() if not keyword.startswith("x-kubernetes-")}


def render_editor_schema() -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | json_schema(StreamApp), indent=1) + "\n"
