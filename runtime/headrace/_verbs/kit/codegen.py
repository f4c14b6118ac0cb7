"""Writes Python functions around user functions, so that a record pays for as few calls as possible."""

import ast
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, CoroutineType
from typing import Any

from headrace._api.user_code.async_functions import refuse_result
from headrace._api.user_code.expressions import Expression
from headrace._api.user_code.functions import Function, PythonFunction
from headrace._errors import InvalidTopologyError
from headrace._meters.code import file_for
from headrace._serdes.records import headers_as_text
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.failures import StepError
from headrace._verbs.kit.fields import with_field_access

RECORD = ("key", "value", "timestamp", "headers")
# These bind names, or read variables after the next step has changed them.
_NEEDS_OWN_SCOPE = (ast.NamedExpr, ast.GeneratorExp, ast.Lambda)


class FunctionWriter:
    """Collects the body of one function. Its own names start with _hr_, to stay clear of the user's."""

    def __init__(self, context: Context, parameters: tuple[str, ...] = RECORD) -> None:
        self._context = context
        self._parameters = parameters
        self._lines: list[str] = []
        self._steps: list[str | None] = [None, None]
        self.step: str | None = None
        """Whose time the next lines take."""
        self._depth = 2
        self._bound: dict[int, tuple[str, Any]] = {}

    def bind(self, target: Any) -> str:
        return self._bound.setdefault(id(target), (f"_hr_{len(self._bound)}", target))[0]

    def line(self, text: str) -> None:
        self._lines.append("    " * self._depth + text)
        self._steps += [self.step] * (text.count("\n") + 1)

    def open_block(self, header: str) -> None:
        """Put all later lines inside a loop or a condition."""
        self.line(header)
        self._depth += 1

    @contextmanager
    def blaming(self, step: str) -> Iterator[None]:
        """An exception from the lines written inside is the step's failure."""
        self.step = step
        self.open_block("try:")
        yield
        self._depth -= 1
        self.line(f"except {self.bind(Exception)} as _hr_error:")
        self.line(f"    raise {self.bind(StepError)}({self.bind(step)}) from _hr_error")

    def call(self, function: Function, windowed: bool = False) -> str:
        """The source of an expression that evaluates the user's function."""
        source = self.bare_call(function, windowed)
        if not function.may_mutate:
            # It calls none of the user's code.
            return source
        is_plain = f"{self.bind(type)}(_hr_result := {source}) is not {self.bind(CoroutineType)}"
        return f"(_hr_result if {is_plain} else {self.bind(refuse_result)}(_hr_result))"

    def bare_call(self, function: Function, windowed: bool = False) -> str:
        """The same, for a step that awaits the result."""
        if isinstance(function, PythonFunction):
            context = f"{self.bind(self._context.record_context)}(timestamp, headers)"
            made = {} if "context" in self._parameters else {"context": context}
            arguments = (made.get(name, name) for name in function.parameters)
            return f"{self.bind(function.function)}({', '.join(arguments)})"
        given = {"headers": f"{self.bind(headers_as_text)}(headers)"}
        if windowed:
            given |= {"key": "key.key", "window": "key"}
        if not function.variables & given.keys() and not _needs_own_scope(function):
            return f"({with_field_access(function, self.bind)})"
        variables = tuple(sorted(function.variables))
        inner = FunctionWriter(self._context, variables)
        inner.line(f"return ({with_field_access(function, inner.bind)})")
        return f"{self.bind(inner.finish())}({', '.join(given.get(name, name) for name in variables)})"

    def finish(self) -> Callable[..., Any]:
        names = [name for name, _ in self._bound.values()]
        header = f"def make({', '.join(names)}):\n    def step({', '.join(self._parameters)}):"
        defined: dict[str, Any] = {}
        exec(
            _compile("\n".join([header, *self._lines, "    return step"]), file_for(self._steps)),
            self._context.plan.namespace,
            defined,
        )
        function: Callable[..., Any] = defined["make"](*(target for _, target in self._bound.values()))
        return function


def compile_function(
    context: Context, step: str, function: Function, windowed: bool, parameters: tuple[str, ...] = RECORD
) -> Callable[..., Any]:
    """A function of `parameters` that returns the user's result, or raises StepError."""
    writer = FunctionWriter(context, parameters)
    with writer.blaming(step):
        writer.line(f"return {writer.call(function, windowed)}")
    return writer.finish()


def evaluate_callable(context: Context, step: str, function: Function) -> Callable[..., Any]:
    """The class or function that a step names."""
    try:
        found = compile_function(context, step, function, False, ())()
    except StepError as error:
        raise InvalidTopologyError(f"{step}: {error.cause}") from error.__cause__
    if not callable(found):
        raise InvalidTopologyError(f"{step}: expected a class or a function, and got {found!r:.60}")
    return found  # type: ignore[no-any-return]


@functools.lru_cache(maxsize=2048)
def _needs_own_scope(expression: Expression) -> bool:
    return any(isinstance(node, _NEEDS_OWN_SCOPE) for node in ast.walk(expression.tree))


@functools.lru_cache(maxsize=2048)
def _compile(source: str, file: str) -> CodeType:
    return compile(source, file, "exec", dont_inherit=True)
