"""Adds the node of a call."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypedDict

from headrace._api.user_code.expressions import Expression
from headrace._api.user_code.functions import Function, PythonFunction, Signatures, as_function
from headrace._api.windows import Duration
from headrace._compile.graph import nodes
from headrace._compile.graph.draft import Tip
from headrace._compile.graph.graph import Graph
from headrace._verbs.calls.verb import (
    MAX_BATCH,
    MAX_CONCURRENCY,
    MAX_RETRIES,
    MapAsyncOptions,
    MapBatchOptions,
)
from headrace.model.durations import parse_duration

_KEEP_NO_STATE = (nodes.Source, nodes.Repartition, nodes.Merge, nodes.Call)


class CallOptions(TypedDict, total=False):
    """Those of mapAsync and mapBatch. With `open`, the function takes its result first."""

    concurrency: int
    timeout: Duration
    retries: int
    unavailable_on: type[Exception] | tuple[type[Exception], ...]
    open: Callable[[], Any]
    close: Callable[[Any], Any] | Callable[[], Any]


def add_call(
    tip: Tip, function: object, size: int | None, options: Mapping[str, Any], of_table: bool = False
) -> Tip:
    if unknown := options.keys() - CallOptions.__annotations__.keys():
        raise ValueError(f"it has no option {min(unknown)}, only {', '.join(CallOptions.__annotations__)}")
    fields = (MapAsyncOptions if size is None else MapBatchOptions).model_fields
    given = {name: options.get(name, fields[name].default) for name in CallOptions.__annotations__}
    signatures: Signatures = (("value",), ("key", "value")) if size is None else (("value",),)
    if given["open"] is not None:
        signatures = (*(("client", *each) for each in signatures), ("value",))
    if (timeout := parse_duration(given["timeout"])) == 0:
        raise ValueError("timeout must be more than 0")
    called = as_function(function, signatures, awaited=True)
    if isinstance(called, PythonFunction) and called.parameters[0] == "client" and _takes_key_first(called):
        raise ValueError("with `open`, the function takes its result first: write (client, key, value)")
    node = nodes.Call(
        function=called,
        size=size if size is None else _between("size", size, 1, MAX_BATCH),
        concurrency=_between("concurrency", given["concurrency"], 1, MAX_CONCURRENCY),
        timeout=timeout,
        retries=_between("retries", given["retries"], 0, MAX_RETRIES),
        unavailable_on=_exception_classes(given["unavailable_on"]),
        open=_hook(given["open"], ((),)),
        close=_hook(given["close"], (("client",), ())),
        of_table=of_table,
    )
    return _below_no_state(tip).then(node)


def _below_no_state(tip: Tip) -> Tip:
    """Calls start before their records' turn, which only steps with no state can do too."""
    graph = Graph(tip.draft.nodes)
    above = [] if isinstance(tip.node, nodes.Repartition) else graph.ancestors(tip.node, _is_in_one_task)
    if (stateful := next((n for n in (tip.node, *above) if _keeps_state(n)), None)) is None:
        return tip
    # A join's last parent is its table.
    while not stateful.store_names and stateful.parents:
        stateful = graph[stateful.parents[-1]]
    name = f"{stateful.store_names[0]}-calls" if stateful.store_names else "calls"
    relay = nodes.Repartition(name=name, keeps_null_keys=True, shareable=True, relays=True)
    return tip.then(replace(relay, keeps_partition=tip.rekeyed))


def _keeps_state(node: nodes.Node) -> bool:
    return not (node.passes_by or isinstance(node, _KEEP_NO_STATE))


def _is_in_one_task(node: nodes.Node) -> bool:
    return not isinstance(node, nodes.Repartition)


def _takes_key_first(called: PythonFunction) -> bool:
    """By the count of its parameters alone, (key, value) would be given the client as its key."""
    function = called.function
    return inspect.isfunction(function) and next(iter(inspect.signature(function).parameters)) == "key"


def _between(name: str, number: object, least: int, most: int) -> int:
    if type(number) is not int or not least <= number <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {number!r}")
    return number


def _hook(given: object, signatures: Signatures) -> Function | None:
    return None if given is None else as_function(given, signatures, awaited=True)


def _exception_classes(given: object) -> Function | None:
    return given if isinstance(given, Expression | None) else PythonFunction(lambda: given, ())
