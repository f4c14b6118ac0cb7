"""Reads defaults, and lays an app's own fields over them."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from pydantic.alias_generators import to_snake

from headrace._errors import InvalidSpecError
from headrace.model.app import KIND, StreamApp, StreamAppSpec
from headrace.model.kubectl_yaml import UnreadableYamlError, read_documents
from headrace.model.manifest import parse_app
from headrace.model.revisions import AppDefaults
from headrace.model.spelling import suggestion
from headrace_operator.kinds import STREAM_APP, Json
from headrace_operator.plan.overlay import overlay

# Each revision keeps a copy in an annotation, and those hold 256 KiB in all.
MAX_BYTES = 16 << 10


def _kafka(default: Json, own: Json) -> Json:
    """An app that names other brokers must not be given the login that is meant for these."""
    brokers = default.get("bootstrapServers")
    if brokers is not None and own.get("bootstrapServers", brokers) != brokers:
        return own
    settings = {
        name: default[name] | own[name]
        for name in default.keys() & own.keys()
        if name.lower().endswith("config")
    }
    return default | own | settings


def _resources(default: Json, own: Json) -> Json:
    """A default request could exceed the app's own limit, so whoever names a resource has all of it."""
    if not own:
        return own
    named = {name for amounts in own.values() for name in amounts or ()}
    merged = {
        kind: {name: amount for name, amount in (default.get(kind) or {}).items() if name not in named}
        | (own.get(kind) or {})
        for kind in ("requests", "limits")
    }
    return {kind: amounts for kind, amounts in merged.items() if amounts}


def _env(default: list[Json], own: list[Json]) -> list[Json]:
    return list({each["name"]: each for each in (*default, *own)}.values())


def _whole(_: Any, own: Any) -> Any:
    return own


_MERGES: dict[str, Callable[[Any, Any], Any]] = {
    "kafka": _kafka,
    "schemaRegistry": _whole,
    "image": _whole,
    "packageIndex": _whole,
    "resources": _resources,
    "env": _env,
    "podTemplate": partial(overlay, keep_nulls=True),
    "rollout": dict.__or__,
}


def read_defaults(text: str) -> Json:
    """Raises InvalidSpecError."""
    if len(content := text.encode()) > MAX_BYTES:
        raise InvalidSpecError(f"defaults may have at most {MAX_BYTES:,} bytes")
    try:
        documents = [each.data for each in read_documents(content) if each.data is not None]
    except UnreadableYamlError as error:
        raise InvalidSpecError(f"line {error.line}: {error}") from None
    given = documents[0] if documents else {}
    if len(documents) > 1 or not isinstance(given, dict):
        raise InvalidSpecError("expected one mapping, of fields of a spec")
    for name in given.keys() - _MERGES.keys():
        hint = suggestion(str(name), list(_MERGES)) or f": those that can are {', '.join(_MERGES)}"
        raise InvalidSpecError(f"{name!r:.60} cannot have a default{hint}")
    _parsed(given)
    return {name: _without_nulls(name, value) for name, value in given.items() if value is not None}


def own_fields(spec: Json, defaults: AppDefaults) -> Json:
    """Those of a spec that the defaults go into."""
    names = (defaults.installation | defaults.namespace).keys()
    # An index would only restart an app that installs nothing, and hand it a login.
    return {
        name: spec.get(name)
        for name in sorted(names if spec.get("requirements") else names - {"packageIndex"})
    }


def merged_field(name: str, spec: Json, defaults: AppDefaults) -> Any:
    layers = [
        each[name] for each in (defaults.installation, defaults.namespace, spec) if each.get(name) is not None
    ]
    return reduce(_MERGES[name], layers) if layers else None


def with_defaults(app: StreamApp, spec: Json, defaults: AppDefaults) -> StreamApp:
    """`spec` is the app's, as the API server holds it. Raises InvalidSpecError."""
    if names := own_fields(spec, defaults):
        merged = _parsed({name: merged_field(name, spec, defaults) for name in names})
        fields = {to_snake(name): getattr(merged, to_snake(name)) for name in names}
        app = app.model_copy(update={"spec": app.spec.model_copy(update=fields)})
    try:
        if app.spec.cluster and app.spec.rollout:
            app.spec.rollout.check_deadline()
    except ValueError as error:
        raise InvalidSpecError(f"spec.rollout: {error}") from None
    return app


def _without_nulls(name: str, value: Any) -> Any:
    """As the API server prunes them. In a pod template, one removes a generated field."""
    if name == "podTemplate" or not isinstance(value, dict):
        return value
    return {field: each for field, each in value.items() if each is not None}


def _parsed(fields: Json) -> StreamAppSpec:
    resource = {"apiVersion": STREAM_APP.api_version, "kind": KIND, "metadata": {"name": "defaults"}}
    return parse_app({**resource, "spec": {"entrypoint": "any:app", **fields}}).spec
