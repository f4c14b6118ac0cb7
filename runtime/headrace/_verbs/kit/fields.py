"""In an expression, an attribute of record data that is not called is a field."""

import ast
import functools
from collections.abc import Callable, Mapping
from typing import Any

from headrace._api.user_code.expressions import Expression
from headrace._serdes.stored.codec import SCALARS
from headrace._serdes.values.digits import Digits

_WITHOUT_FIELDS = SCALARS | {Digits, list, tuple}


def read_field(data: Any, name: str) -> Any:
    if type(data) is dict:
        return data.get(name)
    if type(data) in _WITHOUT_FIELDS:
        return None
    return data.get(name) if isinstance(data, Mapping) else getattr(data, name)


def with_field_access(
    expression: Expression, bind: Callable[[Any], str], names: Mapping[str, str] = {}
) -> str:
    """Rewrite an expression's source. `bind` gives a name by which the result can reach an object.

    `names` renames variables, to names that the expression does not use.
    """
    renamed = tuple((old, new) for old, new in names.items() if expression.reads(old))
    return _rewrite(expression, tuple(map(bind, _objects_for(expression))), renamed)


# Both are cached, since every task compiles the same expressions each time that it opens.
@functools.lru_cache(maxsize=2048)
def _objects_for(expression: Expression) -> tuple[Any, ...]:
    fields = {node.attr for node in ast.walk(expression.tree) if isinstance(node, ast.Attribute)}
    return (type, dict, read_field, *sorted(fields))


@functools.lru_cache(maxsize=2048)
def _rewrite(expression: Expression, names: tuple[str, ...], renamed: tuple[tuple[str, str], ...]) -> str:
    bind = dict(zip(_objects_for(expression), names, strict=True)).__getitem__
    tree = expression.tree
    local = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and type(node.ctx) is ast.Store}
    local |= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    tree, new_names = _Rewriter(expression.variables | local, bind).visit(tree), dict(renamed)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = new_names.get(node.id, node.id)
    return ast.unparse(tree)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, data_names: frozenset[str], bind: Callable[[Any], str]) -> None:
        self._data_names = data_names
        self._bind = bind

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if not isinstance(method := node.func, ast.Attribute):
            return self.generic_visit(node)
        node.func = method.value
        self.generic_visit(node)
        node.func = ast.Attribute(node.func, method.attr, ast.Load())
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        root = node.value
        while isinstance(root, ast.Attribute):
            root = root.value
        if isinstance(root, ast.Name) and root.id not in self._data_names:
            return node
        # Names, not string literals: before Python 3.12 an f-string cannot hold its own quotes.
        name, reader = self._bind(node.attr), self._bind(read_field)
        if not isinstance(node.value, ast.Name):
            return ast.Call(ast.Name(reader), [self.visit(node.value), ast.Name(name)], [])
        data, is_dict = node.value.id, f"{self._bind(type)}({node.value.id}) is {self._bind(dict)}"
        return ast.parse(f"{data}.get({name}) if {is_dict} else {reader}({data}, {name})", mode="eval").body
