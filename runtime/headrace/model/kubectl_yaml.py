"""Reads YAML as kubectl does, so that the command and the cluster see one file alike."""

import codecs
import json
import re
from typing import Any, ClassVar

import yaml
from yaml.composer import Composer

from headrace.model.document import Document, line_at
from headrace.model.yaml_faults import describe_syntax_error

_TRUE = "y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON"
_FALSE = "n|N|no|No|NO|false|False|FALSE|off|Off|OFF"
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": f"{_TRUE}|{_FALSE}",
    "int": r"[-+]?(0[bB][01_]+|0[oO][0-7_]+|0[xX][0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*)",
    "float": r"[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?",
    "merge": "<<",
}
_TAG = "tag:yaml.org,2002:"
MAX_VALUES = 100_000
MAX_NESTING = 100
_ESCAPE = re.compile(rb"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)


class UnreadableYamlError(Exception):
    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.line = line


class _Loader(Composer, yaml.CSafeLoader):
    """Unlike PyYAML's defaults: y and n are booleans, 1e3 is a number, and dates and 1:30 are text.

    The parser is libyaml, of which kubectl's is a port. Nodes are put together in Python, to count them.
    """

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(_TAG + tag, re.compile(f"({form})$")) for tag, form in _SCALARS.items()]
    }
    bool_values: ClassVar[dict[str, bool]] = {**yaml.SafeLoader.bool_values, "y": True, "n": False}
    yaml_constructors: ClassVar[dict[Any, Any]] = {}

    def __init__(self, content: bytes) -> None:
        yaml.CSafeLoader.__init__(self, content)
        Composer.__init__(self)
        self._values = self._depth = 0
        self._sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        event: Any = self.peek_event()
        before = self._values
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise _error(f"this is nested too deeply: the limit is {MAX_NESTING} levels", event)
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if not isinstance(event, yaml.AliasEvent):
            self._values += 1
            self._sizes[node] = self._values - before
        elif node in self._sizes:
            self._values += self._sizes[node]
        else:
            raise _error(f"the alias *{event.anchor} is inside what it stands for", event)
        if self._values > MAX_VALUES:
            raise _error(f"a file may hold {MAX_VALUES:,} values, with its aliases expanded", event)
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        tag = node.tag.replace(_TAG, "!!")
        if node.tag not in self.yaml_constructors:
            raise _error(
                f"YAML reads {tag} as a tag: put the text in quotes; Python's negation is `not`", node
            )
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise _error(f"this cannot be read as {tag}", node) from None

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


_Loader.yaml_constructors |= {
    **{_TAG + tag: yaml.SafeLoader.yaml_constructors[_TAG + tag] for tag in ("null", "bool", "str", "seq")},
    _TAG + "map": _Loader.construct_json_object,
    _TAG + "int": _Loader.construct_int,
    _TAG + "float": _Loader.construct_number,
}


def _error(problem: str, place: yaml.Node | yaml.Event) -> UnreadableYamlError:
    return UnreadableYamlError(problem, line_at(place))


def _as_yaml_escape(escape: re.Match[bytes]) -> bytes:
    return json.loads(b'"%b"' % escape[0]).encode("unicode_escape")  # type: ignore[no-any-return]


def read_documents(content: bytes) -> list[Document]:
    """Raises UnreadableYamlError."""
    if content.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{"):
        # JSON escapes an emoji as a pair of surrogates, which is the one thing in it that is not YAML.
        content = _ESCAPE.sub(_as_yaml_escape, content)
    loader, documents = _Loader(content), []
    try:
        while loader.check_node():
            root: Any = loader.get_node()
            documents.append(Document(loader.construct_document(root), root))
    except yaml.YAMLError as error:
        raise UnreadableYamlError(*describe_syntax_error(error, content)) from None
    except RecursionError:
        raise UnreadableYamlError("with its aliases expanded, this is nested too deeply", 1) from None
    return documents
