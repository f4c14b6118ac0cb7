"""Starts an instance, and runs it until it is told to stop."""

import hashlib
import logging
import os
import socket
from pathlib import Path

from headrace._errors import HeadraceError
from headrace._instance.http import serve
from headrace._instance.messages import InstanceOptions
from headrace._instance.packages.installer import Installer
from headrace._instance.queries.address import advertised_address
from headrace._instance.queries.token import token_of
from headrace._instance.supervisor import Supervisor
from headrace._instance.surroundings import Surroundings
from headrace._state.locks import DirectoryLock
from headrace.model.app import StreamApp
from headrace.model.base import check_name
from headrace.model.workload import Resources

_NEEDS_THE_USER = {"InvalidTopology", "RecordFailed", "CredentialMissing", "InvalidKafkaSettings"}

log = logging.getLogger(__name__)


def run_instance(
    app: StreamApp,
    state_dir: Path,
    name: str | None,
    surroundings: Surroundings,
    http_address: tuple[str, int] | None,
    log_format: str,
    advertised: str | None,
) -> None:
    log.info("Starting %s on %s", app.application_id, app.spec.cluster.bootstrap_servers)
    query_address = (
        advertised_address(advertised, http_address) if app.spec.queries and http_address else None
    )
    if app.spec.queries and not http_address:
        log.warning("Queries are off, since there is no --http-port")
    directory = state_dir.resolve() / app.application_id
    try:
        name = check_name(name or _default_name(directory))
        lock = DirectoryLock(directory)
    except ValueError as error:
        raise HeadraceError(f"--instance-name: {error}") from None
    except BlockingIOError:
        raise HeadraceError(
            f"another instance is using {directory}: give this one its own --state-dir"
        ) from None
    except OSError as error:
        raise HeadraceError(f"cannot write to {state_dir}: {error.strerror}") from None
    # With a port, someone can ask what is wrong, and staying up says more than a crash loop would.
    fatal_reasons = {"Fenced"} if http_address else {"Fenced", *_NEEDS_THE_USER}
    # glibc would give each of a process's many native threads a heap of its own, and keep what they free.
    os.environ.setdefault("MALLOC_ARENA_MAX", "2")
    if limit := surroundings.container.memory_limit():
        # Threads take their limits on one record's output from the spec.
        spec = app.spec.model_copy(update={"resources": Resources(limits={"memory": limit})})
        app = app.model_copy(update={"spec": spec})
    options = InstanceOptions(app, name, directory, log_format, query_address, surroundings.node)
    installer = Installer(app.spec, state_dir)
    if not http_address:
        installer.install()
    supervisor = Supervisor(options, surroundings, fatal_reasons, installer)
    if http_address:
        serve(*http_address, app, token_of(app), lambda: supervisor.snapshot, supervisor.expect_successor)
    try:
        supervisor.run()
    finally:
        lock.release()


def _default_name(directory: Path) -> str:
    """The same across restarts, and different for two instances on one machine."""
    return f"{socket.gethostname()[:60]}-{hashlib.sha256(bytes(directory)).hexdigest()[:8]}"
