"""A real PostgreSQL server on loopback."""

import contextlib
import os
import signal
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import psycopg

from tests.harness.conda import conda_environment
from tests.harness.kafka import free_addresses
from tests.harness.processes import Server, run
from tests.harness.waiting import wait_for

# A machine that loses power ends the test too, so nothing needs to reach the disk.
_SETTINGS = ("wal_level=logical", "fsync=off", "shared_buffers=32MB", "unix_socket_directories=")
_ACCESS = """
host all,replication {user} 127.0.0.1/32 trust
host all,replication all 127.0.0.1/32 scram-sha-256
"""


class Postgres:
    """`user` is a superuser and needs no password. Any role that a test creates needs one."""

    host, user, database = "127.0.0.1", "shop", "postgres"

    def __init__(self, directory: Path, settings: Sequence[str] = ()) -> None:
        self.port = int(free_addresses(self.host, 1)[0].partition(":")[2])
        self.url = f"postgresql://{self.user}@{self.host}:{self.port}/{self.database}"
        self.log = directory / "postgres.log"
        self._programs = conda_environment("postgresql", ["postgresql 18.*"]) / "bin"
        self._data = directory / "postgres"
        self._settings = [f"--{each}" for each in (*_SETTINGS, *settings)]
        self._server: Server | None = None
        directory.mkdir(parents=True, exist_ok=True)
        run(*self._program("initdb"), "-U", self.user, "-EUTF8", "--locale=C", "--no-sync", self._data)
        (self._data / "pg_hba.conf").write_text(_ACCESS.format(user=self.user))

    def start(self) -> None:
        """Returns once it answers. It keeps its port and its data."""
        command = [*self._program("postgres"), "-D", self._data, "-h", self.host, "-p", str(self.port)]
        self._server = server = Server([*command, *self._settings], self.log)
        wait_for("PostgreSQL to start", lambda: server.ensure_running() or self.sql("SELECT 1"))

    def stop(self, *, crash: bool = False) -> None:
        """Ends its connections in whatever they are doing. After a crash, it must recover from its log."""
        server, self._server = self._server, None
        if server is None:
            return
        try:
            if server.running:
                os.kill(server.pid, signal.SIGQUIT if crash else signal.SIGINT)
            wait_for("PostgreSQL to stop", lambda: not server.running)
        finally:
            server.kill()

    def sql(self, query: str, parameters: Sequence[Any] | None = None) -> list[tuple[Any, ...]]:
        """Runs it on a connection of its own, and gives its rows, if it has any."""
        with psycopg.connect(self.url, autocommit=True, connect_timeout=10) as connection:
            cursor = connection.execute(query, parameters)
            return cursor.fetchall() if cursor.description else []

    def psql(self, *arguments: str | Path) -> str:
        return run(self._programs / "psql", self.url, "-XAt", "-vON_ERROR_STOP=1", *arguments).stdout

    def _program(self, name: str) -> list[str | Path]:
        # PostgreSQL does not run as root. In a user namespace it has another id, and still owns our files.
        as_user = ["unshare", "--user", "--map-user=1", "--map-group=1"] if os.geteuid() == 0 else []
        return [*as_user, self._programs / name]


@contextlib.contextmanager
def running_postgres(directory: Path, settings: Sequence[str] = ()) -> Iterator[Postgres]:
    """Each of `settings` is NAME=VALUE."""
    postgres = Postgres(directory, settings)
    try:
        postgres.start()
        yield postgres
    finally:
        postgres.stop(crash=True)
