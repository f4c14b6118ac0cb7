"""The app that a command is about: a manifest, or a Python file and the options that stand for one."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headrace._cli.validate import check_manifest
from headrace._compile.yaml.check import check_app
from headrace._errors import HeadraceError
from headrace.model.app import GROUP, KIND, VERSION, StreamApp
from headrace.model.base import check_name
from headrace.model.kubectl_yaml import UnreadableYamlError, read_documents
from headrace.model.manifest import open_manifest, parse_app

if TYPE_CHECKING:
    from headrace._compile.plan.plan import Plan

DEFAULT_STATE_DIR = Path(".headrace")
_FILE_SUFFIXES = (".yaml", ".yml", ".json", ".py")


def is_file(target: str) -> bool:
    """Otherwise it is a StreamApp's name."""
    is_path = "/" in target.removeprefix("streamapp/") or target == "-"
    return is_path or target.partition(":")[0].lower().endswith(_FILE_SUFFIXES)


def read_app(
    path: Path,
    bootstrap_servers: str | None = None,
    application_id: str | None = None,
    settings: Sequence[str] | None = None,
    threads: int | None = None,
) -> StreamApp:
    file, _, name = path.name.partition(":")
    # Modules are looked for beside the file and in the working directory too.
    sys.path += [str(path.resolve().parent), os.getcwd()]
    if file.endswith(".py"):
        if not (script := path.with_name(file)).is_file():
            raise HeadraceError(f"{script}: No such file")
        fields = with_shorthands(_fields_in(settings or ()), bootstrap_servers, application_id, threads)
        return app_of(f"{script.resolve()}:{name}", script.stem, fields)
    if application_id or settings:
        raise HeadraceError("--application-id and --set are for a Python file: edit the manifest instead")
    app = check_manifest(open_manifest(path))
    if bootstrap_servers is None and threads is None:
        return app
    resource = app.model_dump(by_alias=True, exclude_unset=True)
    return parse_app(resource | {"spec": with_shorthands(resource["spec"], bootstrap_servers, None, threads)})


def needing_brokers(app: StreamApp) -> StreamApp:
    if app.spec.kafka is None and os.path.isabs(app.spec.entrypoint or ""):
        raise HeadraceError("a Python file names no brokers: give --bootstrap-servers")
    return app


def app_of(entrypoint: str, name: str, fields: Mapping[str, Any]) -> StreamApp:
    """A manifest cannot name a file, so the entrypoint goes in after the check."""
    if own := fields.keys() & {"entrypoint", "topology", "code"}:
        raise HeadraceError(f"{min(own)} cannot be set, since the topology is given")
    try:
        identity = {"applicationId": fields.get("applicationId") or check_name(name)}
    except ValueError as error:
        raise HeadraceError(
            f"give an application id, since the default is the file's name: {error}"
        ) from None
    spec = {**fields, **identity, "entrypoint": "app:topology"}
    app = parse_app(
        {"apiVersion": f"{GROUP}/{VERSION}", "kind": KIND, "metadata": {"name": name}, "spec": spec}
    )
    return app.model_copy(update={"spec": app.spec.model_copy(update={"entrypoint": entrypoint})})


def with_shorthands(
    fields: dict[str, Any], bootstrap_servers: str | None, application_id: str | None, threads: int | None
) -> dict[str, Any]:
    shorthands = {
        "kafka.bootstrapServers": bootstrap_servers,
        "applicationId": application_id,
        "parallelism.threads": threads,
    }
    for field, value in shorthands.items():
        if value is not None:
            _put(fields, field, value)
    return fields


def with_packages(app: StreamApp, state_dir: Path = DEFAULT_STATE_DIR) -> StreamApp:
    """For a command that runs the app's code in its own process."""
    if app.spec.requirements:
        from headrace._instance.packages.installer import Installer

        Installer(app.spec, state_dir).install()
    return app


def plan_of(app: StreamApp) -> "Plan":
    """It runs the app's code only if the manifest does not say enough."""
    from headrace._compile.yaml.loading import load_plan

    return check_app(app) or load_plan(with_packages(app))


def _fields_in(settings: Sequence[str]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for setting in settings:
        field, _, text = setting.partition("=")
        try:
            values = [document.data for document in read_documents(f"value: {text}".encode())]
        except UnreadableYamlError as error:
            raise HeadraceError(f"--set {field}: {error}") from None
        if not field or not text.strip():
            raise HeadraceError(f"--set takes FIELD=VALUE, such as onError=skip, not {setting!r:.60}")
        _put(fields, field.removeprefix("spec."), values[0]["value"])
    return fields


def _put(fields: dict[str, Any], field: str, value: Any) -> None:
    *parents, last = field.split(".")
    for name in parents:
        fields = fields.setdefault(name, {})
        if not isinstance(fields, dict):
            raise HeadraceError(f"{field} cannot be set, since {name} is not a mapping")
    fields[last] = value
