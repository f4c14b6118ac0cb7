"""Apicurio Registry, in memory, from its Maven artifact. It speaks Confluent's API."""

import contextlib
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.harness.jvm import QUICK_START_FLAGS, java, maven_file
from tests.harness.kafka import free_addresses
from tests.harness.processes import Server
from tests.harness.waiting import wait_for

_ARTIFACT = "io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all"


@contextlib.contextmanager
def schema_registry() -> Iterator[str]:
    """Gives its URL."""
    (jar,) = maven_file("apicurio", _ARTIFACT, _unpack).glob("*-runner.jar")
    (address,) = free_addresses("127.0.0.1", 1)
    listen = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={address.partition(':')[2]}"]
    with tempfile.TemporaryDirectory(prefix="headrace-registry-") as directory:
        server = Server(
            [java(), *QUICK_START_FLAGS, "-Xmx256m", *listen, "-jar", jar], Path(directory, "log")
        )

        def started() -> bool:
            server.ensure_running()
            return b"Listening on" in server.log.read_bytes()

        try:
            wait_for("the schema registry to start", started, timeout=120)
            yield f"http://{address}/apis/ccompat/v6"
        finally:
            server.kill()


def _unpack(directory: Path) -> None:
    (archive,) = directory.glob("*.tar.gz")
    with tarfile.open(archive) as files:
        files.extractall(directory, filter="data")
    archive.unlink()
