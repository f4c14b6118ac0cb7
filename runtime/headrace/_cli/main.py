"""The commands and their options. Each imports what it needs, so that the others start fast."""

import os
import sys
from enum import StrEnum
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Annotated

import typer

from headrace._errors import HeadraceError
from headrace._instance.logs import configure_logging, printable
from headrace._spec.manifest import read_manifest
from headrace._topology.check import check_app

app = typer.Typer(
    help="Stateful, exactly-once Kafka stream apps.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


Manifest = Annotated[Path, typer.Argument(metavar="APP.yaml", help="A file with one StreamApp.")]
Logs = Annotated[LogFormat, typer.Option(help="How to write logs, which go to standard error.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"headrace {installed_version('headrace')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    manifest: Manifest,
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input",
            metavar="TOPIC=FILE",
            help="Run with no broker. Text lines, JSON lines or CSV rows become the topic's values.",
        ),
    ] = None,
    records: Annotated[
        Path | None,
        typer.Option(help='Run with no broker, on JSON lines of {"topic", "key", "value", "timestamp"}.'),
    ] = None,
    partitions: Annotated[
        int, typer.Option(min=1, max=256, help="With no broker: partitions of each topic.")
    ] = 1,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="With no broker: write every update.")] = False,
    keep_open: Annotated[
        bool, typer.Option("--keep-open", help="With no broker: leave windows open at the end of input.")
    ] = False,
    state_dir: Annotated[Path, typer.Option(help="Where stores are kept.")] = Path(".headrace"),
    instance_name: Annotated[
        str | None, typer.Option(help="Unique within the app, and the same across restarts.")
    ] = None,
    threads_file: Annotated[
        Path | None, typer.Option(help="A file with the number of threads, followed as it changes.")
    ] = None,
    http_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Serve /metrics, /healthz, /readyz and /status.")
    ] = None,
    http_host: Annotated[str, typer.Option(help="The address to serve on.")] = "0.0.0.0",
    log_format: Logs = LogFormat.TEXT,
) -> None:
    """Run an app against its Kafka, as a pod does; or on files, with --input or --records."""
    stream_app = read_manifest(manifest)
    check_app(stream_app)
    configure_logging(log_format)
    # An entrypoint is looked for beside the manifest and in the working directory too.
    sys.path += [str(manifest.resolve().parent), os.getcwd()]
    if inputs or records:
        from headrace._cli.embedded import run_on_files

        run_on_files(stream_app, inputs or [], records, partitions, cached=not no_cache, keep_open=keep_open)
    elif no_cache or keep_open or partitions != 1:
        raise typer.BadParameter("--partitions, --no-cache and --keep-open need --input or --records")
    else:
        from headrace._instance.start import run_instance

        address = (http_host, http_port) if http_port else None
        run_instance(stream_app, state_dir, instance_name, threads_file, address, log_format)


@app.command()
def validate(manifest: Manifest) -> None:
    """Check a manifest, without running any of its code."""
    plan = check_app(read_manifest(manifest))
    print(f"{manifest} is valid" + ("" if plan else "; its entrypoint is checked when it runs"))


@app.command()
def operator(
    app_image: Annotated[str, typer.Option(help="The image of apps that name none.")],
    namespaces: Annotated[
        list[str] | None, typer.Option("--namespace", help="A namespace to watch. The default is all.")
    ] = None,
    app_image_pull_policy: Annotated[str | None, typer.Option(help="The apps' imagePullPolicy.")] = None,
    http_port: Annotated[int, typer.Option(min=1, max=65535, help="Serve /metrics and probes.")] = 8080,
    log_format: Logs = LogFormat.JSON,
) -> None:
    """Run the Kubernetes operator."""
    try:
        from headrace_operator.main import run as run_operator
    except ModuleNotFoundError as error:
        raise HeadraceError(
            f"the operator needs {error.name}: install headrace with its operator extra"
        ) from None
    configure_logging(log_format)
    run_operator(namespaces or [], app_image, app_image_pull_policy, http_port)


def main() -> None:
    try:
        app(prog_name="headrace")
    except HeadraceError as error:
        sys.exit("\n".join(map(printable, f"error: {error}".split("\n"))))
