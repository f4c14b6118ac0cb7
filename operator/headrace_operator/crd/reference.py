"""The reference page: a table for each model, under the first field that leads to it."""

import json
import re
from collections.abc import Iterator

from pydantic import BaseModel

from headrace.model.app import StreamAppSpec
from headrace.model.base import MAX_NAME_LENGTH, MAX_TOPIC_LENGTH
from headrace.model.editor_schema import json_schema
from headrace_operator.kinds import STREAM_APP, Json
from headrace_operator.status import Status

_INTRODUCTION = f"""\
# StreamApp reference

<!-- Generated from the StreamApp model by `make generate`. Do not edit. -->

Every field of `apiVersion: {STREAM_APP.api_version}`, `kind: {STREAM_APP.name}`.
`kubectl explain streamapp.spec` shows the same text. A field that is null counts as absent.

| type | is |
| --- | --- |
| expression | [Python](topology.md#expressions), as text. A bare number or boolean will do too. |
| duration | A whole number and a unit: `500ms`, `30s`, `5m`, `2h`, `7d` |
| name | Up to {MAX_NAME_LENGTH} letters, digits, `.`, `_` and `-` |
| topic | The same, up to {MAX_TOPIC_LENGTH} |
"""
_TYPES = {"string": "text", "object": "mapping"}


def render_reference() -> str:
    lines = [*_Tables(StreamAppSpec, "spec"), *_Tables(Status, "status")]
    return _INTRODUCTION + "\n".join(lines) + "\n"


class _Tables:
    def __init__(self, model: type[BaseModel], path: str) -> None:
        self._root = json_schema(model)
        self._path = path
        self._paths: dict[str, str] = {}
        self._unwritten: list[tuple[str, Json]] = []

    def __iter__(self) -> Iterator[str]:
        return self._table(self._path, self._root)

    def _table(self, path: str, model: Json) -> Iterator[str]:
        yield from ("", f"{'#' * min(path.count('.') + 2, 3)} {path}", "")
        yield from (_text(model["description"]), "") if "description" in model else ()
        yield from ("| field | type | default | |", "| --- | --- | --- | --- |")
        for name, field in model["properties"].items():
            default = "required" if name in model.get("required", ()) else _default(field)
            kind = self._type(field, f"{path}.{name}")
            yield f"| `{name}` | {kind} | {default} | {_text(field.get('description', ''))} |"
        children, self._unwritten = self._unwritten, []
        for child in children:
            yield from self._table(*child)

    def _type(self, field: Json, path: str) -> str:
        match field:
            case {"$ref": reference}:
                return self._link(reference, path)
            case {"$comment": type_name}:
                return str(type_name)
            case {"enum": choices}:
                return ", ".join(f"`{choice}`" for choice in choices)
            case {"anyOf": choices}:
                return " or ".join(dict.fromkeys(self._type(choice, path) for choice in choices))
            case {"items": items}:
                return f"list of {self._type(items, path)}"
            case {"additionalProperties": dict(values)}:
                return f"mapping to {self._type(values, path)}"
            case {"type": kind, "minimum": low, "maximum": high}:
                return f"{kind}, {low:,} to {high:,}"
            case {"type": str(kind)}:
                return _TYPES.get(kind, kind)
        return "any"

    def _link(self, reference: str, path: str) -> str:
        model = self._root["$defs"][reference.rpartition("/")[2]]
        if not model.get("properties"):
            return "`{}`"
        if reference not in self._paths:
            self._paths[reference] = path
            self._unwritten.append((path, model))
        return f"[mapping](#{self._paths[reference].replace('.', '').lower()})"


def _default(field: Json) -> str:
    default = field.get("default")
    if default is None or default == [] or isinstance(default, dict):
        return ""
    return f"`{default if isinstance(default, str) else json.dumps(default)}`"


def _text(description: str) -> str:
    return re.sub(r"[<|*]", r"\\\g<0>", description)
