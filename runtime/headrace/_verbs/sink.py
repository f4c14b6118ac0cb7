"""sink. The records go through a topic of its own, and from there to their task's Outlet."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Self, TypeVar

from pydantic import Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from headrace._api.sinks import Sink
from headrace._api.user_code.functions import Function, as_constant
from headrace._compile.graph import nodes
from headrace._compile.graph.draft import Tip
from headrace._verbs.kit.scope import Scope
from headrace._verbs.kit.verb import Verb, build
from headrace.model.base import Expr, Model, Name, check_name
from headrace.model.durations import format_duration, parse_duration
from headrace.model.field_faults import field_faults
from headrace.model.sink_options import FilesOptions, PostgresOptions

M = TypeVar("M", bound=Model)
_NEEDS_AN_INSTANCE = "give the class, or a function that makes one: each thread needs its own"
_HAS_PASSWORD = re.compile(r"://[^/@]*:[^@]*@|password\s*=", re.IGNORECASE)


class ExternalSinkOptions(Model):
    store: Name
    """The sink's name. Its internal topic is named after it, so keep it when you edit."""
    postgres: PostgresOptions | None = None
    """Writes to a table of PostgreSQL."""
    files: FilesOptions | None = None
    """Writes files, on a disk or on S3."""
    class_: Expr | None = Field(None, alias="class")
    """A subclass of headrace.Sink, or a function that makes one, usually a name in spec.code."""

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if [self.postgres, self.files, self.class_].count(None) != 2:
            raise ValueError("give one of postgres, files and class")
        if self.postgres and isinstance(url := self.postgres.url, str) and _HAS_PASSWORD.search(url):
            raise ValueError(
                "a manifest must hold no password: write `url: {secret: NAME}`, or give password"
            )
        return self


def _sink(scope: Scope, options: ExternalSinkOptions) -> Any:
    built_in: dict[str, Any] = {"postgres": options.postgres, "files": options.files}
    scope.records().sink(scope.over(options.class_), store=options.store, **built_in)
    # As after `to`, the next step reads what was written.
    return scope.upstream


def add_export(
    tip: Tip, store: str, factory: object, postgres: object, files: object, of_table: bool = False
) -> None:
    target: PostgresOptions | FilesOptions | Function
    if [factory, postgres, files].count(None) != 2:
        raise ValueError("give one of a class, postgres and files")
    if isinstance(factory, Sink):
        raise ValueError(_NEEDS_AN_INSTANCE)
    if factory is not None:
        target = as_constant(factory)
    else:
        target = _checked(PostgresOptions, postgres) if files is None else _checked(FilesOptions, files)
    topic = nodes.Repartition(name=f"{check_name(store)}-sink", keeps_null_keys=True, relays=True)
    tip.then(topic).then(nodes.Export(name=store, target=target, of_table=of_table))


def _checked(model: type[M], given: object) -> M:
    """Python gives a manifest's options as a dict, in snake case."""
    if isinstance(given, model):
        return given
    fields = as_manifest_fields(given)
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise ValueError("; ".join(fault.message for fault in field_faults(error, fields, model))) from None


def as_manifest_fields(given: Any) -> Any:
    if isinstance(given, timedelta):
        return format_duration(parse_duration(given))
    if isinstance(given, list | tuple):
        return [*map(as_manifest_fields, given)]
    if not isinstance(given, Mapping):
        return given.__fspath__() if hasattr(given, "__fspath__") else given
    # These hold the user's own names.
    kept = ("columns", "config", "consumer_config", "producer_config")
    return {
        to_camel(name) if "_" in name else name: value if name in kept else as_manifest_fields(value)
        for name, value in given.items()
    }


def _nothing(*_record: Any) -> None:
    """A sink takes its records from its task's Outlet."""


VERBS = [
    Verb(
        "sink",
        ExternalSinkOptions,
        _sink,
        "Writes a stream, or a table's updates, to PostgreSQL, to files or to your own class, exactly once.",
    )
]
build.register(nodes.Export, lambda *_: _nothing)
