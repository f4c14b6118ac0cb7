"""The user's functions of a mapAsync or mapBatch step, ready to be called off the main loop."""

from collections.abc import Callable
from typing import Any

from headrace._api.user_code.async_functions import dotted_names, is_async, named_objects
from headrace._api.user_code.functions import Function, PythonFunction
from headrace._compile.graph.nodes import Call
from headrace._errors import InvalidTopologyError
from headrace._outside.calls import CallFunctions
from headrace._verbs.kit.codegen import RECORD, FunctionWriter, compile_function
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.failures import StepError


def call_functions(node: Call, context: Context) -> CallFunctions:
    def compiled(function: Function, *parameters: str) -> Callable[..., Any]:
        writer = FunctionWriter(context, parameters)
        windowed = node.windowed and node.size is None and "key" in parameters
        writer.line(f"return {writer.bare_call(function, windowed)}")
        return writer.finish()

    # With no `open`, an expression's `client` is a name in spec.code.
    client = "client" if node.open or isinstance(node.close, PythonFunction) else "_hr_client"
    known = "context" if isinstance(node.function, PythonFunction) else "_hr_context"
    return CallFunctions(
        compiled(node.function, client, *RECORD, known),
        not _is_known_to_be_async(node.function, context),
        None if node.open is None else compiled(node.open),
        None if node.close is None else compiled(node.close, client),
        _exception_classes(node, context),
    )


def _is_known_to_be_async(function: Function, context: Context) -> bool:
    """Any other may block, and so runs in the pool. If it then gives an awaitable, that is awaited too."""
    if isinstance(function, PythonFunction):
        return is_async(function.function)
    names = set(dotted_names(function.tree))
    return "asyncio.run" not in names and any(map(is_async, named_objects(names, context.plan.namespace)))


def _exception_classes(node: Call, context: Context) -> tuple[type[BaseException], ...]:
    if node.unavailable_on is None:
        return ()
    try:
        given = compile_function(context, node.step, node.unavailable_on, False, ())()
    except StepError as error:
        raise InvalidTopologyError(f"{node.step}: {error.cause}") from error.__cause__
    classes = tuple(given) if isinstance(given, tuple | list) else (given,)
    if not all(isinstance(each, type) and issubclass(each, BaseException) for each in classes):
        raise InvalidTopologyError(f"{node.step}: unavailableOn takes exception classes, not {given!r:.60}")
    return classes
