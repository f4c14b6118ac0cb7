"""`Topology.run`: what `headrace run` does, for a script or a notebook."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from headrace._api.dsl.topology import Inputs, Topology
from headrace._api.results import Results, check_known
from headrace._cli.apps import DEFAULT_STATE_DIR, app_of, with_packages, with_shorthands
from headrace._cli.embedded import warn_of_left_out
from headrace._cli.files.options import given_input
from headrace._cli.files.runs import FileRun
from headrace._compile.plan.plan import Plan
from headrace._compile.plan.settings import Settings
from headrace._compile.yaml.loading import is_importing
from headrace._compile.yaml.scripts import pickled, script_name
from headrace._embedded.results import Collector
from headrace._errors import HeadraceError, InvalidInputError, ServiceUnavailable
from headrace._instance.logs import command_log, configure_logging
from headrace._verbs.sink import as_manifest_fields
from headrace.model.app import StreamApp

_MAX_PARTITIONS = 256
_ORDER_FILE, _TOPOLOGY_FILE, _ERROR_FILE = "order.pickle", "topology.pickle", "error.txt"


def run_on_inputs(
    topology: Topology,
    inputs: Inputs,
    key: str | Mapping[str, str] | None = None,
    partitions: int = 1,
    **spec: Any,
) -> Results:
    if not isinstance(inputs, Mapping):
        raise InvalidInputError('give the inputs by topic, as in run({"orders": [...]})')
    if kafka_only := spec.keys() & {"bootstrap_servers", "threads", "state_dir", "http_port"}:
        raise InvalidInputError(f"{min(kafka_only)} is for a run on Kafka, which takes no inputs")
    if type(partitions) is not int or not 1 <= partitions <= _MAX_PARTITIONS:
        raise InvalidInputError(f"partitions must be from 1 to {_MAX_PARTITIONS}, not {partitions!r}")
    app = with_packages(app_of("", "app", _spec_fields(spec)))
    plan = Plan(topology, Settings.of(app.application_id, app.spec)).matching(inputs)
    keys = key if isinstance(key, Mapping) else dict.fromkeys(inputs, key)
    try:
        for topic in (*inputs, *keys):
            check_known("input topic", topic, list(plan.readers))
    except ValueError as error:
        raise InvalidInputError(str(error)) from None
    for warning in plan.warnings:
        command_log.warning("%s", warning)
    given = [given_input(topic, content, keys.get(topic)) for topic, content in inputs.items()]
    files, collector = FileRun(given, None, partitions=partitions), Collector(plan)
    warn_of_left_out(files.run(plan, files.feed(plan), collector.collect).counts)
    return collector.results


def run_on_kafka(
    topology: Topology,
    bootstrap_servers: str | None = None,
    application_id: str | None = None,
    threads: int | None = None,
    state_dir: str | os.PathLike[str] = DEFAULT_STATE_DIR,
    http_port: int | None = None,
    **spec: Any,
) -> None:
    """The instance is a process of its own, since it takes over signals, logging and the start of threads."""
    if is_importing.get():
        raise HeadraceError('it calls run() when it is imported: put that under `if __name__ == "__main__":`')
    fields = with_shorthands(_spec_fields(spec), bootstrap_servers, application_id, threads)
    if "kafka" not in fields:
        raise HeadraceError("give inputs to run on lists or files, or bootstrap_servers to run on Kafka")
    if (name := script_name() or fields.get("applicationId")) is None:
        raise HeadraceError("give an application_id: it names the app's offsets and state on the brokers")
    with tempfile.TemporaryDirectory(prefix="headrace-") as temporary:
        directory = Path(temporary)
        app = app_of(f"{directory / _TOPOLOGY_FILE}:", name, fields)
        # A fault of the topology is then raised here, with its traceback.
        Plan(topology, Settings.of(app.application_id, app.spec))
        (directory / _TOPOLOGY_FILE).write_bytes(pickled(topology))
        (directory / _ORDER_FILE).write_bytes(pickle.dumps((app, Path(state_dir), http_port, sys.path)))
        if code := _run_instance(directory):
            error = directory / _ERROR_FILE
            raise HeadraceError(error.read_text("utf-8") if error.exists() else f"the app ended with {code}")


def _spec_fields(spec: Mapping[str, Any]) -> Any:
    if "dead_letter_topic" in spec:
        raise HeadraceError('write on_error={"dead_letter_topic": NAME}, as in a manifest')
    return as_manifest_fields(spec)


def _run_instance(directory: Path) -> int:
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()", str(directory)]
    # In a session of its own it gets each Ctrl-C once, whether that comes from a terminal or a notebook.
    process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    with process, _passing_on_sigterm(process):
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:
                process.send_signal(signal.SIGINT)


@contextlib.contextmanager
def _passing_on_sigterm(process: "subprocess.Popen[bytes]") -> Iterator[None]:
    """Unless the script handles it. A container whose first process died would not wait for the commit."""
    is_free = signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if not is_free or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def serve() -> None:
    from headrace._instance.start import run_instance
    from headrace._instance.surroundings import Surroundings

    directory = Path(sys.argv[1])
    app: StreamApp
    app, state_dir, port, sys.path[:] = pickle.loads((directory / _ORDER_FILE).read_bytes())
    configure_logging("text")
    threading.Thread(target=_stop_with_the_script, daemon=True).start()
    try:
        run_instance(app, state_dir, None, Surroundings(), ("", port) if port else None, "text", None)
    except (HeadraceError, ServiceUnavailable) as error:
        (directory / _ERROR_FILE).write_text(str(error), "utf-8", "backslashreplace")
        sys.exit(1)


def _stop_with_the_script() -> None:
    """Standard input ends when the script does, even if it is killed."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
