"""Commands that run to completion, and servers that cannot outlive the process that started them."""

import contextlib
import os
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.harness.waiting import GiveUp, wait_for

# A watcher in the server's process group reads a pipe that only we hold open, and kills the group at
# end of file. Unlike PR_SET_PDEATHSIG, that works on macOS and does not depend on the starting thread.
_TETHER = 'exec 3<&0 </dev/null; (read _ <&3; kill -KILL 0) & exec "$@" 3<&-'


class CommandFailed(Exception):
    pass


def run(
    *command: str | Path,
    input: str | None = None,
    check: bool = True,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a command with its output captured. `env` adds to our own environment."""
    result = subprocess.run(
        command,
        input=input or "",
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, **(env or {})},
        cwd=cwd,
    )
    if check and result.returncode != 0:
        raise CommandFailed(
            f"{shlex.join(map(str, command))} exited with {result.returncode}:\n"
            f"{result.stdout}{result.stderr}"
        )
    return result


def freeze(pid: int) -> None:
    """SIGSTOP acts only once its thread gets a core, and until then the other threads still answer."""
    os.kill(pid, signal.SIGSTOP)
    threads = Path(f"/proc/{pid}/task")
    wait_for(
        f"every thread of process {pid} to stop",
        lambda: all("State:\tT" in status.read_text() for status in threads.glob("*/status")),
    )


def tail(log: Path, lines: int = 30) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-lines:])


class Server:
    """A background process that ends, with its process group, when we do: after SIGKILL too."""

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> None:
        self.log = log
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                ["sh", "-c", _TETHER, "tether", *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                env={**os.environ, **(env or {})},
                cwd=cwd,
                start_new_session=True,
            )

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def ensure_running(self) -> None:
        """End a `wait_for` at once if the server has exited."""
        if (status := self._process.poll()) is not None:
            raise GiveUp(f"it exited with {status}. {self.log} ends:\n{tail(self.log)}")

    def kill(self) -> None:
        if self._process.stdin.closed:
            return
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.stdin.close()
        self._process.wait()


def kafka_clients(pid: int) -> int:
    """How many librdkafka clients a process has. Each has one thread of this name."""
    return _thread_names(pid).count("rdk:main")


def producers_and_consumers(pid: int) -> int:
    """Leaves out the admin clients, which are those with a background thread."""
    names = _thread_names(pid)
    return names.count("rdk:main") - names.count("rdk:bg")


def _thread_names(pid: int) -> list[str]:
    return [name.read_text().strip() for name in Path(f"/proc/{pid}/task").glob("*/comm")]
