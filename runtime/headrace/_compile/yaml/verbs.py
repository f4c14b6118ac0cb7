"""What the YAML verbs that read, write and reshape records ask of the builder."""

from collections.abc import Callable
from typing import Any

from headrace._api.windows import Watermark
from headrace._compile.yaml.scope import Scope, Verb, as_stream
from headrace._serdes.serde_choices import REGISTRY_FORMATS
from headrace.model import topic_options
from headrace.model.steps import MapOptions


def _serde(part: str, name: str | None, schema: Any) -> Any:
    if schema is None:
        return name
    if name not in REGISTRY_FORMATS:
        raise ValueError(f"{part}Schema needs `{part}:` to be one of {', '.join(REGISTRY_FORMATS)}")
    return REGISTRY_FORMATS[name](schema)


def _serdes(options: topic_options.Serdes) -> dict[str, Any]:
    return {
        "key": _serde("key", options.key, options.key_schema),
        "value": _serde("value", options.value, options.value_schema),
    }


def _reading(scope: Scope, options: topic_options.SourceOptions) -> dict[str, Any]:
    timestamp = scope.expression(options.timestamp, "processing_time")
    return {
        **_serdes(options),
        "timestamp": timestamp,
        "timestamp_unit": options.timestamp_unit,
        "envelope": options.envelope,
    }


def _stream(scope: Scope, options: topic_options.StreamOptions) -> Any:
    watermark = Watermark(**dict(options.watermark)) if options.watermark else None
    topics = options.topic or options.topics or ()
    return scope.topology.stream(topics, **_reading(scope, options), watermark=watermark)


def _table(method: str) -> Verb:
    return lambda scope, options: getattr(scope.topology, method)(
        options.topic, store=options.store, **_reading(scope, options)
    )


def _with_expression(method: str, reads: Callable[[Scope], Any]) -> Verb:
    return lambda scope, source: getattr(reads(scope), method)(scope.expression(source))


def _map(scope: Scope, options: MapOptions) -> Any:
    if scope.expression(options.key).source == "key" and not scope.window_variable:
        return scope.stream().map_values(scope.expression(options.value))
    return scope.stream().map(scope.combined("(%s, %s)", [options.key, options.value]))


def _select(scope: Scope, fields: dict[str, str]) -> Any:
    template = "{" + ", ".join(f"{name!r}: ".replace("%", "%%") + "%s" for name in fields) + "}"
    return scope.records().map_values(scope.combined(template, list(fields.values())))


def _merge(scope: Scope, names: list[str]) -> Any:
    inputs = [*([scope.upstream] if scope.upstream else []), *map(scope.look_up, names)]
    first, *others = map(as_stream, dict.fromkeys(inputs))
    return first.merge(*others)


def _repartition(scope: Scope, options: topic_options.RepartitionOptions) -> Any:
    return scope.stream().repartition(partitions=options.partitions, name=scope.step_name)


def _to(scope: Scope, options: topic_options.SinkOptions) -> Any:
    scope.records().to(options.topic, **_serdes(options))
    # A step after `to` reads what was written, so two sinks in a row need no names.
    return scope.upstream


SOURCES: dict[str, Verb] = {
    "stream": _stream,
    "table": _table("table"),
    "global_table": _table("global_table"),
}

PLAIN_VERBS: dict[str, Verb] = {
    **{method: _with_expression(method, Scope.records) for method in ("filter", "map_values", "group_by")},
    **{
        method: _with_expression(method, Scope.stream)
        for method in ("flat_map_values", "select_key", "flat_map", "peek", "foreach")
    },
    "map": _map,
    "select": _select,
    "merge": _merge,
    "repartition": _repartition,
    "to_stream": lambda scope, _: scope.stream(),
    "to": _to,
    "print": lambda scope, _: scope.records().print(),
}
