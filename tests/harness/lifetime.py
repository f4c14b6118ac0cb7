"""Checks that a server leaves no process behind, however the process that started it ends."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.harness.waiting import wait_for

ENDINGS = {"exit": None, "ctrl-c": signal.SIGINT, "sigkill": signal.SIGKILL}

# The server is started on a thread that then ends, which must not end the server.
_OWNER = """
import concurrent.futures, contextlib, importlib, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
server = getattr(importlib.import_module(sys.argv[1]), sys.argv[2])()
with contextlib.ExitStack() as stack:
    with concurrent.futures.ThreadPoolExecutor() as thread:
        thread.submit(stack.enter_context, server).result()
    print("started", flush=True)
    sys.stdin.read()
"""


def assert_nothing_outlives_its_owner(server: type, ending: str, programs: set[str]) -> None:
    """Open `server()` in another process, see `programs` run under it, and end it in one of `ENDINGS`."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(
            [sys.executable, "-c", _OWNER, server.__module__, server.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "TMPDIR": scratch},
            cwd=Path(__file__).parents[2],
        ) as owner,
    ):
        assert owner.stdout.readline() == "started\n"
        started = _descendants(owner.pid)
        assert programs <= set(started.values()), f"Only these run: {started}"

        if ENDINGS[ending]:
            owner.send_signal(ENDINGS[ending])
        else:
            owner.stdin.close()
        owner.wait(timeout=30)

        def all_ended() -> bool:
            survivors = {started[pid] for pid in started.keys() & _running_processes().keys()}
            assert not survivors, f"Still running: {survivors}"
            return True

        wait_for("every process to end", all_ended, timeout=10)
        if ending != "sigkill":
            assert not os.listdir(scratch), f"Files were left behind: {os.listdir(scratch)}"


def _running_processes() -> dict[int, tuple[str, int]]:
    """Return the name and the parent of each process that is not a zombie."""
    processes = {}
    for directory in Path("/proc").glob("[0-9]*"):
        try:
            name, _, rest = (directory / "stat").read_text().partition("(")[2].rpartition(")")
        except (FileNotFoundError, ProcessLookupError):
            continue
        state, parent = rest.split()[:2]
        if state != "Z":
            processes[int(directory.name)] = (name, int(parent))
    return processes


def _descendants(ancestor: int) -> dict[int, str]:
    processes = _running_processes()
    found, generation = {}, {ancestor}
    while generation := {pid: name for pid, (name, parent) in processes.items() if parent in generation}:
        found |= generation
    return found
