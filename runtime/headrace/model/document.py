"""A YAML document's data, and the lines that it came from."""

from dataclasses import dataclass
from typing import Any

import yaml

from headrace._errors import FieldPath


@dataclass(frozen=True)
class Document:
    data: Any
    root: yaml.Node

    def part(self, path: FieldPath, data: Any) -> "Document":
        return Document(data, self._follow(path)[1])

    def line_of(self, path: FieldPath, text: str | None = None) -> int:
        """The line of as much of the path as there is, or of a value within it that holds the text."""
        start, node = self._follow(path)
        values = _scalars(node) if text else []
        holders = [each for each in values if each.value == text] or [
            each for each in values if text in each.value
        ]
        return line_at(holders[0] if holders else start)

    def line_in_text(self, path: FieldPath, line: int) -> int:
        """Where a line of a field's text is. Only a block that starts with | keeps its lines."""
        start, node = self._follow(path)
        return (
            line_at(node) + line
            if isinstance(node, yaml.ScalarNode) and node.style == "|"
            else line_at(start)
        )

    def _follow(self, path: FieldPath) -> tuple[yaml.Node, yaml.Node]:
        start = node = self.root
        for part in path:
            if isinstance(node, yaml.MappingNode):
                start, node = {key.value: (key, value) for key, value in node.value}.get(part, (start, node))
            elif isinstance(node, yaml.SequenceNode) and isinstance(part, int):
                start = node = node.value[part]
        return start, node


def line_at(place: yaml.Node | yaml.Event) -> int:
    return place.start_mark.line + 1 if place.start_mark else 1


def _scalars(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.ScalarNode):
        return [node]
    children = [value for _, value in node.value] if isinstance(node, yaml.MappingNode) else node.value
    return [scalar for child in children for scalar in _scalars(child)]
