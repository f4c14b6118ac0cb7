"""The commands for after a bad record. For an app on a cluster, they run again in one of its pods."""

import getpass
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from headrace._cli.apps import is_file, needing_brokers, read_app
from headrace._cli.kubectl import ClusterApp
from headrace._cli.options import ApplicationId, Brokers, KubectlContext, Namespace, SpecFields
from headrace.model.app import StreamApp
from headrace.model.revisions import MANIFEST_DIR, MANIFEST_FILE

commands = typer.Typer(help="List an app's dead letters, and replay them.", no_args_is_help=True)

Target = Annotated[
    str,
    typer.Argument(metavar="NAME | APP.yaml | APP.py", help="A StreamApp's name on a cluster, or its file."),
]
Step = Annotated[str | None, typer.Option(help="Only those of this step: its number, or part of its name.")]
Cause = Annotated[str | None, typer.Option(help="Only those whose cause holds this text.")]


@commands.command("list")
def list_(
    target: Target,
    step: Step = None,
    cause: Cause = None,
    records: Annotated[bool, typer.Option("--records", help="Print each as a JSON line.")] = False,
    namespace: Namespace = None,
    context: KubectlContext = None,
    bootstrap_servers: Brokers = None,
    application_id: ApplicationId = None,
    settings: SpecFields = None,
) -> None:
    """Group dead letters by step and cause, and show what was skipped."""
    from headrace._cli.letters import Choice, list_letters

    asked = _Asked(["dead-letters", "list"], {"step": step, "cause": cause, "records": records})
    app = asked.app_here(target, namespace, context, bootstrap_servers, application_id, settings)
    list_letters(app, Choice(step, cause), records)


@commands.command()
def replay(
    target: Target,
    step: Step = None,
    cause: Cause = None,
    overwrite_rows: Annotated[
        bool, typer.Option("--overwrite-rows", help="Also replay table rows, over any that came later.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be replayed.")] = False,
    namespace: Namespace = None,
    context: KubectlContext = None,
    bootstrap_servers: Brokers = None,
    application_id: ApplicationId = None,
    settings: SpecFields = None,
) -> None:
    """Send each dead letter back in where it failed, exactly once."""
    from headrace._cli.letters import Choice, replay_letters

    options = {"step": step, "cause": cause, "overwrite-rows": overwrite_rows, "dry-run": dry_run}
    asked = _Asked(["dead-letters", "replay"], options)
    app = asked.app_here(target, namespace, context, bootstrap_servers, application_id, settings)
    if not replay_letters(app, Choice(step, cause), overwrite_rows, dry_run):
        raise typer.Exit(1)


def skip(
    target: Target,
    topic: Annotated[str, typer.Option(help="The record's, as the error names it.")],
    partition: Annotated[int, typer.Option(min=0, help="The record's.")],
    offset: Annotated[int, typer.Option(min=0, help="The record's.")],
    reason: Annotated[str, typer.Option(help="Kept with the record.")] = "",
    by: Annotated[str | None, typer.Option(help="Kept too. The default is your user name.")] = None,
    namespace: Namespace = None,
    context: KubectlContext = None,
    bootstrap_servers: Brokers = None,
    application_id: ApplicationId = None,
    settings: SpecFields = None,
) -> None:
    """Have an app pass over one record, and keep a copy of it."""
    from headrace._cli.letters import skip_record

    by = by or _user_name()
    options = {"topic": topic, "partition": partition, "offset": offset, "reason": reason, "by": by}
    asked = _Asked(["skip"], options)
    app = asked.app_here(target, namespace, context, bootstrap_servers, application_id, settings)
    skip_record(app, (topic, partition), offset, by, reason)


class _Asked:
    def __init__(self, command: list[str], options: Mapping[str, object]) -> None:
        given = {name: value for name, value in options.items() if value is not None and value is not False}
        flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in given.items()]
        self._in_pod = [*command, f"{MANIFEST_DIR}/{MANIFEST_FILE}", *flags]

    def app_here(
        self,
        target: str,
        namespace: str | None,
        context: str | None,
        bootstrap_servers: str | None,
        application_id: str | None,
        settings: Sequence[str] | None,
    ) -> StreamApp:
        """For a name, it has a pod do the work, and exits as that did."""
        if is_file(target):
            if namespace or context:
                raise typer.BadParameter("--namespace and --context go with a StreamApp's name, not a file")
            return needing_brokers(read_app(Path(target), bootstrap_servers, application_id, settings))
        if bootstrap_servers or application_id or settings:
            raise typer.BadParameter("--bootstrap-servers, --application-id and --set go with a file")
        raise typer.Exit(ClusterApp(target, namespace, context).run_in_pod(self._in_pod))


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container's user may have no name.
        return "unknown"
