"""The private Linux namespaces that hold the test cluster. They have no route to anywhere else."""

import contextlib
import ctypes
import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tests.harness.processes import Server
from tests.harness.waiting import wait_for

_KINDS = ("--mount", "--net", "--pid", "--uts", "--ipc")
_CLONE_NEWNET = 0x40000000


class Namespaces:
    def __init__(self, arguments: Sequence[str], directory: Path, env: Mapping[str, str]) -> None:
        """Run `node_init.sh` with `arguments` as process 1 of new namespaces."""
        script = Path(__file__).with_name("node_init.sh")
        self._unshare = Server(
            ["unshare", *_KINDS, "--fork", "--kill-child", "sh", script, *arguments],
            directory / "logs/init.log",
            env=env,
            cwd=directory,
        )

        def ready() -> bool:
            self._unshare.ensure_running()
            return (directory / "namespaces-ready").exists()

        try:
            wait_for("the cluster's namespaces", ready)
        except BaseException:
            self._unshare.kill()
            raise
        self._init_pid = int((directory / "namespaces-ready").read_text())
        self.network_path = Path(f"/proc/{self._init_pid}/ns/net")
        self.root = Path(f"/proc/{self._init_pid}/root")
        self.enter = ("nsenter", f"--target={self._init_pid}", *_KINDS, "--wd")

    @contextlib.contextmanager
    def network(self) -> Iterator[None]:
        """Move this thread into the network. Sockets, threads and processes made meanwhile stay in it."""
        with open("/proc/thread-self/ns/net") as original, self.network_path.open() as private:
            _join_network(private.fileno())
            try:
                yield
            finally:
                _join_network(original.fileno())

    def destroy(self) -> None:
        """Return when every process in the namespaces is gone: process 1 is the last to go."""
        with contextlib.suppress(ProcessLookupError):
            os.kill(self._init_pid, signal.SIGKILL)
        wait_for("the cluster's processes to end", lambda: not self._unshare.running)
        self._unshare.kill()


def _join_network(namespace: int) -> None:
    # os.setns needs Python 3.12.
    if ctypes.CDLL(None, use_errno=True).setns(namespace, _CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
