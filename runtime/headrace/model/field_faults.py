"""Says in a manifest's own terms what the model refused."""

import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from headrace._errors import Fault, FieldPath
from headrace.model.spelling import closest, suggestion

_MOST_SHOWN = 5
_EXPECTED = {
    "model_type": "a mapping",
    "dict_type": "a mapping",
    "list_type": "a list",
    "int_type": "a whole number",
    "bool_type": "true or false",
    "string_type": "text",
}


def field_faults(error: ValidationError, resource: Any, model: type[BaseModel]) -> list[Fault]:
    errors = error.errors(include_url=False)[: 10 * _MOST_SHOWN]
    unknown = [each["loc"] for each in errors if each["type"] == "extra_forbidden"]
    meant = {(*path[:-1], closest(str(path[-1]), _fields_at(model, path[:-1]))) for path in unknown}
    faults: dict[FieldPath, Fault] = {}
    for details in errors:
        if details["type"] != "missing" or details["loc"] not in meant:
            fault = _describe(details, resource, model)
            faults.setdefault(fault.path, fault)
    return list(faults.values())[:_MOST_SHOWN]


def _describe(details: ErrorDetails, resource: Any, model: type[BaseModel]) -> Fault:
    kind, given = details["type"], details["input"]
    path = details["loc"] if kind == "missing" else _follow(resource, details["loc"])[0]
    named = path[:-1] if kind in ("extra_forbidden", "missing") else path
    cause = details["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if kind == "extra_forbidden":
        cause = _unknown(str(path[-1]), named, _follow(resource, named)[1], model)
    elif kind == "missing":
        cause = f"{path[-1]} is required"
    elif kind == "literal_error":
        choices = details["ctx"]["expected"]
        hint = suggestion(str(given), re.findall("'([^']*)'", choices))
        cause = f"expected {choices}, and got {given!r:.60}{hint}"
    elif kind == "string_type" and isinstance(given, bool | int | float):
        cause = f"expected text, but YAML read this as {str(given).lower()}: put it in quotes"
    elif kind in _EXPECTED:
        cause = f"expected {_EXPECTED[kind]}, and got {given!r:.60}"
    elif kind == "value_error" and isinstance(given, dict) and (first := cause.partition(" ")[0]) in given:
        # A rule over a whole model starts its message with the field that breaks it.
        path = (*path, first)
    elif kind == "too_long":
        cause = f"at most {details['ctx']['max_length']} items are allowed, and this has {len(given)}"
    return Fault(f"{_place(named)}: {cause}" if named else cause, path)


def _unknown(name: str, parent: FieldPath, siblings: Any, model: type[BaseModel]) -> str:
    known = _fields_at(model, parent)
    for sibling in siblings if isinstance(siblings, dict) else ():
        if name in _fields_at(model, (*parent, sibling)):
            return f"{name} belongs to {sibling}: indent it under that"
    kind = "verb" if len(parent) == 3 and parent[:2] == ("spec", "topology") else "field"
    hint = suggestion(name, known) or (f"; here there are {', '.join(known)}" if known else "")
    return f"unknown {kind} {name!r:.100}{hint}"


def _follow(data: Any, path: FieldPath) -> tuple[FieldPath, Any]:
    """The part of a path that the data has, and what is there. pydantic adds the names of a union's types."""
    for length, part in enumerate(path):
        if not ((isinstance(data, dict) and part in data) or (isinstance(data, list) and type(part) is int)):
            return path[:length], data
        data = data[part]  # type: ignore[index]
    return path, data


def _fields_at(model: type[BaseModel], path: FieldPath) -> dict[str, Any]:
    fields = _fields_of(model)
    for part in path:
        if isinstance(part, str):
            fields = _fields_of(fields.get(part))
    return fields


def _fields_of(annotation: Any) -> dict[str, Any]:
    fields = (field for model in _models_in(annotation) for field in model.model_fields.items())
    return {info.alias or name: info.annotation for name, info in fields}


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _place(path: FieldPath) -> str:
    if path[:2] == ("spec", "topology") and len(path) > 2:
        inside = ".".join(map(str, path[3:]))
        return f"step {int(path[2]) + 1}" + (f" ({inside})" if inside else "")
    return ".".join(map(str, path))
