"""The commands. Each imports what it needs, so that the others start fast."""

import io
import os
import sys
from dataclasses import replace
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Annotated

import typer

from headrace._cli import dead_letters, rollout
from headrace._cli.apps import DEFAULT_STATE_DIR, needing_brokers, read_app, with_packages
from headrace._cli.inspecting import commands as inspecting
from headrace._cli.options import (
    ApplicationId,
    Brokers,
    Decimals,
    Formats,
    Inputs,
    Keys,
    KubectlContext,
    LogFormat,
    Logs,
    Manifest,
    Namespace,
    Partitions,
    PlanFormat,
    Records,
    SpecFields,
    Targets,
    Types,
    file_run,
    seconds_in,
)
from headrace._cli.ui.command import ui
from headrace._cli.validate import validate_files
from headrace._errors import HeadraceError, InvalidSpecError, ServiceUnavailable
from headrace._instance.logs import command_log, configure_logging, log_crashes

app = typer.Typer(
    help="Stateful, exactly-once Kafka stream apps.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


_TEXT_IN_A_TERMINAL = LogFormat.TEXT if os.isatty(2) else LogFormat.JSON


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
    configure_logging(LogFormat.TEXT)


@app.command()
def init(
    directory: Annotated[Path, typer.Argument(help="Where to write. It names the app.")] = Path("."),
    bootstrap_servers: Annotated[str, typer.Option(help="The app's Kafka brokers.")] = "kafka:9092",
    image: Annotated[str | None, typer.Option(help="The name that you will give the app's image.")] = None,
    base_image: Annotated[str | None, typer.Option(help="The Headrace image to build it on.")] = None,
) -> None:
    """Write a Python app, its test, Dockerfile and manifest."""
    from headrace._cli.init import write_starter

    write_starter(directory, bootstrap_servers, image, base_image)


@app.command()
def run(
    manifest: Manifest,
    inputs: Inputs = None,
    records: Records = None,
    keys: Keys = None,
    types: Types = None,
    formats: Formats = None,
    decimal_mark: Decimals = None,
    partitions: Partitions = 1,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="With no broker: write every update.")] = False,
    keep_open: Annotated[
        bool, typer.Option("--keep-open", help="With no broker: leave windows open at the end of input.")
    ] = False,
    bootstrap_servers: Brokers = None,
    application_id: ApplicationId = None,
    settings: SpecFields = None,
    threads: Annotated[int | None, typer.Option(help="How many threads to run. Each can use a core.")] = None,
    state_dir: Annotated[Path, typer.Option(help="Where stores are kept.")] = DEFAULT_STATE_DIR,
    instance_name: Annotated[
        str | None, typer.Option(help="Unique within the app, and the same across restarts.")
    ] = None,
    threads_file: Annotated[
        Path | None, typer.Option(help="A file with the number of threads, followed as it changes.")
    ] = None,
    http_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Serve /metrics, /healthz, /readyz and /status.")
    ] = None,
    http_host: Annotated[
        str, typer.Option(help="The address to serve on. The default is all, of IPv4 and IPv6.")
    ] = "",
    advertised_address: Annotated[
        str | None,
        typer.Option(metavar="HOST[:PORT]", help="For queries: where other instances reach this one."),
    ] = None,
    node: Annotated[
        str, typer.Option(envvar="HEADRACE_NODE", help="This instance's machine. Standbys go to others.")
    ] = "",
    zone: Annotated[
        str, typer.Option(envvar="HEADRACE_ZONE", help="This instance's zone. Standbys go to others.")
    ] = "",
    zone_file: Annotated[
        Path | None,
        typer.Option(envvar="HEADRACE_ZONE_FILE", help="A file with the zone, followed as it changes."),
    ] = None,
    hand_over_within: Annotated[
        str | None,
        typer.Option(
            envvar="HEADRACE_HAND_OVER_WITHIN",
            metavar="DURATION",
            help="On SIGTERM, work on until the tasks are warm elsewhere, for at most this long.",
        ),
    ] = None,
    cgroup: Annotated[
        Path | None,
        typer.Option(envvar="HEADRACE_CGROUP", help="The container's cgroup, whose limits then count."),
    ] = None,
    last_words_file: Annotated[
        Path | None,
        typer.Option(
            envvar="HEADRACE_LAST_WORDS_FILE", help="Where to name a record that kills the instance."
        ),
    ] = None,
    log_format: Logs = LogFormat.TEXT,
) -> None:
    """Run an app on Kafka, or on files. For files, give --input or --records."""
    configure_logging(log_format)
    stream_app = read_app(manifest, bootstrap_servers, application_id, settings, threads)
    if files := file_run(inputs, records, keys, types, formats, decimal_mark, partitions):
        from headrace._cli.embedded import run_on_files

        run_on_files(
            with_packages(stream_app, state_dir), replace(files, cached=not no_cache, keep_open=keep_open)
        )
    elif no_cache or keep_open or partitions != 1:
        raise typer.BadParameter("--partitions, --no-cache and --keep-open need --input or --records")
    else:
        from headrace._instance.container import Container
        from headrace._instance.start import run_instance
        from headrace._instance.surroundings import Surroundings

        needing_brokers(stream_app)
        hand_over_s = seconds_in("--hand-over-within", hand_over_within)
        surroundings = Surroundings(
            threads_file, node, zone, zone_file, hand_over_s, Container(cgroup), last_words_file
        )
        address = (http_host, http_port) if http_port else None
        run_instance(
            stream_app, state_dir, instance_name, surroundings, address, log_format, advertised_address
        )


@app.command()
def validate(
    manifests: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files with StreamApps, or -.")],
) -> None:
    """Check manifests, with no cluster. None of their code is run."""
    validate_files(manifests)


@app.command()
def explain(
    manifest: Manifest,
    plan_format: Annotated[
        PlanFormat, typer.Option("--format", help="How to show the plan.")
    ] = PlanFormat.TEXT,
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
    """Show sub-topologies, stores and internal topics. With a sample, also what the optimiser saves."""
    from headrace._cli.explain import explain_app

    sample = file_run(inputs, records, keys, types, formats, decimal_mark, partitions)
    stream_app = with_packages(read_app(manifest, None, application_id, settings))
    explain_app(stream_app, plan_format is PlanFormat.MERMAID, sample)


@app.command()
def reset(
    manifest: Manifest,
    to: Annotated[
        str | None,
        typer.Option(help="Start streams at earliest, latest or an ISO 8601 time, not at startFrom."),
    ] = None,
    delete_topics: Annotated[
        bool, typer.Option("--delete-topics", help="Delete the internal topics and the group for good.")
    ] = False,
    keep_state: Annotated[
        bool, typer.Option("--keep-state", help="Only set the offsets that are lost or point at nothing.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the plan.")] = False,
    bootstrap_servers: Brokers = None,
    application_id: ApplicationId = None,
    settings: SpecFields = None,
) -> None:
    """Clear a stopped app's state, and rewind its input."""
    from headrace._cli.reset import reset_app, reset_offsets

    if keep_state and delete_topics:
        raise typer.BadParameter("--delete-topics deletes the state, so it cannot go with --keep-state")
    stream_app = needing_brokers(read_app(manifest, bootstrap_servers, application_id, settings))
    if keep_state:
        reset_offsets(stream_app, to, yes, dry_run)
    else:
        reset_app(stream_app, to, delete_topics, yes, dry_run)


@app.command()
def top(
    targets: Targets,
    namespace: Namespace = None,
    context: KubectlContext = None,
    interval: Annotated[float, typer.Option(min=0.1, max=3600, help="Seconds between readings.")] = 2,
    count: Annotated[
        int | None,
        typer.Option(min=1, help="Stop after this many. The default is never on a terminal, and else 1."),
    ] = None,
) -> None:
    """Watch an app's rates, lag, threads and steps, live."""
    from headrace._cli.top.watch import watch

    watch(targets, namespace, context, interval, count)


app.command()(inspecting.tail)
app.command()(inspecting.profile)
app.command()(ui)


@app.command()
def schema() -> None:
    """Print the JSON Schema of a StreamApp, for editors."""
    from headrace.model.editor_schema import render_editor_schema

    print(render_editor_schema(), end="")


@app.command()
def query(
    target: Annotated[
        str, typer.Argument(metavar="NAME | URL", help="A StreamApp's name, or an instance's URL.")
    ],
    store: Annotated[str | None, typer.Argument(help="Without one, the stores are listed.")] = None,
    key: Annotated[str | None, typer.Argument(help="Without one, every row is printed.")] = None,
    prefix: Annotated[str | None, typer.Option(help="Only keys that start so.")] = None,
    low: Annotated[str | None, typer.Option("--from", help="The first key.")] = None,
    high: Annotated[str | None, typer.Option("--to", help="The last key.")] = None,
    key_type: Annotated[str | None, typer.Option(help="How keys are given: string, json or base64.")] = None,
    since: Annotated[str | None, typer.Option(help="Only windows that start then or later.")] = None,
    until: Annotated[str | None, typer.Option(help="Only windows that start then or earlier.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after this many rows.")] = None,
    wait: Annotated[
        float, typer.Option(min=0, help="Seconds to wait for a task that moves or restores.")
    ] = 30,
    namespace: Namespace = None,
    context: KubectlContext = None,
) -> None:
    """Read a running app's stores, as JSON lines."""
    from headrace._cli.query import connect, print_rows, print_stores

    keys = {"key": key, "prefix": prefix, "from": low, "to": high, "keyType": key_type}
    filters = keys | {"since": since, "until": until}
    if store is None and any(filters.values()):
        raise typer.BadParameter("give the store to read")
    with connect(target, namespace, context, wait) as client:
        if store is None:
            print_stores(client)
        else:
            print_rows(client, store, filters, limit)


app.add_typer(rollout.commands, name="rollout")
app.add_typer(dead_letters.commands, name="dead-letters")
app.command()(dead_letters.skip)


@app.command()
def operator(
    app_image: Annotated[str, typer.Option(help="The image of apps that name none.")],
    namespaces: Annotated[
        list[str] | None, typer.Option("--namespace", help="A namespace to watch. The default is all.")
    ] = None,
    app_image_pull_policy: Annotated[str | None, typer.Option(help="The apps' imagePullPolicy.")] = None,
    app_defaults: Annotated[
        str, typer.Option(metavar="YAML", help="Defaults for fields of every app's spec.")
    ] = "",
    network_policy_from: Annotated[
        str | None,
        typer.Option(metavar="JSON", help="Give each app a NetworkPolicy that admits these peers."),
    ] = None,
    lease: Annotated[
        str | None, typer.Option(metavar="NAMESPACE/NAME", help="Act only while holding this Lease.")
    ] = None,
    prepare: Annotated[
        bool, typer.Option("--prepare", help="Only check these options and bring the CRD up to date.")
    ] = False,
    http_port: Annotated[int, typer.Option(min=1, max=65535, help="Serve /metrics and probes.")] = 8080,
    log_format: Logs = _TEXT_IN_A_TERMINAL,
) -> None:
    """Run the Kubernetes operator."""
    try:
        from headrace_operator.installation import Installation
        from headrace_operator.main import apply_crd
        from headrace_operator.main import run as run_operator
    except ModuleNotFoundError as error:
        raise HeadraceError(
            f"the operator needs {error.name}: install headrace with its operator extra"
        ) from None
    configure_logging(log_format)
    installation = Installation.of(
        namespaces or [], app_image, app_image_pull_policy, app_defaults, network_policy_from
    )
    if prepare:
        apply_crd()
    else:
        run_operator(installation, lease, http_port)


def main() -> None:
    log_crashes()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="headrace")
    except (HeadraceError, ServiceUnavailable) as error:
        for cause in (
            [fault.message for fault in error.faults] if isinstance(error, InvalidSpecError) else [error]
        ):
            command_log.error("%s", cause)
        sys.exit(1)
