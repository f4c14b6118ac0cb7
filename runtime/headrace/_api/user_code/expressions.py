"""Parses and checks the Python expressions of a YAML topology. Nothing here runs one."""

import ast
import builtins
import re
import symtable
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass

from headrace._api.user_code.async_functions import async_definitions, async_fault, unawaited_names
from headrace._api.user_code.bytecode import is_harmless
from headrace._errors import BadValueError, InvalidTopologyError
from headrace.model.base import MAX_EXPRESSION_LENGTH
from headrace.model.spelling import suggestion

MODULES = ("re", "math", "json", "datetime")
RECORD_VARIABLES = ("key", "value", "timestamp", "headers")
MAX_NESTING = 100

_MUTATING_METHODS = frozenset(
    "add append appendleft clear difference_update discard extend extendleft insert intersection_update "  # noqa: SIM905
    "pop popitem popleft remove reverse rotate setdefault sort subtract symmetric_difference_update "
    "update".split()
)
_OPAQUE_BUILTINS = frozenset(
    {"eval", "exec", "getattr", "setattr", "delattr", "__import__", "locals", "vars"}
)
_GIVE_ITERATORS = frozenset({"enumerate", "filter", "finditer", "iter", "map", "reversed", "zip"})
_ALWAYS_KNOWN = frozenset({*MODULES, *vars(builtins)})
_BUILTIN_NAMES = [
    name for name in vars(builtins) if name.isalpha() and not name.endswith(("Error", "Warning"))
]
# Python's own words would name the brackets that are put around an expression.
_BRACKET_FAULT = re.compile("^(unmatched|closing parenthesis)|was never closed")


@dataclass(frozen=True)
class Expression:
    source: str
    variables: frozenset[str]
    """The record's variables that it reads."""
    may_mutate: bool

    def reads(self, variable: str) -> bool:
        return variable in self.variables

    def only_computes(self, namespace: Mapping[str, object]) -> bool:
        """Once spec.code has run, what it defined may turn out to be harmless."""
        if not self.may_mutate:
            return True
        names = _free_names(self.source) - self.variables
        own = {name for name in names if name in namespace and not _is_our_module(name, namespace)}
        return (
            names - own <= _ALWAYS_KNOWN - _OPAQUE_BUILTINS - _GIVE_ITERATORS
            and all(is_harmless(namespace[name]) for name in own)
            and not _calls_mutator(tree := self.tree)
            and not any(map(_gives_an_iterator, ast.walk(tree)))
        )

    @property
    def tree(self) -> ast.expr:
        return ast.parse(self.source, mode="eval").body

    def unawaited_names(self) -> list[str]:
        """The names from outside the expression that must not be async."""
        outer = _free_names(self.source) - self.variables
        return [name for name in unawaited_names(self.tree) if name.partition(".")[0] in outer]


@dataclass(frozen=True)
class CodeNames:
    """What the inline module defines."""

    names: frozenset[str] = frozenset()
    open_ended: bool = False
    """A star import may define any name."""
    async_names: frozenset[str] = frozenset()


def read_code_names(code: str | None) -> CodeNames:
    if code is None:
        return CodeNames()
    try:
        tree = _compile(code, "exec")
    except SyntaxError as error:
        raise InvalidTopologyError(f"spec.code, line {error.lineno or 1}: {error.msg}") from None
    with warnings.catch_warnings(action="ignore"):
        symbols = symtable.symtable(code, "code", "exec").get_symbols()
    names = {symbol.get_name() for symbol in symbols if symbol.is_local() or symbol.is_declared_global()}
    star = any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(tree))
    return CodeNames(frozenset(names), star, async_definitions(tree))


def parse_expression(source: str, variables: tuple[str, ...], code: CodeNames) -> Expression:
    """Check an expression over the given variables. Raises ValueError with the cause."""
    tree = parse_tree(source)
    try:
        text = ast.unparse(tree)
        free = _free_names(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise BadValueError(
            f"{source!r:.80} cannot be used ({error}): move it to spec.code", source
        ) from None
    for node in ast.walk(tree):
        if isinstance(node, ast.NamedExpr) and node.target.id in variables:
            raise BadValueError(f":= cannot assign to {node.target.id}: choose another name", source)
    outer = free - set(variables)
    unknown = sorted(outer - code.names - _ALWAYS_KNOWN)
    if unknown and not code.open_ended:
        hint = suggestion(unknown[0], (*variables, *MODULES, *sorted(code.names), *_BUILTIN_NAMES))
        offered = ", ".join([*variables, "the names in spec.code"])
        raise BadValueError(f"unknown name {unknown[0]!r:.100}{hint}; here there are {offered}", source)
    if (async_names := outer & code.async_names) and (
        found := async_names.intersection(unawaited_names(tree))
    ):
        raise BadValueError(async_fault(min(found)), source)
    opaque = unknown or outer & code.names or outer & _OPAQUE_BUILTINS
    return Expression(text, frozenset(free & set(variables)), bool(opaque) or _calls_mutator(tree))


def parse_tree(source: str) -> ast.expr:
    if len(source) > MAX_EXPRESSION_LENGTH:
        limit = f"an expression may have {MAX_EXPRESSION_LENGTH:,} characters"
        raise BadValueError(f"{limit}: move this one to spec.code", source)
    if all(line.lstrip()[:1] in ("", "#") for line in source.splitlines()):
        raise BadValueError("the expression is empty", source)
    try:
        # The brackets let an expression span lines and end in a comment.
        tree = _compile(f"({source}\n)", "eval")
        # Another kind of bracket shows up `a) + (b`, which only the first pair would balance.
        _compile(f"[{source}\n]", "eval")
    except SyntaxError as error:
        cause = "its brackets do not match" if _BRACKET_FAULT.search(error.msg) else error.msg
        if source.count("(") > source.count(")"):
            cause += ". Inside {...}, YAML ends it at a comma, unless you put it in quotes"
        if cause.startswith("'await'"):
            cause = "leave out `await`. A mapAsync step awaits what its expression gives"
        raise BadValueError(f"{source.strip()[:80]!r} is not a Python expression: {cause}", source) from None
    assert isinstance(tree, ast.Expression)
    level: list[ast.AST] = [tree.body]
    for _ in range(MAX_NESTING):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise BadValueError(f"an expression may be nested {MAX_NESTING} levels deep", source)
    return tree.body


def _compile(source: str, mode: str) -> ast.AST:
    try:
        with warnings.catch_warnings(action="ignore"):
            # Compiling finds what parsing lets through, such as a stray yield or return.
            compile(source, "<manifest>", mode, dont_inherit=True)
            return ast.parse(source, mode=mode)
    except (RecursionError, MemoryError):
        raise SyntaxError("it is too large, or nested too deeply") from None
    except ValueError as error:
        raise SyntaxError(str(error)) from None


def _free_names(source: str) -> set[str]:
    tables = [symtable.symtable(f"lambda: ({source})", "expression", "eval")]
    for table in tables:
        tables.extend(table.get_children())
    names = {symbol.get_name() for table in tables for symbol in table.get_symbols() if symbol.is_global()}
    # Python 3.12 folds a comprehension's scope into its parent's, which can hide a variable of one name.
    for node in ast.walk(ast.parse(source, mode="eval")):
        if isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp):
            inside = ast.walk(node.generators[0].iter)
            names |= {name.id for name in inside if isinstance(name, ast.Name)} & set(RECORD_VARIABLES)
    return names


def _is_our_module(name: str, namespace: Mapping[str, object]) -> bool:
    return name in MODULES and namespace[name] is sys.modules.get(name)


def _gives_an_iterator(node: ast.AST) -> bool:
    return isinstance(node, ast.GeneratorExp) or (
        isinstance(node, ast.Attribute) and node.attr in _GIVE_ITERATORS
    )


def _calls_mutator(tree: ast.expr) -> bool:
    return any(map(_mutates, ast.walk(tree)))


def _mutates(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
        # It is the target of a comprehension.
        return True
    return isinstance(node, ast.Attribute) and (node.attr in _MUTATING_METHODS or node.attr.startswith("__"))
