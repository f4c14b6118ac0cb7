"""What the steps see of a source's values. The rest need not be decoded, or encoded again."""

import ast

from headrace._api.user_code.expressions import Expression
from headrace._api.user_code.functions import Function
from headrace._compile.graph import nodes
from headrace._compile.plan.plan import Plan

_REPLACE_THE_VALUE = ("map_values", "flat_map_values", "map", "flat_map")
_KEEP_THE_VALUE = ("filter", "select_key", "peek")


class _WholeValue(Exception):
    pass


def fields_read(plan: Plan, source: nodes.Reader) -> set[str] | None:
    """None if a value may be stored, written, or handed to a function whole."""
    if not plan.settings.optimize or not isinstance(source, nodes.Source):
        return None
    try:
        return _fields_of(plan, source.functions()) | _fields_below(plan, source)
    except _WholeValue:
        return None


def writes_values_as_read(plan: Plan, writer: nodes.Writer) -> bool:
    """Whether each value that comes to it is the unchanged JSON of the record at hand."""
    if not plan.settings.optimize or writer.id < 0 or writer.value_serde != "json":
        return False
    own = plan.graph[writer.id]
    above = plan.graph.ancestors(own)
    functions = (function for node in (own, *above) for function in node.functions())
    return all(map(_keeps_the_json, above)) and all(map(plan.only_computes, functions))


def _keeps_the_json(node: nodes.Node) -> bool:
    if isinstance(node, nodes.Fused):
        return all(transform.kind in _KEEP_THE_VALUE for transform in node.transforms)
    if isinstance(node, nodes.Source):
        return node.value_serde == "json" and node.envelope is None
    return isinstance(node, nodes.Merge)


def _fields_below(plan: Plan, source: nodes.Source) -> set[str]:
    fields: set[str] = set()
    for node in plan.graph.descendants(source, through=lambda node: not _ends_the_value(node)):
        if isinstance(node, nodes.Fused):
            for transform in node.transforms:
                if transform.function is None:
                    raise _WholeValue
                fields |= _fields_of(plan, transform.functions())
                if transform.kind in _REPLACE_THE_VALUE:
                    break
        elif not node.keeps_values or (isinstance(node, nodes.Writer) and writes_values_as_read(plan, node)):
            fields |= _fields_of(plan, node.functions())
        elif not isinstance(node, nodes.Merge):
            raise _WholeValue
    return fields


def _ends_the_value(node: nodes.Node) -> bool:
    if isinstance(node, nodes.Fused):
        return any(transform.kind in _REPLACE_THE_VALUE for transform in node.transforms)
    return not isinstance(node, nodes.Merge)


def _fields_of(plan: Plan, functions: list[Function]) -> set[str]:
    fields: set[str] = set()
    for function in functions:
        if not plan.only_computes(function):
            raise _WholeValue
        if not isinstance(function, Expression):
            if function.fields is None:
                raise _WholeValue
            fields |= function.fields
            continue
        parts = list(ast.walk(function.tree))
        called = {part.func for part in parts if isinstance(part, ast.Call)}
        named = [
            name for part in parts if part not in called and (name := _field_of_the_value(part)) is not None
        ]
        if len(named) < sum(map(_is_the_value, parts)):
            raise _WholeValue
        fields.update(named)
    return fields


def _field_of_the_value(part: ast.AST) -> str | None:
    match part:
        case ast.Attribute(data, name) | ast.Subscript(data, ast.Constant(str(name))) if _is_the_value(data):
            return name
    return None


def _is_the_value(part: ast.AST) -> bool:
    return isinstance(part, ast.Name) and part.id == "value"
