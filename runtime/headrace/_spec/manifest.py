"""Turns a manifest into a StreamApp, or into a message that says what is wrong with it."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from headrace._errors import InvalidSpecError
from headrace._spec.app import KIND, StreamApp
from headrace._spec.base import Model
from headrace._spec.kubectl_yaml import load_documents
from headrace._spec.steps import VERBS

MAX_MANIFEST_BYTES = 1 << 20
_MAX_ERRORS_SHOWN = 5


def read_manifest(path: Path) -> StreamApp:
    """Read the one StreamApp in a YAML or JSON file, which may hold other resources too."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_MANIFEST_BYTES + 1)
        if len(content) > MAX_MANIFEST_BYTES:
            raise InvalidSpecError(f"a manifest may have at most {MAX_MANIFEST_BYTES} bytes")
        documents = load_documents(content)
        apps = [each for each in documents if isinstance(each, dict) and each.get("kind") == KIND]
        if len(apps) != 1:
            raise InvalidSpecError(f"expected one document with `kind: {KIND}`, and found {len(apps)}")
        return parse_app(apps[0])
    except OSError as error:
        raise InvalidSpecError(f"{path}: {error.strerror}") from None
    except (yaml.YAMLError, InvalidSpecError) as error:
        raise InvalidSpecError(f"{path}: {error}") from None


def parse_app(resource: Mapping[str, Any]) -> StreamApp:
    """Check a StreamApp that is already plain data, as the API server gives it."""
    try:
        return StreamApp.model_validate(dict(resource))
    except ValidationError as error:
        faults = [_describe(details) for details in error.errors()[:_MAX_ERRORS_SHOWN]]
        raise InvalidSpecError("; ".join(faults)) from None


def _describe(details: ErrorDetails) -> str:
    path = details["loc"]
    cause = details["msg"].removeprefix("Value error, ")
    if details["type"] == "extra_forbidden":
        in_step = len(path) == 4 and path[:2] == ("spec", "topology")
        cause = _unknown("verb", str(path[-1]), VERBS) if in_step else _unknown_field(str(path[-1]))
        path = path[:-1]
    elif details["type"] == "missing":
        cause, path = f"{path[-1]} is required", path[:-1]
    elif details["type"] in ("model_type", "dict_type"):
        cause = f"expected a mapping, and got {details['input']!r:.60}"
    elif details["type"] == "string_type" and isinstance(details["input"], bool | int | float):
        cause = f"expected text, but YAML read this as {str(details['input']).lower()}: put it in quotes"
    return f"{_place(path)}: {cause}" if path else cause


def _place(path: tuple[int | str, ...]) -> str:
    if path[:2] == ("spec", "topology") and len(path) > 2:
        inside = ".".join(map(str, path[3:]))
        return f"step {int(path[2]) + 1}" + (f" ({inside})" if inside else "")
    return ".".join(map(str, path))


def _unknown_field(name: str) -> str:
    models: list[type[Model]] = [Model]
    for model in models:
        models.extend(model.__subclasses__())
    fields = {info.alias or field for model in models for field, info in model.model_fields.items()}
    return _unknown("field", name, tuple(fields - {name}))


def _unknown(kind: str, name: str, known: tuple[str, ...]) -> str:
    return f"unknown {kind} {name!r}{suggestion(name, known)}"


def suggestion(name: str, known: tuple[str, ...]) -> str:
    """A hint to append to a message about a misspelt name, or nothing."""
    close = difflib.get_close_matches(name, known, n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""
