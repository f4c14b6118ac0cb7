"""Writes Python functions around user functions, so that a record pays for as few calls as possible."""

import ast
import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import CodeType, CoroutineType
from typing import Any, NamedTuple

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
# Python compiles at most 20 nested blocks. Each step writes those below it again, so a long run is cut too.
_DEEPEST_INLINED, _MOST_LINES_INLINED = 16, 200

Body = Callable[["FunctionWriter"], None]
"""Writes what takes the record in the variables of RECORD. It may assign to key and value, but not return."""


class _Inlinable(NamedTuple):
    body: Body
    depth: int
    lines: int
    needs_wiring: bool = False


class FunctionWriter:
    """Collects the body of one function. Its own names start with _hr_, to stay clear of the user's.

    `is_wired` says that the function is made anew whenever the task's steps are connected.
    """

    def __init__(
        self, context: Context, parameters: tuple[str, ...] = RECORD, is_wired: bool = False
    ) -> None:
        self.is_wired = is_wired
        self._context = context
        self._parameters = parameters
        self._lines: list[str] = []
        self._steps: list[str | None] = [None, None]
        self.step: str | None = None
        """Whose time the next lines take."""
        self._depth = self._deepest = 2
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
        self._deepest = max(self._deepest, self._depth)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        depth = self._depth
        self.open_block(header)
        yield
        self._depth = depth

    def hand_on(self, receiver: Callable[..., None]) -> None:
        """Give the record to what takes it next, with no call if that can be written in."""
        inlinable, depth = getattr(receiver, "inlinable", None), self._depth
        if (
            inlinable is None
            or (inlinable.needs_wiring and not self.is_wired)
            or depth + inlinable.depth > _DEEPEST_INLINED
            or len(self._lines) + inlinable.lines > _MOST_LINES_INLINED
        ):
            return self.line(f"{self.bind(receiver)}({', '.join(RECORD)})")
        inlinable.body(self)
        self._depth = depth
        return None

    @contextmanager
    def blaming(self, step: str, doing: str = "") -> Iterator[None]:
        """An exception from the lines written inside is the step's failure."""
        self.step = step
        with self.block("try:"):
            yield
        self.line(f"except {self.bind(Exception)} as _hr_error:")
        self.line(f"    raise {self.bind(StepError)}({step!r}, {doing!r}) from _hr_error")

    def call(self, function: Function, windowed: bool = False, names: Mapping[str, str] = {}) -> str:
        """The source of an expression that evaluates the user's function.

        `names` gives the variables that hold its arguments, where those are called otherwise.
        """
        source = self.bare_call(function, windowed, names)
        if self._context.plan.only_computes(function):
            # It calls nothing that could be async.
            return source
        is_plain = f"{self.bind(type)}(_hr_result := {source}) is not {self.bind(CoroutineType)}"
        return f"(_hr_result if {is_plain} else {self.bind(refuse_result)}(_hr_result))"

    def bare_call(self, function: Function, windowed: bool = False, names: Mapping[str, str] = {}) -> str:
        """The same, for a step that awaits the result."""
        if isinstance(function, PythonFunction):
            given = {**names}
            if "context" in function.parameters and "context" not in self._parameters:
                given["context"] = f"{self.bind(self._context.record_context)}(timestamp, headers)"
            arguments = (given.get(name, name) for name in function.parameters)
            return f"{self.bind(function.function)}({', '.join(arguments)})"
        given = {"headers": f"{self.bind(headers_as_text)}(headers)"} if function.reads("headers") else {}
        if windowed:
            given |= {"key": "key.key", "window": "key"}
        if not function.variables & given.keys() and not _needs_own_scope(function):
            return f"({with_field_access(function, self.bind, names)})"
        variables, given = tuple(sorted(function.variables)), {**names, **given}
        inner = FunctionWriter(self._context, variables)
        inner.line(f"return ({with_field_access(function, inner.bind)})")
        return f"{self.bind(inner.finish())}({', '.join(given.get(name, name) for name in variables)})"

    def finish_inlinable(self, body: Body) -> Callable[..., None]:
        """A function of a record, whose body `hand_on` can also write into another."""
        body(self)
        function: Any = self.finish()
        function.inlinable = _Inlinable(body, self._deepest - 2, len(self._lines))
        return function  # type: ignore[no-any-return]

    def finish(self) -> Callable[..., Any]:
        names = [name for name, _ in self._bound.values()]
        header = f"def make({', '.join(names)}):\n    def _hr_step({', '.join(self._parameters)}):"
        defined: dict[str, Any] = {}
        exec(
            _compile("\n".join([header, *self._lines, "    return _hr_step"]), file_for(self._steps)),
            self._context.plan.namespace,
            defined,
        )
        function: Callable[..., Any] = defined["make"](*(target for _, target in self._bound.values()))
        return function


def through(function: Any, body: Body) -> Callable[..., None]:
    """For a function that passes records to whatever is connected. Wired functions take `body` instead."""
    function.inlinable = _Inlinable(body, 0, 0, needs_wiring=True)
    return function  # type: ignore[no-any-return]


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
