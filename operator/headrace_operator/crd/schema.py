"""Turns a pydantic model into the structural schema that a CRD needs."""

from collections.abc import Mapping

from pydantic import BaseModel

from headrace_operator.kinds import Json

UNTYPED = "x-kubernetes-preserve-unknown-fields"
_KEPT = {
    *("type", "format", "enum", "pattern", "required", "minimum", "maximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
}
# The API server has no equivalent of the last three. The operator checks them with the model.
_DROPPED = {"title", "$comment", "examples", "deprecated", "propertyNames", "uniqueItems", "discriminator"}


def structural_schema(model: type[BaseModel], additions: Mapping[str, Json]) -> Json:
    """`additions` holds further keywords for a model, by `Class`, or for a field, by `Class.field`."""
    root = model.model_json_schema()
    definitions = {**root.pop("$defs", {}), model.__name__: root}
    for place, keywords in additions.items():
        name, _, field = place.partition(".")
        (definitions[name]["properties"][field] if field else definitions[name]).update(keywords)
    return _convert(root, definitions)


def _convert(node: Json, definitions: Json) -> Json:
    schema: Json = {}
    for keyword, value in _flatten(node, definitions).items():
        match keyword:
            case "description":
                schema[keyword] = " ".join(value.split())
            case "properties":
                schema[keyword] = {name: _convert(field, definitions) for name, field in value.items()}
            case "items" | "additionalProperties" if isinstance(value, dict):
                schema[keyword] = _convert(value, definitions)
            case "additionalProperties":
                schema.update({UNTYPED: True} if value else {})
            case "const":
                schema["enum"] = [value]
            case "exclusiveMinimum" | "exclusiveMaximum":
                schema.update({keyword: True, keyword.removeprefix("exclusive").lower(): value})
            case "default":
                schema.update({} if value is None else {keyword: value})
            case _ if keyword in _KEPT or keyword.startswith("x-kubernetes-"):
                schema[keyword] = value
            case _ if keyword not in _DROPPED:
                raise ValueError(f"a CRD has no equivalent of the JSON Schema keyword {keyword}")
    if not schema.keys() & {"type", "x-kubernetes-int-or-string"}:
        schema[UNTYPED] = True
    if "default" in schema and "properties" in schema:
        schema["default"] = _without_nested_defaults(schema["default"], schema["properties"])
    return dict(sorted(schema.items(), key=lambda item: (item[0] != "description", item[0] != "type")))


def _flatten(node: Json, definitions: Json) -> Json:
    """Inline a reference, and reduce a union to its one real type, or else to no type."""
    rest = {keyword: value for keyword, value in node.items() if keyword not in ("$ref", "anyOf", "oneOf")}
    if "$ref" in node:
        return _flatten(definitions[node["$ref"].rpartition("/")[2]], definitions) | rest
    union = [*node.get("anyOf", ()), *node.get("oneOf", ())]
    choices = [each for each in union if each != {"type": "null"}]
    return _flatten(choices[0], definitions) | rest if len(choices) == 1 else rest


def _without_nested_defaults(default: Json, properties: Json) -> Json:
    # The API server fills in nested defaults, but only under a parent that exists.
    return {name: value for name, value in default.items() if value != properties[name].get("default")}
