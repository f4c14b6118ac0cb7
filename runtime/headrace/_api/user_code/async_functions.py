"""Refuses async functions in steps that never await, where one would not run, or as a filter pass all."""

import ast
import builtins
import functools
import inspect
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NoReturn

_PROCESSOR_METHODS = ("init", "process", "close")


def async_fault(name: str) -> str:
    return (
        f"{name} is async, and this step would never await it. Call it in a mapAsync step, and use its "
        "result in this one"
    )


def refuse_async(function: object) -> None:
    """Raises ValueError."""
    if is_async(function):
        raise ValueError(async_fault(_name(function)))


def refuse_async_processor(processor: object) -> None:
    """Takes a processor, its class, or a function that makes one. Raises ValueError."""
    refuse_async(processor)
    for method in _PROCESSOR_METHODS:
        refuse_async(getattr(_inside_partials(processor), method, None))


def refuse_result(result: Any) -> NoReturn:
    """For what a plain function has returned from an async one, which no earlier check can see."""
    if inspect.iscoroutine(result):
        result.close()
    raise TypeError(async_fault(result.__qualname__))


def async_definitions(module: ast.AST) -> frozenset[str]:
    """The names that are surely async, without running the code. A decorator may make one plain."""
    names = {node.name for node in ast.iter_child_nodes(module) if isinstance(node, ast.AsyncFunctionDef)}
    for node in ast.walk(module):
        match node:
            case ast.AsyncFunctionDef(name, decorator_list=[_, *_]) | ast.FunctionDef(name):
                names.discard(name)
            case ast.Name(name, ast.Store()):
                names.discard(name)
    return frozenset(names)


def unawaited_names(tree: ast.expr) -> Iterator[str]:
    """The dotted names that an expression calls or gives, but not those it hands to, say, asyncio.run."""
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Call) and not _is_built_in(node.func):
            pending.append(node.func)
        elif (name := _dotted(node)) is not None:
            yield name
        else:
            pending.extend(ast.iter_child_nodes(node))


def named_objects(names: Iterable[str], namespace: Mapping[str, Any]) -> Iterator[object]:
    """Looks each dotted name up in code that has run. None for one that is not there."""
    for name in names:
        first, *attributes = name.split(".")
        found = namespace.get(first)
        for attribute in attributes:
            # A property must not run.
            found = inspect.getattr_static(found, attribute, None)
        yield getattr(found, "__func__", found) if isinstance(found, staticmethod | classmethod) else found


def dotted_names(tree: ast.expr) -> Iterator[str]:
    return filter(None, map(_dotted, ast.walk(tree)))


def _is_built_in(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and node.id in vars(builtins)


def _dotted(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(owner, name) if start := _dotted(owner):
            return f"{start}.{name}"
    return None


def _inside_partials(function: object) -> object:
    while isinstance(function, functools.partial):
        function = function.func
    return function


def is_async(function: object) -> bool:
    function = _inside_partials(function)
    return callable(function) and any(
        inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each)
        for each in (function, type(function).__call__)
    )


def _name(function: object) -> str:
    function = _inside_partials(function)
    return str(getattr(function, "__qualname__", type(function).__qualname__)).rpartition("<locals>.")[2]
