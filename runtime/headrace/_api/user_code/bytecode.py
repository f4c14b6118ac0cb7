"""What a Python function's bytecode shows: that it only computes a result, and which fields it reads.

Anything that is not known to be harmless counts against it, so a newer Python can only cost speed.
"""

import builtins
import datetime
import dis
import inspect
import math
import operator
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from types import CodeType, FunctionType
from typing import Any

_DEEPEST_CALL = 3
_HARMLESS_OPERATION = re.compile(
    r"RESUME|NOP|NOT_TAKEN|EXTENDED_ARG|COPY|SWAP|PUSH_NULL|POP_TOP|POP_ITER|TO_BOOL|KW_NAMES|PRECALL"
    r"|LOAD_(CONST|SMALL_INT|FAST\w*|GLOBAL|DEREF|CLOSURE|ATTR|METHOD)|STORE_FAST\w*|COPY_FREE_VARS|MAKE_CELL"
    r"|BINARY_(OP|SUBSCR|SLICE)|UNARY_\w+|COMPARE_OP|CONTAINS_OP|IS_OP|BUILD_\w+|FORMAT_\w+|CONVERT_VALUE"
    r"|LIST_(APPEND|EXTEND|TO_TUPLE)|SET_(ADD|UPDATE)|MAP_ADD|DICT_(UPDATE|MERGE)|UNPACK_\w+"
    r"|(POP_)?JUMP\w*|GET_ITER|FOR_ITER|END_FOR|RETURN_(VALUE|CONST)|RERAISE"
    r"|CALL(_KW|_FUNCTION_EX|_INTRINSIC_1)?|MAKE_FUNCTION|SET_FUNCTION_ATTRIBUTE"
)
# Reading an iterator changes it, so nothing here gives one, and generators are not among the operations.
_BUILTINS = (
    "abs all any bool bytes chr dict divmod float format frozenset int isinstance len list max min ord range "
    "repr round set sorted str sum tuple"
)
_HARMLESS_OBJECTS = {
    id(each)
    for each in (
        *(getattr(builtins, name) for name in _BUILTINS.split()),
        *(
            operator.add,
            operator.sub,
            operator.mul,
            operator.or_,
            Decimal,
            datetime,
            datetime.datetime,
            math,
            re,
        ),
    )
}
_UNCHANGING = (bool, int, float, str, bytes, Decimal, re.Pattern, datetime.date, datetime.timedelta)
_HARMLESS_METHODS = frozenset(
    "ceil decode encode endswith exp findall floor format fullmatch get group isalpha isdigit isfinite "  # noqa: SIM905
    "items join keys log lower lstrip match replace rstrip search split sqrt startswith strip upper "
    "values UTC date datetime fromisoformat fromtimestamp isoformat strftime strptime".split()
)
_DEFERRED = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR | inspect.CO_ITERABLE_COROUTINE


def only_computes(function: object, depth: int = 0) -> bool:
    """Whether it changes no object, keeps none, and gives none that something else could change."""
    if id(function) in _HARMLESS_OBJECTS:
        return True
    if type(function) is not FunctionType or depth > _DEEPEST_CALL:
        return False
    steps = [step for code in _with_nested(function.__code__) for step in dis.get_instructions(code)]
    if function.__code__.co_flags & _DEFERRED or not all(map(_changes_nothing, steps)):
        return False
    # Bytecode does not say which attribute a call is of.
    attributes = {step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
    if attributes - _HARMLESS_METHODS and any(_is_a_call(step) for step in steps):
        return False
    scope = vars(builtins) | function.__globals__
    try:
        reached = [
            *(scope[step.argval] for step in steps if step.opname == "LOAD_GLOBAL"),
            *(cell.cell_contents for cell in function.__closure__ or ()),
            *(function.__defaults__ or ()),
            *(function.__kwdefaults__ or {}).values(),
        ]
    except (KeyError, ValueError):
        return False
    return all(is_harmless(each, depth + 1) for each in reached)


def is_harmless(reached: object, depth: int = 0) -> bool:
    """Whether a function that only computes may use this object from outside it."""
    return _is_constant(reached) or only_computes(reached, depth)


def fields_read_by(function: Callable[..., Any], position: int) -> set[str] | None:
    """The names in `argument["name"]` and `argument.get("name")`. None if the argument has another use.

    The function must be one that only computes.
    """
    code = function.__code__ if type(function) is FunctionType else None
    if code is None or position >= code.co_argcount or code.co_varnames[position] in code.co_cellvars:
        return None
    argument, fields = code.co_varnames[position], set()
    steps = [step for step in dis.get_instructions(code) if step.opname not in ("EXTENDED_ARG", "PRECALL")]
    for place, step in enumerate(steps):
        # One instruction may stand for two, and then names both variables.
        names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
        if "FAST" not in step.opname or argument not in names:
            continue
        field = _field_in(steps[place + 1 : place + 5])
        if field is None or "LOAD_FAST" not in step.opname or names.index(argument) != len(names) - 1:
            return None
        fields.add(field)
    return fields


def _field_in(following: list[dis.Instruction]) -> str | None:
    match [(step.opname, step.argrepr if step.opname == "BINARY_OP" else step.argval) for step in following]:
        case [("LOAD_CONST", str(name)), ("BINARY_SUBSCR", _) | ("BINARY_OP", "[]"), *_]:
            return name
        case [("LOAD_ATTR" | "LOAD_METHOD", "get"), ("LOAD_CONST", str(name)), *rest]:
            match rest:
                case [("CALL", 1), *_] | [("LOAD_CONST" | "LOAD_SMALL_INT", _), ("CALL", 2)]:
                    return name
    return None


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _changes_nothing(step: dis.Instruction) -> bool:
    changes_in_place = step.opname == "BINARY_OP" and step.argrepr.endswith("=")
    return not changes_in_place and _HARMLESS_OPERATION.fullmatch(step.opname) is not None


def _is_a_call(step: dis.Instruction) -> bool:
    return step.opname.startswith("CALL") and step.opname != "CALL_INTRINSIC_1"


def _is_constant(data: object) -> bool:
    """None is not: it often stands for an object that is made later."""
    if type(data) is tuple or type(data) is frozenset:
        return all(map(_is_constant, data))
    return type(data) in _UNCHANGING
