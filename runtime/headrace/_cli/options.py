"""The arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headrace.model.durations import parse_duration

if TYPE_CHECKING:
    from headrace._cli.files.runs import FileRun


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class DecimalMark(StrEnum):
    POINT = "."
    COMMA = ","


class PlanFormat(StrEnum):
    TEXT = "text"
    MERMAID = "mermaid"


Manifest = Annotated[
    Path, typer.Argument(metavar="APP.yaml | APP.py", help="A file with one StreamApp, or with a Topology.")
]
Brokers = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="The app's Kafka brokers.")]
ApplicationId = Annotated[str | None, typer.Option(help="For APP.py. The default is the file's name.")]
SpecFields = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="FIELD=VALUE", help="For APP.py: a field of a spec, such as onError=skip."),
]
Logs = Annotated[LogFormat, typer.Option(help="How to write logs, which go to standard error.")]
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        metavar="TOPIC=FILE",
        help="Use no broker. The file's text lines, JSON lines or CSV rows become the topic's values.",
    ),
]
Records = Annotated[
    Path | None, typer.Option(help='Use no broker, but JSON lines of {"topic", "key", "value", "timestamp"}.')
]
Keys = Annotated[
    list[str] | None,
    typer.Option("--key", metavar="[TOPIC=]FIELD", help="With --input: the column or field that is the key."),
]
Types = Annotated[
    list[str] | None,
    typer.Option(
        "--type",
        metavar="[TOPIC=]COLUMN:TYPE",
        help="With --input: a CSV column's type, of string, int, float, bool and json.",
    ),
]
Formats = Annotated[
    list[str] | None,
    typer.Option(
        "--input-format",
        metavar="[TOPIC=]csv|lines",
        help="With --input: in place of what a file's name says.",
    ),
]
Decimals = Annotated[
    DecimalMark | None, typer.Option(help="With --input: for CSV numbers that do not show it, such as 1,234.")
]
Targets = Annotated[
    list[str], typer.Argument(metavar="NAME | URL...", help="A StreamApp's name, or its instances' URLs.")
]
Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", help="The StreamApp's. The default is kubectl's.")
]
KubectlContext = Annotated[str | None, typer.Option(help="The kubectl context to use.")]
Partitions = Annotated[int, typer.Option(min=1, max=256, help="With no broker: partitions of each topic.")]


def seconds_in(option: str, duration: str | None) -> float | None:
    try:
        return None if duration is None else parse_duration(duration) / 1000
    except ValueError as error:
        raise typer.BadParameter(f"{option}: {error}") from None


def file_run(
    inputs: Inputs,
    records: Records,
    keys: Keys,
    types: Types,
    formats: Formats,
    decimal_mark: Decimals,
    partitions: int,
) -> "FileRun | None":
    if not inputs and (keys or types or formats or decimal_mark):
        raise typer.BadParameter("--key, --type, --input-format and --decimal-mark need --input")
    if not inputs and not records:
        return None
    from headrace._cli.files.options import input_files
    from headrace._cli.files.runs import FileRun

    files = input_files(inputs or [], keys or [], types or [], formats or [])
    return FileRun(files, records, decimal_mark, partitions)
