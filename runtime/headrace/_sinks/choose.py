"""Makes the sink that a step names."""

import importlib
from collections.abc import Callable
from functools import partial

from headrace._api.sinks import Sink
from headrace._api.user_code.async_functions import refuse_async
from headrace._api.windows import optional_duration
from headrace._compile.graph.nodes import Export
from headrace._compile.plan.analysis import upserts
from headrace._errors import InvalidTopologyError
from headrace._verbs.kit.codegen import evaluate_callable
from headrace._verbs.kit.context import Context
from headrace.model.sink_options import FilesOptions, PostgresOptions


def sink_factory(node: Export, context: Context) -> tuple[Callable[[], Sink], Sink]:
    """What makes the sink, and a first one, which is not yet open."""
    make = context.outside.stand_ins.get(node.name) or _factory(node, context)
    try:
        if not isinstance(first := make(), Sink):
            raise TypeError(f"expected a headrace.Sink, and got {first!r:.60}")
        if getattr(first.write, "__func__", None) is Sink.write:
            raise TypeError(f"{type(first).__name__} must define write")
        for method in (first.open, first.write, first.close):
            refuse_async(method)
        optional_duration(first.roll_after)
    except Exception as error:
        raise InvalidTopologyError(f"{node.step}: {type(error).__name__}: {error}") from error
    return make, first


def _factory(node: Export, context: Context) -> Callable[[], Sink]:
    target = node.target
    if isinstance(target, PostgresOptions):
        _require(node, "postgres", "psycopg")
        from headrace._sinks.postgres.sink import PostgresSink

        return partial(PostgresSink, target, upserts(node))
    if isinstance(target, FilesOptions):
        needs = {"fsspec": True, "pyarrow": target.format == "parquet", "s3fs": target.path.startswith("s3:")}
        _require(node, "files", *filter(needs.get, needs))
        from headrace._sinks.files.sink import FilesSink

        return partial(FilesSink, node.name, target, node.of_table, node.windowed)
    return evaluate_callable(context, node.step, target)


def _require(node: Export, extra: str, *modules: str) -> None:
    try:
        for module in modules:
            importlib.import_module(module)
    except ImportError as error:
        raise InvalidTopologyError(f"{node.step}: {error}: install headrace with its {extra} extra") from None
