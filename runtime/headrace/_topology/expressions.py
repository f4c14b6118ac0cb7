"""Parses and checks the Python expressions of a YAML topology. Nothing here runs one."""

import ast
import builtins
import symtable
import warnings
from dataclasses import dataclass

from headrace._errors import InvalidTopologyError
from headrace._spec.base import MAX_EXPRESSION_LENGTH
from headrace._spec.manifest import suggestion

MODULES = ("re", "math", "json", "datetime")
RECORD_VARIABLES = ("key", "value", "timestamp", "headers")
MAX_NESTING = 100

_MUTATING_METHODS = frozenset(
    "add append appendleft clear difference_update discard extend extendleft insert intersection_update "  # noqa: SIM905
    "pop popitem popleft remove reverse rotate setdefault sort subtract symmetric_difference_update "
    "update".split()
)
_OPAQUE_BUILTINS = frozenset({"eval", "exec", "getattr", "setattr", "delattr", "__import__"})


@dataclass(frozen=True)
class Expression:
    source: str
    variables: frozenset[str]
    """The record's variables that it reads."""
    may_mutate: bool

    def reads(self, variable: str) -> bool:
        return variable in self.variables

    @property
    def tree(self) -> ast.expr:
        return ast.parse(self.source, mode="eval").body


@dataclass(frozen=True)
class CodeNames:
    """What the inline module defines."""

    names: frozenset[str] = frozenset()
    open_ended: bool = False
    """A star import may define any name."""


def read_code_names(code: str | None) -> CodeNames:
    if code is None:
        return CodeNames()
    try:
        tree = _compile(code, "exec")
    except SyntaxError as error:
        raise InvalidTopologyError(f"spec.code, line {error.lineno or 1}: {error.msg}") from None
    symbols = symtable.symtable(code, "code", "exec").get_symbols()
    names = {symbol.get_name() for symbol in symbols if symbol.is_local() or symbol.is_declared_global()}
    star = any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(tree))
    return CodeNames(frozenset(names), star)


def parse_expression(source: str, variables: tuple[str, ...], code: CodeNames) -> Expression:
    """Check an expression over the given variables. Raises ValueError with the cause."""
    tree = parse_tree(source)
    text = ast.unparse(tree)
    free = _free_names(text)
    outer = free - set(variables)
    known = {*MODULES, *code.names, *vars(builtins)}
    if (unknown := sorted(outer - known)) and not code.open_ended:
        hint = suggestion(unknown[0], (*variables, *MODULES, *code.names))
        offered = ", ".join([*variables, "the names in spec.code"])
        raise ValueError(f"unknown name {unknown[0]!r}{hint}; here there are {offered}")
    opaque = outer & (code.names | _OPAQUE_BUILTINS) or outer - known
    return Expression(text, frozenset(free & set(variables)), bool(opaque) or _calls_mutator(tree))


def parse_tree(source: str) -> ast.expr:
    if len(source) > MAX_EXPRESSION_LENGTH:
        raise ValueError(f"an expression may have {MAX_EXPRESSION_LENGTH} characters: move this one to code")
    if not source.strip():
        raise ValueError("the expression is empty")
    try:
        # The brackets let an expression span lines and end in a comment.
        tree = _compile(f"({source}\n)", "eval")
    except SyntaxError as error:
        raise ValueError(f"{source.strip()[:80]!r} is not a Python expression: {error.msg}") from None
    assert isinstance(tree, ast.Expression)
    level: list[ast.AST] = [tree.body]
    for _ in range(MAX_NESTING):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise ValueError(f"an expression may be nested {MAX_NESTING} levels deep")
    return tree.body


def _compile(source: str, mode: str) -> ast.AST:
    try:
        with warnings.catch_warnings(action="ignore"):
            # Compiling finds what parsing lets through, such as a stray yield or return.
            compile(source, "<manifest>", mode, dont_inherit=True)
            return ast.parse(source, mode=mode)
    except (RecursionError, MemoryError):
        raise SyntaxError("it is nested too deeply") from None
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


def _calls_mutator(tree: ast.expr) -> bool:
    return any(
        isinstance(node, ast.Attribute) and (node.attr in _MUTATING_METHODS or node.attr.startswith("__"))
        for node in ast.walk(tree)
    )
