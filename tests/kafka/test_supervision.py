import re
import sys

import pytest

from tests.kafka.counting import COUNT_STEPS, Counting
from tests.kafka.mishaps import widen
from tests.samples import ROOT

DEADLY = COUNT_STEPS.replace("- groupBy", "- peek: value == 1 or misbehave()\n    - groupBy")
SEGFAULT = """
import ctypes, resource
def misbehave():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)
"""


def test_a_record_that_always_kills_the_process_is_named_and_retried_ever_more_slowly(app):
    Counting(app, 1, DEADLY, code=SEGFAULT).feed(keys=3)
    app.produce("input", [(b"poison", b"2")])
    instance = app.start()
    instance.wait_until("three deaths", lambda: instance.metric("headrace_thread_restarts_total") >= 3)
    assert instance.wait_for_problem("ThreadCrashed") == (
        f"the thread ended with exit code -11 while it processed "
        f"topic {app.topic('input')}, partition 0, offset 3"
    )
    assert instance.wait_until("the task to be parked", instance.parked)[0]["id"] == "0_0"
    assert re.search(r"Segmentation fault.*line 5 in misbehave", instance.log(), re.DOTALL)


def test_a_hung_thread_is_replaced_and_the_log_shows_where_it_hung(app, tmp_path):
    once = tmp_path / "once"
    code = f"import pathlib, time\ndef misbehave(): pathlib.Path({str(once)!r}).mkdir(); time.sleep(600)"
    steps = DEADLY.replace("value == 1", f"pathlib.Path({str(once)!r}).exists()")
    counting = Counting(app, 1, steps, code=code, failoverTimeout="1s")
    counting.feed()
    instance = app.start()
    counting.check()
    assert "the thread stopped making progress" in instance.log()
    assert "line 2 in misbehave" in instance.log()
    instance.wait_until_ready()


# Linux may list a thread briefly after it is joined.
NOTE_CLIENTS_AT_EXIT = """
import atexit, contextlib, os, time
from headrace._state.disk import DiskError
from tests.harness.processes import kafka_clients
def misbehave():
    raise DiskError("it takes the whole thread")
def clients():
    with contextlib.suppress(OSError):
        return kafka_clients(os.getpid())
@atexit.register
def note_clients():
    deadline = time.monotonic() + 5
    while (count := clients()) != 0 and time.monotonic() < deadline:
        time.sleep(0.05)
    print("Clients at exit:", count, flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("ending", ["retired", "failed", "rebuilt and retired"])
def test_no_kafka_client_is_left_for_the_interpreters_shutdown(app, ending):
    """On Python 3.13, a client whose reply comes during the shutdown hangs the process."""
    repartitioned = DEADLY.replace("groupBy: key", "groupBy: key + ''")
    counting = Counting(app, 1, repartitioned, code=NOTE_CLIENTS_AT_EXIT)
    counting.feed()
    instance = app.start(env={"PYTHONPATH": str(ROOT)})
    counting.check()
    if ending == "rebuilt and retired":
        widen(app, "output", 2)
        instance.wait_until("new clients", lambda: "Starting the tasks again" in instance.log())
    if ending == "failed":
        app.produce("input", [(b"poison", b"2")])
    else:
        instance.set_threads(0)
    counts = instance.wait_until("an exit", lambda: re.findall(r"Clients at exit: (\d+)", instance.log()))
    assert counts[0] == "0" and "silent for too long" not in instance.log()
