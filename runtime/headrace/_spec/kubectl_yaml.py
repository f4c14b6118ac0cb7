"""Reads YAML as kubectl does, so that the command and the cluster see one file alike."""

import json
import re
from typing import Any, ClassVar

import yaml

_TRUE = "y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON"
_FALSE = "n|N|no|No|NO|false|False|FALSE|off|Off|OFF"
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": f"{_TRUE}|{_FALSE}",
    "int": r"[-+]?(0[bB][01_]+|0[oO][0-7_]+|0[xX][0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*)",
    "float": r"[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?",
    "merge": "<<",
}
_MAX_NODES = 200_000


class _Loader(yaml.SafeLoader):
    """Unlike PyYAML's defaults: y and n are booleans, 1e3 is a number, and dates and 1:30 are text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(f"({form})$")) for tag, form in _SCALARS.items()]
    }
    bool_values: ClassVar[dict[str, bool]] = {**yaml.SafeLoader.bool_values, "y": True, "n": False}

    def construct_json_object(self, node: yaml.MappingNode) -> dict[str, Any]:
        seen: set[str] = set()
        for key_node, _ in node.value:
            if key_node.value != "<<":
                name = self._key_text(key_node)
                if name in seen:
                    raise _error(f"the key {name!r} is given twice", key_node)
                seen.add(name)
        self.flatten_mapping(node)
        return {self._key_text(key): self.construct_object(value, deep=True) for key, value in node.value}

    def construct_int(self, node: yaml.ScalarNode) -> int:
        digits = node.value.replace("_", "")
        return int(digits, 8 if re.fullmatch("[-+]?0[0-7]+", digits) else 0)

    def construct_number(self, node: yaml.ScalarNode) -> float:
        # The trip through JSON makes 1.0 a whole number.
        number = float(node.value.replace("_", ""))
        return int(number) if number.is_integer() else number

    def _key_text(self, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise _error("a key must be text; if this is an expression, put it in quotes", node)
        key = self.construct_object(node)
        return key if isinstance(key, str) else json.dumps(key)


_Loader.add_constructor("tag:yaml.org,2002:map", _Loader.construct_json_object)
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_int)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.construct_number)


def _error(problem: str, node: yaml.Node) -> yaml.YAMLError:
    return yaml.YAMLError(f"line {node.start_mark.line + 1}: {problem}")


def _refuse_alias_bombs(documents: list[Any]) -> None:
    pending = list(documents)
    for _ in range(_MAX_NODES):
        if not pending:
            return
        data = pending.pop()
        if isinstance(data, dict | list):
            pending.extend(data.values() if isinstance(data, dict) else data)
    raise yaml.YAMLError(f"with its aliases expanded, this has more than {_MAX_NODES} values")


def load_documents(content: bytes) -> list[Any]:
    try:
        documents = list(yaml.load_all(content, _Loader))
    except RecursionError:
        raise yaml.YAMLError("this is nested too deeply") from None
    except ValueError as error:
        raise yaml.YAMLError(f"a number cannot be read: {error}") from None
    _refuse_alias_bombs(documents)
    return documents
