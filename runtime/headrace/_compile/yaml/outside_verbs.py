"""What the YAML verbs that reach outside Kafka ask of the builder."""

from dataclasses import replace
from typing import Any

from headrace._compile.yaml.scope import Scope, Verb
from headrace.model.outside_options import ExternalSinkOptions, MapAsyncOptions, MapBatchOptions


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


def _sink(scope: Scope, options: ExternalSinkOptions) -> Any:
    built_in: dict[str, Any] = {"postgres": options.postgres, "files": options.files}
    scope.records().sink(scope.over(options.class_), store=options.store, **built_in)
    # As after `to`, the next step reads what was written.
    return scope.upstream


OUTSIDE_VERBS: dict[str, Verb] = {"map_async": _map_async, "map_batch": _map_batch, "sink": _sink}
