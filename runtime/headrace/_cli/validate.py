"""`headrace validate`, and the same checks for the commands that go on to use the app."""

import re
from collections.abc import Sequence
from pathlib import Path

from headrace._compile.plan.plan import Plan
from headrace._compile.yaml.check import check_app
from headrace._errors import Fault, InvalidSpecError
from headrace._instance.logs import command_log, printable
from headrace.model.app import APP_NAME_PATTERN, MAX_APP_NAME_LENGTH, StreamApp
from headrace.model.manifest import Manifest, open_manifests


def check_manifest(manifest: Manifest) -> StreamApp:
    app = manifest.parse()
    with manifest.located():
        plan = check_app(app)
    for warning in plan.warnings if plan else ():
        command_log.warning("%s", manifest.locate(Fault(warning)))
    return app


def warn_of_entrypoint(app: StreamApp, plan: Plan) -> None:
    """Its warnings are known only once it has been imported."""
    for warning in plan.warnings if app.spec.entrypoint else ():
        command_log.warning("%s: %s", app.spec.entrypoint, warning)


def validate_files(paths: Sequence[Path]) -> None:
    """Check every StreamApp of every file, and then raise all their faults together."""
    faults: list[Fault] = []
    for path in paths:
        if path.suffix == ".py":
            faults.append(Fault(f"{path}: validate runs no code; `headrace explain` checks a Python file"))
            continue
        try:
            manifests = open_manifests(path)
        except InvalidSpecError as error:
            faults += error.faults
            continue
        for manifest in manifests:
            try:
                _validate(manifest, alone=len(manifests) == 1)
            except InvalidSpecError as error:
                faults += error.faults
    if faults:
        raise InvalidSpecError(*faults)


def _validate(manifest: Manifest, alone: bool) -> None:
    app = check_manifest(manifest)
    name = app.metadata.name
    if len(name) > MAX_APP_NAME_LENGTH or not re.fullmatch(APP_NAME_PATTERN, name):
        rule = f"a letter and then letters, digits and '-', in lower case, {MAX_APP_NAME_LENGTH} at most"
        fault = Fault(f"a cluster would refuse the name {name!r}: it takes {rule}", ("metadata", "name"))
        command_log.warning("%s", manifest.locate(fault))
    if app.spec.kafka is None or app.spec.kafka.bootstrap_servers is None:
        fault = Fault("it names no brokers, so it runs only where a default gives them", ("spec",))
        command_log.warning("%s", manifest.locate(fault))
    subject = manifest.path if alone else f"{manifest.path}: {name}"
    unchecked = "; `headrace explain` also checks its entrypoint" if app.spec.entrypoint else ""
    print(printable(f"{subject} is valid{unchecked}"))
