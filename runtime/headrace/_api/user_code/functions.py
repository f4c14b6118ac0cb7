"""User functions, as the graph holds them: an expression from YAML, or a Python callable."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

from headrace._api.user_code.async_functions import refuse_async, refuse_async_processor
from headrace._api.user_code.bytecode import fields_read_by, only_computes
from headrace._api.user_code.expressions import Expression

K = TypeVar("K")
V = TypeVar("V")
R_co = TypeVar("R_co", covariant=True)

Signatures = tuple[tuple[str, ...], ...]
"""The parameter lists that a verb accepts, the usual one first."""

KEY_AND_VALUE: Signatures = (("key", "value"), ("value",))
VALUE: Signatures = (("value",), ("key", "value"))


@dataclass(frozen=True)
class RecordContext:
    """What is known of a record beside its key and value."""

    timestamp: int
    headers: Mapping[str, str | None]
    topic: str | None
    """Where the task read the record; None for output that time caused, such as a closing window."""
    partition: int
    offset: int | None


@dataclass(frozen=True)
class WithContext(Generic[K, V, R_co]):
    """Wraps a function of (key, value, context), for any step that takes a function of a record."""

    function: Callable[[K, V, RecordContext], R_co]


@dataclass(frozen=True)
class PythonFunction:
    function: Callable[..., Any]
    parameters: tuple[str, ...]
    may_mutate: bool = True
    parts: tuple[Callable[..., Any], ...] = ()
    """The user's functions, if `function` is ours and only hands them its arguments."""

    def reads(self, variable: str) -> bool:
        return variable in self.parameters

    def only_computes(self, _namespace: Mapping[str, object]) -> bool:
        """On plain data, that is. Beside code that makes other objects, it may still mutate those."""
        return all(map(only_computes, self.parts or [self.function]))

    @cached_property
    def fields(self) -> set[str] | None:
        """Those that it reads of the value, if it only computes. None if it may see more."""
        if not self.reads("value"):
            return set()
        read = [
            fields_read_by(each, self.parameters.index("value")) for each in self.parts or [self.function]
        ]
        return None if None in read else set[str]().union(*filter(None, read))


Function = Expression | PythonFunction

METADATA_HINT = "read the topic as a stream, put it into the value, and then use toTable"


def reads_metadata(function: Function) -> bool:
    return any(map(function.reads, ("timestamp", "headers", "context")))


def as_function(given: object, signatures: Signatures, awaited: bool = False) -> Function:
    """Match a callable to the signature with as many parameters. Raises ValueError if none has."""
    if isinstance(given, Expression | PythonFunction):
        return given
    if isinstance(given, WithContext):
        if not (whole := next((each for each in signatures if each[-2:] == ("key", "value")), None)):
            raise ValueError("WithContext is for steps whose function takes one record")
        return as_function(given.function, ((*whole, "context"),), awaited)
    if not callable(given):
        raise ValueError(f"expected a function, and got {given!r:.60}")
    if not awaited:
        refuse_async(given)
    try:
        signature = inspect.signature(given)
    except ValueError:
        # Many built-ins, such as int and max, publish no signature.
        return PythonFunction(given, signatures[0])
    for parameters in signatures:
        try:
            signature.bind(*parameters)
        except TypeError:
            continue
        return PythonFunction(given, parameters)
    accepted = " or ".join(f"({', '.join(parameters)})" for parameters in signatures)
    raise ValueError(f"the function must take {accepted}, and it takes {signature}")


def as_constant(given: object) -> Function:
    """A function of no arguments that gives the user's class or function."""
    if isinstance(given, Expression):
        return replace(given, may_mutate=True)
    if not callable(given):
        raise ValueError(f"expected a class or a function, and got {given!r:.60}")
    refuse_async_processor(given)
    return PythonFunction(lambda: given, ())


def select_fields(fields: Mapping[str, Callable[[Any], Any]]) -> PythonFunction:
    if not fields or not all(map(callable, fields.values())):
        raise ValueError("give at least one field, each with a function of the value")
    for field in fields.values():
        refuse_async(field)
    fields = {**fields}
    return PythonFunction(
        lambda value: {name: field(value) for name, field in fields.items()},
        ("value",),
        parts=tuple(fields.values()),
    )
