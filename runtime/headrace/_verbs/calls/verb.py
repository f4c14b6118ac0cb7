"""The options of mapAsync and mapBatch."""

from dataclasses import replace
from typing import Any

from pydantic import Field

from headrace._verbs.kit.scope import Scope
from headrace._verbs.kit.verb import Verb
from headrace.model.base import Duration, Expr, Model

MAX_CONCURRENCY, MAX_BATCH, MAX_RETRIES = 10_000, 100_000, 100


class _CallOptions(Model):
    retries: int = Field(0, ge=0, le=MAX_RETRIES)
    """How often a call that fails or times out is tried again, with backoff, before it follows onError."""
    unavailable_on: Expr | None = None
    """An exception class, or a tuple of them, that means that the service is down. The task then waits, and
    no record fails."""
    open: Expr | None = None
    """Expression that opens a client or loads a model, once in each thread. An awaitable is awaited.
    Expressions see the result as `client`."""
    close: Expr | None = None
    """Expression over client, for when the thread ends."""


class MapAsyncOptions(_CallOptions):
    value: Expr
    """Expression that gives an awaitable of the new value. An expression that blocks instead is run in a
    thread pool."""
    concurrency: int = Field(100, ge=1, le=MAX_CONCURRENCY)
    """The most calls that one thread has in flight."""
    timeout: Duration = "30s"
    """How long one try of a call may take."""


class MapBatchOptions(_CallOptions):
    function: Expr
    """A function from a list of values to a list of as many results, usually a name in spec.code. It may be
    async."""
    size: int = Field(1000, ge=1, le=MAX_BATCH)
    """The most values in a list. No record waits for a list to fill."""
    concurrency: int = Field(1, ge=1, le=MAX_CONCURRENCY)
    """The most lists that one thread has in flight."""
    timeout: Duration = "5m"
    """How long one try of a list may take."""


def _awaiting(scope: Scope) -> Scope:
    return replace(scope, code=replace(scope.code, async_names=frozenset()))


def _client(options: MapAsyncOptions | MapBatchOptions) -> tuple[str, ...]:
    """With no `open`, the name is free for spec.code."""
    return () if options.open is None else ("client",)


def _call_options(scope: Scope, options: MapAsyncOptions | MapBatchOptions) -> dict[str, Any]:
    return {
        **{name: getattr(options, name) for name in ("concurrency", "timeout", "retries")},
        "unavailable_on": scope.over(options.unavailable_on),
        "open": scope.over(options.open),
        "close": scope.over(options.close, *_client(options)),
    }


def _map_async(scope: Scope, options: MapAsyncOptions) -> Any:
    scope = _awaiting(scope)
    value = scope.expression(options.value, *_client(options))
    return scope.records().map_async(value, **_call_options(scope, options))


def _map_batch(scope: Scope, options: MapBatchOptions) -> Any:
    scope = _awaiting(scope)
    named = scope.over(options.function, *_client(options))
    called: Any = replace(
        named, source=f"({named.source})(value)", variables=named.variables | {"value"}, may_mutate=True
    )
    return scope.records().map_batch(called, size=options.size, **_call_options(scope, options))


VERBS = [
    Verb(
        "mapAsync",
        MapAsyncOptions,
        _map_async,
        "Replaces each value with the result of a call. Many are in flight, and results keep their order.",
    ),
    Verb(
        "mapBatch",
        MapBatchOptions,
        _map_batch,
        "Replaces the values, a list at a time, as a model or numpy wants them.",
    ),
]
