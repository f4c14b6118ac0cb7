"""The options of `headrace tail` and `headrace profile`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from headrace._cli.options import KubectlContext, Namespace, Targets, seconds_in


class KeyType(StrEnum):
    STRING = "string"
    JSON = "json"
    BASE64 = "base64"


def tail(
    targets: Targets,
    step: Annotated[str | None, typer.Option(help="A step's name or number, or its store's name.")] = None,
    key: Annotated[
        str | None, typer.Option(help="Follow this key through every step, or from --step on.")
    ] = None,
    key_type: Annotated[KeyType | None, typer.Option(help="How the key is given.")] = None,
    rate: Annotated[int, typer.Option(min=1, max=100, help="The most records a second for each thread.")] = 5,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many records.")] = None,
    duration: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help="Stop after this long, such as 30s.")
    ] = None,
    in_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each record.")] = False,
    namespace: Namespace = None,
    context: KubectlContext = None,
) -> None:
    """Show live records at a step, or follow a key through the steps."""
    from headrace._cli.inspecting.sources import source_for
    from headrace._cli.inspecting.tail import command
    from headrace._cli.inspecting.tail.polling import Selection

    if key_type and key is None:
        raise typer.BadParameter("--key-type needs --key")
    seconds = seconds_in("--for", duration)
    with source_for(targets, namespace, context) as source:
        command.tail(source, Selection(step, key, key_type, rate), in_json, count, seconds)


def profile(
    targets: Targets,
    seconds: Annotated[float, typer.Option(min=0.1, max=600, help="How long to sample.")] = 10,
    flame: Annotated[
        Path | None, typer.Option(metavar="FILE.svg", help="Write a flame graph in place of text.")
    ] = None,
    namespace: Namespace = None,
    context: KubectlContext = None,
) -> None:
    """Show where a running app's time goes, by step and by line."""
    from headrace._cli.inspecting.profile import command
    from headrace._cli.inspecting.sources import source_for

    with source_for(targets, namespace, context) as source:
        command.profile(source, seconds, flame)
