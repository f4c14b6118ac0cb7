"""A Python app on Kafka, with no manifest."""

import contextlib
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from tests.harness.processes import Server, run
from tests.harness.waiting import wait_for
from tests.kafka.json_records import send
from tests.samples import HEADRACE

SCRIPT = """
import dataclasses, sys
from headrace import Topology

@dataclasses.dataclass
class Total:
    amount: int

def add(total, value):
    return Total(total.amount + 12 // value)

topology = Topology()
totals = topology.stream("$input").group_by_key().aggregate(lambda: Total(0), add, store="totals")
totals.map_values(lambda total: total.amount).to("$output")

if __name__ == "__main__":
    print("starting", flush=True)
    _, brokers, name = sys.argv
    topology.run(bootstrap_servers=brokers, application_id=name, threads=2, commit_interval="200ms")
    print("returned", flush=True)
"""
# The harness's servers would otherwise inherit a shell's disregard of Ctrl-C.
HEEDING = [
    sys.executable,
    "-c",
    "import os, signal, sys; signal.signal(2, signal.SIG_DFL); os.execv(sys.argv[1], sys.argv[1:])",
]


@pytest.fixture
def script(app):
    app.create_topics(input=2, output=1)
    (path := app.directory / "totals.py").write_text(SCRIPT.replace("$", f"{app.id}-"))
    return [sys.executable, str(path), app.kafka.bootstrap_servers, app.id]


@contextlib.contextmanager
def running(app, command, name):
    server = Server([*HEEDING, *command], app.directory / f"{name}.log", cwd=app.directory)
    try:
        yield server
    finally:
        server.kill()
        print(server.log.read_text())


def thread_pids(server):
    return re.findall(r"started as process (\d+)", server.log.read_text())


def wait_for_the_end(server):
    wait_for("it to end", lambda: not server.running)
    wait_for("its threads to end", lambda: not any(map(is_alive, thread_pids(server))))


def is_alive(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "State:\tZ" not in status.read_text()


def test_a_script_and_the_command_share_state_and_both_stop_cleanly_on_ctrl_c(app, script):
    send(app, "input", [("a", 1), ("b", 2)])
    with running(app, script, "script") as server:
        app.wait_for_table({"a": 12, "b": 6})
        wait_for("two threads", lambda: len(app.members()) == 2)
        os.kill(server.pid, signal.SIGINT)
        wait_for_the_end(server)
    said = server.log.read_text()
    assert said.count("starting") == 1 and said.endswith("returned\n") and "Traceback" not in said

    send(app, "input", [("a", 3)])
    options = ["--bootstrap-servers", script[2], "--application-id", app.id, "--threads", "2"]
    with running(app, [HEADRACE, "run", "totals.py", *options], "command") as server:
        app.wait_for_table({"a": 16, "b": 6})
        for pid in (server.pid, *thread_pids(server)):
            os.kill(int(pid), signal.SIGINT)
        wait_for_the_end(server)
    assert "Traceback" not in server.log.read_text() and app.members() == set()


@pytest.mark.long
def test_a_bad_record_is_raised_in_the_script(app, script):
    send(app, "input", [("a", 0)])
    done = run(*script, cwd=app.directory, check=False)
    assert done.returncode == 1 and "returned" not in done.stdout
    assert re.search("HeadraceError: .*offset 0.*ZeroDivisionError", done.stderr)


@pytest.mark.long
def test_the_threads_do_not_outlive_a_script_that_is_killed(app, script):
    send(app, "input", [("a", 1)])
    with running(app, script, "script") as server:
        app.wait_for_table({"a": 12})
        os.kill(server.pid, signal.SIGKILL)
        wait_for_the_end(server)
    assert thread_pids(server)
