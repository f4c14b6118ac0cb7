"""The arguments of `headrace ui`."""

from pathlib import Path
from typing import Annotated

import typer

from headrace._cli.apps import is_file, read_app, with_packages
from headrace._cli.kubectl import are_urls
from headrace._cli.options import (
    ApplicationId,
    Decimals,
    Formats,
    Inputs,
    Keys,
    KubectlContext,
    Partitions,
    Records,
    SpecFields,
    Types,
    file_run,
)


def ui(
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME | URL... | APP.yaml | APP.py]",
            help="A StreamApp to open at, instances' URLs, or an app to run on files. The default is the "
            "whole cluster.",
        ),
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option("--namespace", "-n", help="Only this one. The default is all, or else kubectl's."),
    ] = None,
    context: KubectlContext = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. With 0, any that is free.")] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
    inputs: Inputs = None,
    records: Records = None,
    keys: Keys = None,
    types: Types = None,
    formats: Formats = None,
    decimal_mark: Decimals = None,
    partitions: Partitions = 1,
    application_id: ApplicationId = None,
    settings: SpecFields = None,
) -> None:
    """Open a console in the browser: apps, their steps, live records and stores."""
    from headrace._cli.ui import start

    targets = targets or []
    if files := file_run(inputs, records, keys, types, formats, decimal_mark, partitions):
        if len(targets) != 1 or "://" in targets[0] or namespace or context:
            raise typer.BadParameter("--input and --records go with one app's file, and with no cluster")
        app = with_packages(read_app(Path(targets[0]), None, application_id, settings))
        opening = start.on_files(app, files)
    elif application_id or settings or partitions != 1:
        raise typer.BadParameter("--application-id, --set and --partitions need --input or --records")
    elif len(targets) == 1 and "://" not in targets[0] and is_file(targets[0]):
        raise typer.BadParameter(f"give --input or --records to run {targets[0]} on, or its instances' URLs")
    elif targets and are_urls(targets, namespace, context):
        opening = start.at_urls(targets)
    else:
        opening = start.in_cluster(targets[0] if targets else None, namespace, context)
    start.serve(opening, port, opens_browser=not no_browser)
