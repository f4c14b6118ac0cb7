"""`headrace rollout`: follows, lists and undoes an app's rollouts, with the user's own rights."""

import json
import time
from typing import Annotated, Any

import msgspec
import typer
from pydantic.alias_generators import to_camel

from headrace._cli.kubectl import ClusterApp
from headrace._cli.options import KubectlContext, Namespace, seconds_in
from headrace._errors import HeadraceError
from headrace._instance.logs import command_log, printable
from headrace.model.revisions import (
    CHANGES_WITHOUT_RESTART,
    MADE_FROM_ANNOTATION,
    MANIFEST_FILE,
    RESTARTED_AT_ANNOTATION,
    AppDefaults,
    MadeFrom,
)

_LOOK_EVERY_S = 1
_KEPT_FIELDS = {to_camel(name) for name in CHANGES_WITHOUT_RESTART}
_CAUSES = {
    "Spec": "spec",
    "InstallationDefaults": "installation's defaults",
    "NamespaceDefaults": "namespace's defaults",
}

Json = dict[str, Any]
AppName = Annotated[str, typer.Argument(metavar="NAME", help="A StreamApp's name.")]

commands = typer.Typer(help="Follow, list and undo a StreamApp's rollouts.", no_args_is_help=True)


@commands.command()
def status(
    name: AppName,
    watch: Annotated[bool, typer.Option(help="Wait until the rollout has finished or failed.")] = True,
    timeout: Annotated[str | None, typer.Option(metavar="DURATION", help="Give up after this long.")] = None,
    namespace: Namespace = None,
    context: KubectlContext = None,
) -> None:
    """Follow the rollout. Exits with 1 if it fails."""
    timeout_s, app = seconds_in("--timeout", timeout), ClusterApp(name, namespace, context)
    started, said = time.monotonic(), None
    while True:
        phase, words = _state(app)
        if phase == "Failed":
            raise HeadraceError(words)
        if words != said:
            print(printable(said := words), flush=True)
        if phase != "Progressing" or not watch:
            return
        if timeout_s is not None and time.monotonic() - started >= timeout_s:
            raise HeadraceError(
                f"the rollout of {app.namespace}/{app.name} has not finished after {timeout_s:g} s"
            )
        time.sleep(_LOOK_EVERY_S)
        app.refresh()


def _state(app: ClusterApp) -> tuple[str, str]:
    ready = next((each for each in app.status.get("conditions", ()) if each["type"] == "Ready"), None)
    if ready is None or ready["observedGeneration"] != app.metadata["generation"]:
        return "Progressing", "Waiting for the operator to see the spec"
    if "phase" not in app.status:
        raise HeadraceError("the operator is older than this command, and keeps no rollouts: upgrade it")
    return app.status["phase"], f"{ready['reason']}: {ready['message']}"


@commands.command()
def history(name: AppName, namespace: Namespace = None, context: KubectlContext = None) -> None:
    """List the latest rollouts."""
    app = ClusterApp(name, namespace, context)
    rows = [("NUMBER", "REVISION", "STATE", "STARTED", "CHANGE", "IMAGE", "MESSAGE")]
    for each in app.status.get("rollouts", ()):
        known = (
            str(each["number"]),
            each["revision"],
            each["state"],
            each["startedAt"],
            _CAUSES[each["cause"]],
        )
        rows.append((*known, each.get("image", ""), printable(each.get("message", ""))))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


@commands.command()
def undo(
    name: AppName,
    to: Annotated[int | None, typer.Option(metavar="NUMBER", help="The rollout to go back to.")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Even if that revision would misread state.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the spec.")] = False,
    namespace: Namespace = None,
    context: KubectlContext = None,
) -> None:
    """Give the app the spec of the last other revision that ran."""
    app = ClusterApp(name, namespace, context)
    rollout = _to_go_back_to(app, to)
    # What a later revision cannot be trusted with, an earlier one may have had too.
    since = (each for each in app.status["rollouts"] if each["number"] >= rollout["number"])
    if (reason := next(filter(None, (each.get("noReturn") for each in since)), None)) and not force:
        raise HeadraceError(
            f"revision {rollout['revision']} is not safe to go back to, because {reason}. --force goes anyway"
        )
    spec, origin = _stored(app, rollout["revision"])
    spec |= {name: value for name, value in app.spec.items() if name in _KEPT_FIELDS}
    if dry_run:
        return print(json.dumps(spec, indent=2))
    annotations = {**app.metadata.get("annotations", {}), RESTARTED_AT_ANNOTATION: origin.restarted_at}
    generation = app.metadata["generation"]
    app.patch(
        [
            {"op": "test", "path": "/metadata/generation", "value": generation},
            {"op": "replace", "path": "/spec", "value": spec},
            {
                "op": "add",
                "path": "/metadata/annotations",
                "value": {k: v for k, v in annotations.items() if v is not None},
            },
        ]
    )
    was_restarted = origin.restarted_at != app.metadata.get("annotations", {}).get(RESTARTED_AT_ANNOTATION)
    app.refresh()
    if app.metadata["generation"] == generation and not was_restarted:
        raise HeadraceError(
            f"the spec is already that of rollout {rollout['number']}, so only the defaults differ. "
            f"Change those back, or give the app its own, such as `image: {rollout.get('image')}`"
        )
    print(f"{app.namespace}/{app.name} has the spec of rollout {rollout['number']} again")
    return command_log.warning("Change the manifest too, or the next apply or sync brings the change back")


def _to_go_back_to(app: ClusterApp, number: int | None) -> Json:
    rollouts: list[Json] = app.status.get("rollouts", [])
    complete = [each for each in rollouts if each["state"] == "Complete"]
    if number is not None:
        if found := [each for each in complete if each["number"] == number]:
            return found[0]
        numbers = ", ".join(str(each["number"]) for each in complete) or "none"
        raise HeadraceError(
            f"rollout {number} is not a complete one that is still kept. Those are: {numbers}"
        )
    # An edit that was refused has begun no rollout, and is undone by the latest.
    is_refused = any(
        (each["type"], each["status"]) == ("Accepted", "False") for each in app.status.get("conditions", ())
    )
    if earlier := [each for each in complete if is_refused or each["revision"] != rollouts[-1]["revision"]]:
        return earlier[-1]
    raise HeadraceError(f"{app.namespace}/{app.name} has no earlier revision that ran")


def _stored(app: ClusterApp, revision: str) -> tuple[Json, MadeFrom]:
    """The spec as the user had it, without the defaults that went into it."""
    if (config_map := app.config_map(revision)) is None:
        raise HeadraceError(
            f"the ConfigMap {app.name}-{revision}, which held that revision, has been deleted"
        )
    try:
        spec = json.loads(config_map["data"][MANIFEST_FILE])["spec"]
        text = config_map["metadata"].get("annotations", {}).get(MADE_FROM_ANNOTATION)
        origin = msgspec.json.decode(text, type=MadeFrom) if text else MadeFrom(AppDefaults(""))
    except (KeyError, ValueError, msgspec.DecodeError):
        raise HeadraceError(
            f"the ConfigMap {app.name}-{revision} has been changed, and holds no revision"
        ) from None
    return {name: value for name, value in (spec | origin.own).items() if value is not None}, origin
